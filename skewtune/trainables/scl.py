"""SCL as a trainable."""

from collections.abc import Sequence

from skewtune.data.dataset import Dataset
from skewtune.errors import InputError
from skewtune.models.loss_settings import group_loss_parameters, is_custom_loss
from skewtune.models.members import Member, Scorer
from skewtune.models.scl.settings import SCLSettings
from skewtune.models.settings import validate_settings
from skewtune.space import Choice, Config, Range, Space
from skewtune.trainables.base import Trainable
from skewtune.trainables.capabilities import Training
from skewtune.trainables.derived import DerivedFeatureSupport, select_model_settings

# The paper's Table 2: the encoder's two widths, the classifier's, and the batch size.
PAPER_SHAPES = {
    "glass0": (96, 48, 24, 160),
    "ecoli2": (96, 48, 10, 128),
    "yeast3": (128, 64, 32, 240),
    "yeast6": (96, 48, 24, 320),
    "vowel0": (104, 52, 26, 160),
    "haberman": (96, 48, 24, 128),
    "page-blocks0": (128, 64, 32, 160),
    "wine": (200, 100, 50, 150),
    "lymphography": (128, 64, 32, 150),
    "penbased": (128, 64, 32, 160),
}
DEFAULT_SHAPE = (128, 64, 32, 128)
# With `max_steps`, and neither `steps` nor `epochs`, a trial is scored at these shares of it.
STAGE_SHARES = (1 / 9, 1 / 3, 1.0)
# By the table's least number of rows. Small, fully balanced batches would show a network too few
# of a large table's rarer kinds of negative.
TRAINING: list[tuple[int, Config]] = [
    (100_000, {"max_steps": 3600, "batch_size": 128, "balance": 0.5}),
    (8000, {"max_steps": 2430, "balance": 0.5}),
    (0, {"max_steps": 810, "balance": 0.5}),
]
# They differ as much as good configs can, since an ensemble gains from disagreement.
PORTFOLIO_CONFIGS: list[Config] = [
    {"tau": 0.15, "noise": 0.15, "corruption": 0.05, "scaling": "fine-bins"},
    {"tau": 0.3, "noise": 0.1, "corruption": 0.0, "scaling": "standard"},
    {"tau": 0.1, "noise": 0.35, "corruption": 0.2, "scaling": "fine-bins"},
    {"tau": 0.15, "noise": 0.15, "corruption": 0.05, "scaling": "bins"},
    {"tau": 0.2, "noise": 0.25, "corruption": 0.1, "scaling": "fine-bins"},
    {"tau": 0.07, "noise": 0.08, "corruption": 0.0, "scaling": "fine-bins"},
]


class SCL(DerivedFeatureSupport, Trainable):
    uses_gpu = trains_together = can_pause = embeds = True
    bags = takes_weights = True
    n_refitted = 6
    openers = PORTFOLIO_CONFIGS
    not_wide_with = ("max_steps", "epochs")

    def space(self, preset: str, dataset: Dataset) -> Space:
        if preset == "paper":
            shape = PAPER_SHAPES.get(dataset.name, DEFAULT_SHAPE)
            return {
                "tau": Range(0.01, 1.0),
                **dict(
                    zip(("hidden", "embedding", "head_hidden", "batch_size"), shape, strict=True)
                ),
                "epochs": 5000,
                "head_epochs": 25,
                "learning_rate": 0.001,
                "head_learning_rate": 0.001,
                "noise": 0.05,
                "corruption": 0.0,
                "scaling": "minmax",
            }
        if preset == "tau":
            return {"tau": Range(0.01, 1.0, log=True), "recentre": True}
        n_rows = len(dataset.y)
        training = next(settings for min_rows, settings in TRAINING if n_rows >= min_rows)
        space = {
            "tau": Range(0.03, 1.0, log=True),
            "noise": Range(0.05, 0.6, log=True),
            "corruption": Range(0.0, 0.3),
            "scaling": Choice(("fine-bins", "bins", "standard")),
            "input_scales": True,
            "averaging": True,
            "recentre": True,
            **training,
        }
        if preset == "wide":
            del space["max_steps"]
            lengths = tuple(round(share * training["max_steps"]) for share in (1 / 6, 1 / 2, 1))
            space |= {
                "learning_rate": Range(0.001, 0.02, log=True),
                "hidden": Choice((64, 192)),
                "steps": Choice(lengths),
            }
        return space

    def trials(self, preset: str) -> int:
        return 75 if preset == "paper" else 24 if preset == "tau" else len(PORTFOLIO_CONFIGS)

    def check(self, config: Config) -> None:
        if not isinstance(longest := config.get("max_steps", 1), int) or longest < 1:
            raise InputError(f"max_steps should be a whole number above 0; got {longest!r}")
        settings = self._parse_settings(config)
        if is_custom_loss(settings.loss) or settings.loss_parameters:
            from skewtune.models.scl.training import build_loss

            build_loss(settings)

    def seconds(self, config: Config, n_rows: int, n_columns: int) -> float:
        settings = self._parse_settings(config)
        n_views = 2 * min(settings.batch_size, n_rows if settings.epochs else settings.batch_size)
        n_steps = settings.epochs * 2 * n_rows / n_views if settings.epochs else settings.steps
        inner_width = max(0, settings.layers - 2) * settings.hidden
        flops = n_views * (
            settings.hidden * (4 * n_columns + 6 * (inner_width + settings.embedding))
            + 4 * n_views * settings.embedding
        )
        stopped_early = 0.7 if len(self.stages(config)) > 1 else 1
        loss_factor = 2 if is_custom_loss(settings.loss) else 1
        return stopped_early * loss_factor * n_steps * (1.2e-4 + flops / 4e10) + 3e-6 * n_rows

    def stages(self, config: Config) -> list[tuple[float, Config]]:
        rest = {name: value for name, value in config.items() if name != "max_steps"}
        if "max_steps" not in config or "steps" in config or config.get("epochs"):
            return [(1.0, rest)]
        if is_custom_loss(config.get("loss")):  # so that a short run is a prefix of a long one
            rest.setdefault("schedule_steps", config["max_steps"])
        return [
            (share, rest | {"steps": max(1, round(share * config["max_steps"]))})
            for share in STAGE_SHARES
        ]

    def start(self, members: Sequence[Member[Config]], device: str) -> Training:
        from skewtune.models.scl.training import SCLTraining

        return SCLTraining([self._with_typed_settings(member) for member in members], device)

    def fit(self, members: Sequence[Member[Config]], device: str) -> list[Scorer]:
        return list(self.start(members, device).advance(1.0).values())

    def steps(self, member: Member[Config]) -> int:
        from skewtune.models.scl.training import count_encoder_steps

        return count_encoder_steps(self._with_typed_settings(member))

    def _with_typed_settings(self, member: Member[Config]) -> Member[SCLSettings]:
        return Member(self._parse_settings(member.settings), member.data)

    def _parse_settings(self, config: Config) -> SCLSettings:
        settings = select_model_settings(self.stages(config)[-1][1])
        return validate_settings(SCLSettings, group_loss_parameters(settings))
