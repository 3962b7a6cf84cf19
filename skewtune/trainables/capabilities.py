"""The optional abilities of a model family, one class for each.

`Trainable` inherits their defaults, which decline the ability. A family takes one up by overriding
that class's members.
"""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from skewtune.models.members import Member
from skewtune.space import Config

Input = Literal["numbers", "trees", "columns"]


class InputForm(NamedTuple):
    takes: Input = "numbers"
    has_derived_features: bool = False


class Training(Protocol):
    """Models in training, identified by their index in the `members` passed to `start`.

    Examples
    --------
    >>> from skewtune.trainables.scl import SCL
    >>> member = Member({"steps": 20}, TrainingSet(X, y, n_classes=2, seed=0))
    >>> training = SCL().start([member], "cpu")
    >>> training.advance(0.5)[0].predict_proba(X).shape
    (1000, 2)
    """

    def advance(self, share: float) -> dict[int, Any]:
        """Train until this share of each model's length, and give each one's `Scorer`."""

    def keep(self, members: Collection[int]) -> None:
        """Train only these from now on."""

    def state(self) -> Any:
        """All that a checkpoint needs, in a form that can be pickled."""

    def restore(self, state: Any) -> None:
        """Resume from a checkpoint, which may have been made under other settings."""


class InputSupport:
    """The form of the rows that `fit` takes.

    Attributes
    ----------
    takes : {"numbers", "trees", "columns"}
        "numbers" are imputed, and categories are one-hot, or target-encoded too if they are many.
        "trees" are numbers with NaN for a missing value, and most categories target-encoded.
        "columns" are as they were read: a missing value is NaN, a category is its code, and
        `member.data.categorical` marks those columns.
    takes_weights : bool
        `fit` obeys `member.data.weights`. A study with row weights refuses any other family.
    """

    takes: Input = "numbers"
    takes_weights = False

    def get_input_form(self, config: Config) -> InputForm:
        """The form of the rows for one config. Built-in families can add derived features."""
        return InputForm(self.takes)

    def check_with_weights(self, config: Config) -> None:
        """With `takes_weights`, raise `InputError` for a value that would lose the weights."""


class SearchSupport:
    """What a study needs to plan the family's search.

    Attributes
    ----------
    openers : sequence of dict
        Configs that do well on many tables. The searcher "portfolio" tries them first.
    not_wide_with : tuple of str
        Parameters of its default space that the preset "wide" could not honour.
    """

    openers: Sequence[Config] = ()
    not_wide_with: tuple[str, ...] = ()

    def check(self, config: Config) -> None:
        """Raise `InputError` for a parameter or value that the family cannot take."""

    def trials(self, preset: str) -> int:
        """The budget of a search, unless the user gives one."""
        return 16


class CostEstimation:
    """The cost of a fit."""

    def seconds(self, config: Config, n_rows: int, n_columns: int) -> float:
        """Roughly what one fit costs on one core, for `--dry-run` and to divide a batch's time."""
        return 0.005 + 4e-5 * n_rows

    def steps(self, member: Member[Config]) -> int:
        """How many updates the member's network takes, if it has one."""
        return 0


class StagedTraining:
    """Training that can pause, so that losing trials are stopped early.

    Attributes
    ----------
    can_pause : bool
        It has its own `start`. Schedulers then get reports, and Tune gets checkpoints.
    stops_early : bool
        With `can_pause`: its scores are probabilities, so a trial ends at the stage where their
        held-out log loss is lowest, whatever other trials do.
    """

    can_pause = False
    stops_early = False

    def stages(self, config: Config) -> list[tuple[float, Config]]:
        """Shares of the full length to score a trial at, each with the config that ends there."""
        return [(1.0, config)]

    def start(self, members: Sequence[Member[Config]], device: str) -> Training:
        """Training that can pause. Only a family with `can_pause` is asked for it."""
        raise NotImplementedError(f"{type(self).__name__} sets can_pause, but has no `start`")


class DeviceTraining:
    """Training on a GPU, and in stacks.

    Attributes
    ----------
    uses_gpu : bool
        `fit` trains on the `device` that it is given, so its workers may have a share of a GPU.
    trains_together : bool
        `fit` is faster on many members at once than on each in turn.
    """

    uses_gpu = False
    trains_together = False

    def check_device(self, device: str) -> None:
        """Raise `InputError` unless a training step there gives what it does on the CPU."""
        from skewtune.models.engine.check import check_device

        check_device(device)


class EnsembleSupport:
    """How the family's best trials become the saved model.

    Attributes
    ----------
    bags : bool
        Its ensemble is the models that its trials fitted on the folds, with no refit. They must
        pickle.
    n_refitted : int
        At most this many of a search's best configs make its ensemble.
    embeds : bool
        Its fitted models have `embed` and `scaler`, and the report draws the embedding.
    """

    bags = False
    n_refitted = 3
    embeds = False


def counts_steps(family: CostEstimation) -> bool:
    return type(family).steps is not CostEstimation.steps
