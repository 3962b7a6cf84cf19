"""DFSVM as a trainable."""

from collections.abc import Sequence

from skewtune.data.dataset import Dataset
from skewtune.errors import InputError
from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.loss_settings import group_loss_parameters, is_custom_loss
from skewtune.models.members import Member, Scorer
from skewtune.models.settings import validate_settings
from skewtune.space import Choice, Config, Range, Space
from skewtune.trainables.base import Trainable
from skewtune.trainables.capabilities import Training
from skewtune.trainables.derived import DerivedFeatureSupport, select_model_settings

# The paper's grids for C and sigma are lost. These are our reading.
PAPER_C = Choice(tuple(10.0**power for power in range(-3, 5)))
PAPER_SIGMA = Choice(tuple(2.0**power for power in range(-5, 5)))
# These keep the real rows in place, and so their weights.
WEIGHTED_SAMPLERS = ("centre-distance", "none")


class DFSVM(DerivedFeatureSupport, Trainable):
    uses_gpu = trains_together = can_pause = embeds = True
    takes_weights = True
    n_refitted = 6

    def space(self, preset: str, dataset: Dataset) -> Space:
        if preset == "paper":
            return {
                "margin": Range(0.1, 0.9, step=0.1),
                "q": Range(2, 12, integer=True, step=2),
                "C": PAPER_C,
                "sigma": PAPER_SIGMA,
                "balance": 1.0,
                "weight_power": 1.0,
                "scaling": "standard",
                "noise": 0.0,
                "recentre": False,
            }
        return {
            "margin": Range(0.1, 0.9),
            "noise": Range(0.1, 0.8, log=True),
            "scaling": Choice(("bins", "standard")),
            "C": Range(0.03, 3.0, log=True),
            "sigma": Range(0.7, 4.0, log=True),
            "weight_power": Range(0.0, 1.0),
            "balance": 0.5,
        }

    def trials(self, preset: str) -> int:
        return 75 if preset == "paper" else 16

    def check(self, config: Config) -> None:
        settings = _parse_settings(config)
        if is_custom_loss(settings.loss) or settings.loss_parameters:
            from skewtune.models.dfsvm.training import build_loss

            build_loss(settings)

    def check_with_weights(self, config: Config) -> None:
        if (sampler := config.get("sampler")) not in (None, *WEIGHTED_SAMPLERS):
            raise InputError(f"dfsvm cannot take row weights with the sampler {sampler}")

    def seconds(self, config: Config, n_rows: int, n_columns: int) -> float:
        return 0.06 + 4e-5 * n_rows

    def fit(self, members: Sequence[Member[Config]], device: str) -> Sequence[Scorer]:
        from skewtune.models.dfsvm.training import fit_dfsvm

        return fit_dfsvm(_with_typed_settings(members), device)

    def start(self, members: Sequence[Member[Config]], device: str) -> Training:
        from skewtune.models.dfsvm.training import DFSVMTraining

        return DFSVMTraining(_with_typed_settings(members), device)

    def steps(self, member: Member[Config]) -> int:
        return _parse_settings(member.settings).steps


def _parse_settings(config: Config) -> DFSVMSettings:
    return validate_settings(DFSVMSettings, group_loss_parameters(select_model_settings(config)))


def _with_typed_settings(members: Sequence[Member[Config]]) -> list[Member[DFSVMSettings]]:
    return [Member(_parse_settings(one.settings), one.data) for one in members]
