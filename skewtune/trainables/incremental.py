"""Families that train incrementally, with early stopping on the held-out loss."""

from abc import abstractmethod
from collections.abc import Sequence

from skewtune.data.dataset import Dataset
from skewtune.errors import InputError
from skewtune.models import additive
from skewtune.models.boosting.settings import BoostingSettings
from skewtune.models.members import Member, Scorer
from skewtune.models.separately import MemberTraining, SeparateTraining
from skewtune.models.settings import validate_settings
from skewtune.space import Choice, Config, Range, Space
from skewtune.trainables.base import Trainable
from skewtune.trainables.capabilities import Training
from skewtune.trainables.derived import DerivedFeatureSupport, select_model_settings

# Held-out loss is flat near its lowest, so a third more rounds is a fine enough step.
FIRST_ROUNDS, ROUNDS_GROWTH = 20, 4 / 3


class _IncrementalTrainable(DerivedFeatureSupport, Trainable):
    """The parameter `max_NAME` limits the training length, and `NAME` fixes it."""

    can_pause = stops_early = bags = takes_weights = True
    length: str

    @abstractmethod
    def _list_lengths_below(self, longest: float) -> Sequence[float]: ...

    @abstractmethod
    def _start_member(self, member: Member[Config]) -> MemberTraining: ...

    def stages(self, config: Config) -> list[tuple[float, Config]]:
        limit = f"max_{self.length}"
        rest = {name: value for name, value in config.items() if name != limit}
        if limit not in config or self.length in config:
            return [(1.0, rest)]
        longest = config[limit]
        if not isinstance(longest, int | float) or not 0 < longest < float("inf"):
            raise InputError(f"{limit} should be a number above 0; got {longest!r}")
        lengths = [*self._list_lengths_below(longest), longest]
        return [(length / longest, rest | {self.length: length}) for length in lengths]

    def start(self, members: Sequence[Member[Config]], device: str) -> Training:
        whole = [Member(self._select_settings(one.settings), one.data) for one in members]
        return SeparateTraining(map(self._start_member, whole))

    def fit(self, members: Sequence[Member[Config]], device: str) -> list[Scorer]:
        return list(self.start(members, device).advance(1.0).values())

    def _select_settings(self, config: Config) -> Config:
        """Return the model's settings at the full length."""
        return select_model_settings(self.stages(config)[-1][1])


class LightGBM(_IncrementalTrainable):
    takes = "trees"
    length = "rounds"
    n_refitted = 4

    def space(self, preset: str, dataset: Dataset) -> Space:
        largest_leaf = min(50, max(5, len(dataset.y) // 20))  # or a small table could not be split
        return {
            "learning_rate": Range(0.03, 0.3, log=True),
            "num_leaves": Range(3, 64, log=True, integer=True),
            "min_data_in_leaf": Range(2, largest_leaf, log=True, integer=True),
            "feature_fraction": Range(0.3, 1.0),
            "bagging_fraction": Range(0.6, 1.0),
            "lambda_l2": Range(0.1, 10.0, log=True),
            "extra_trees": Choice((False, True)),
            "max_rounds": 1000,
        }

    def trials(self, preset: str) -> int:
        return 8

    def check(self, config: Config) -> None:
        validate_settings(BoostingSettings, self._select_settings(config))

    def seconds(self, config: Config, n_rows: int, n_columns: int) -> float:
        return 0.01 + n_rows * (2.5e-5 + 5e-7 * n_columns)

    def _list_lengths_below(self, longest: float) -> list[int]:
        lengths = [FIRST_ROUNDS]
        while lengths[-1] < longest:
            lengths.append(round(lengths[-1] * ROUNDS_GROWTH))
        return lengths[:-1]

    def _start_member(self, member: Member[Config]) -> MemberTraining:
        from skewtune.models.boosting.training import BoostingRun

        return BoostingRun(
            Member(validate_settings(BoostingSettings, member.settings), member.data)
        )


class Additive(_IncrementalTrainable):
    length = "C"

    def space(self, preset: str, dataset: Dataset) -> Space:
        return {"scaling": Choice(("bins", "standard", "fine-bins")), "max_C": additive.PATH[-1]}

    def trials(self, preset: str) -> int:
        return 6

    def check(self, config: Config) -> None:
        validate_settings(additive.AdditiveSettings, self._select_settings(config))

    def seconds(self, config: Config, n_rows: int, n_columns: int) -> float:
        return 0.025 + n_rows * (1e-5 + 5e-7 * n_columns)

    def _list_lengths_below(self, longest: float) -> list[float]:
        return [c for c in additive.PATH if c < longest]

    def _start_member(self, member: Member[Config]) -> MemberTraining:
        settings = validate_settings(additive.AdditiveSettings, member.settings)
        return additive.AdditiveRun(Member(settings, member.data))
