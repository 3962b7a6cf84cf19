"""The parameter `derived_features`, which gives a family constructed features too."""

from skewtune.errors import InputError
from skewtune.space import Config
from skewtune.trainables.capabilities import InputForm, InputSupport

DERIVED_FEATURES = "derived_features"


class DerivedFeatureSupport(InputSupport):
    def get_input_form(self, config: Config) -> InputForm:
        return InputForm(self.takes, config.get(DERIVED_FEATURES, False))


def select_model_settings(config: Config) -> Config:
    """Return `config` without `derived_features`, which is applied before the model."""
    if not isinstance(value := config.get(DERIVED_FEATURES, False), bool):
        raise InputError(f"{DERIVED_FEATURES} should be true or false; got {value!r}")
    return {name: value for name, value in config.items() if name != DERIVED_FEATURES}
