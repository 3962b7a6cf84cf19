"""The values that a family gives to the parameters that a config omits."""

from dataclasses import asdict

from skewtune.models.additive import AdditiveSettings
from skewtune.models.boosting.settings import BoostingSettings
from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.scl.settings import SCLSettings
from skewtune.space import Config
from skewtune.trainables.base import Trainable
from skewtune.trainables.dfsvm import DFSVM
from skewtune.trainables.estimator import EstimatorTrainable
from skewtune.trainables.incremental import Additive, LightGBM
from skewtune.trainables.scl import SCL

SETTINGS_TYPES: dict[type[Trainable], type] = {
    SCL: SCLSettings,
    DFSVM: DFSVMSettings,
    LightGBM: BoostingSettings,
    Additive: AdditiveSettings,
}


def list_default_parameters(trainable: Trainable) -> Config:
    """Empty for a user's own subclass of `Trainable`, whose source has its defaults."""
    if isinstance(trainable, EstimatorTrainable):
        return {"scaling": trainable.scaling} | trainable.create_estimator().get_params()
    for trainable_type, settings_type in SETTINGS_TYPES.items():
        if isinstance(trainable, trainable_type):
            return asdict(settings_type())
    return {}
