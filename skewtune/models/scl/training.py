"""Trains SCL members on the stacked engine."""

from collections.abc import Hashable, Sequence
from dataclasses import fields
from functools import partial

import numpy as np

from skewtune.models.engine import samplers
from skewtune.models.engine.batches import BatchSampler, StackedRows
from skewtune.models.engine.custom_loss import CustomLoss
from skewtune.models.engine.losses import Contrastive, CrossEntropy, Loss
from skewtune.models.engine.network_spec import FrozenEncoder, NetworkSpec, Source, TrainingState
from skewtune.models.engine.pausable import PausableTraining
from skewtune.models.engine.planning import StackRequirements
from skewtune.models.engine.training import TrainingConfig, train_networks_in_stacks
from skewtune.models.loss_settings import check_loss_takes_parameters, is_custom_loss
from skewtune.models.members import MAX_NETWORK_ROWS, Member
from skewtune.models.network import GAINS, Network
from skewtune.models.scl.model import SCLModel, normalize_embedding
from skewtune.models.scl.recentring import Recentring
from skewtune.models.scl.settings import SCLSettings

SCLMember = Member[SCLSettings]

# The members of one stack may differ in these settings, and in their data.
PER_MEMBER_SETTINGS = {
    "tau",
    "noise",
    "corruption",
    "learning_rate",
    "head_learning_rate",
    "scaling",
    "seeding",
    "loss_parameters",
    "schedule_steps",
}
LENGTH_SETTINGS = {"steps", "epochs"}
SHARED_SETTINGS = [
    field.name
    for field in fields(SCLSettings)
    if field.name not in PER_MEMBER_SETTINGS | LENGTH_SETTINGS
]


class SCLTraining(PausableTraining[SCLSettings, SCLModel]):
    """Trains encoders. Each `advance` fits a new classifier, the head, on each encoder."""

    def __init__(self, members: Sequence[SCLMember], device: str = "cpu") -> None:
        super().__init__([_undersample(member) for member in members], device)

    def _build_requirements(self, member: SCLMember) -> StackRequirements:
        settings = member.settings
        loss = build_loss(settings)
        sampler = _build_sampler(member, settings.epochs, settings.balance)
        config = TrainingConfig(loss, sampler, settings.batch_size, n_views=2)
        n_steps = count_encoder_steps(member)
        return StackRequirements(
            (loss, _make_stack_key(member)),
            config,
            _get_source(member),
            _compute_widths(member),
            n_steps,
        )

    def _initialize(self, member: SCLMember) -> TrainingState:
        activation, rng = member.settings.activation, _make_rng(member, "encoder")
        network = Network.initialize(
            _compute_widths(member), rng, activation, gain=GAINS[activation]
        )
        return TrainingState.from_network(
            network, member.settings.input_scales, member.settings.averaging
        )

    def _build_spec(self, member: SCLMember, state: TrainingState, share: float) -> NetworkSpec:
        settings = member.settings
        return NetworkSpec(
            state,
            _get_source(member),
            count_encoder_steps(member, share),
            settings.learning_rate,
            settings.noise,
            settings.corruption,
            loss_parameter=settings.tau,
            custom_parameters=settings.loss_parameters,
            schedule_steps=settings.schedule_steps or count_encoder_steps(member),
        )

    def _build_models(
        self, members: list[SCLMember], networks: list[Network], rows: StackedRows
    ) -> list[SCLModel]:
        if members[0].settings.recentre:
            recentrings = list(map(_fit_recentring, members, networks))
            standardised = [
                FrozenEncoder(encoder, recentring.centre, recentring.spread)
                for encoder, recentring in zip(networks, recentrings, strict=True)
            ]
            heads = self._train_heads(members, standardised, rows)
            heads = list(map(Recentring.transform_head, recentrings, heads))
        else:
            heads = self._train_heads(
                members, [FrozenEncoder(encoder) for encoder in networks], rows
            )
        return [
            SCLModel(member.data.scaler(member.settings.scaling), encoder, head)
            for member, encoder, head in zip(members, networks, heads, strict=True)
        ]

    def _train_heads(
        self, members: list[SCLMember], encoders: list[FrozenEncoder], rows: StackedRows
    ) -> list[Network]:
        shared = members[0].settings
        sampler = _build_sampler(members[0], shared.head_epochs, balance=1)
        config = TrainingConfig(CrossEntropy(), sampler, shared.batch_size)
        specs = list(map(_build_head_spec, members, encoders))
        return [
            state.network for state in train_networks_in_stacks(specs, config, rows, self._device)
        ]


def build_loss(settings: SCLSettings) -> Loss:
    """Raise `InputError` if a custom loss cannot run with these settings."""
    check_loss_takes_parameters(settings.loss, settings.loss_parameters)
    if not is_custom_loss(settings.loss):
        return Contrastive(supervised=settings.loss == "supervised")
    loss = CustomLoss.from_settings(settings.loss, settings.loss_parameters, normalizes=True)
    loss.check(
        settings.tau, settings.loss_parameters, (2 * settings.batch_size, settings.embedding)
    )
    return loss


def count_encoder_steps(member: SCLMember, share: float = 1.0) -> int:
    return max(
        1, round(share * _count_steps(member, member.settings.steps, member.settings.epochs))
    )


def _build_head_spec(member: SCLMember, encoder: FrozenEncoder) -> NetworkSpec:
    settings = member.settings
    widths = [settings.embedding, settings.head_hidden, member.data.n_classes]
    start = TrainingState.from_network(Network.initialize(widths, _make_rng(member, "head")))
    n_steps = _count_steps(member, settings.head_steps, settings.head_epochs)
    return NetworkSpec(
        start, _get_source(member), n_steps, settings.head_learning_rate, encoder=encoder
    )


def _fit_recentring(member: SCLMember, encoder: Network) -> Recentring:
    x, y = member.data.sample(member.settings.scaling)
    return Recentring.from_embedding(normalize_embedding(encoder(x)), y)


def _undersample(member: SCLMember) -> SCLMember:
    if member.settings.epochs:
        return member
    return Member(member.settings, member.data.thinned(MAX_NETWORK_ROWS))


def _build_sampler(member: SCLMember, epochs: int | None, balance: float) -> BatchSampler:
    """Return the epoch sampler if `epochs` is set, as in the paper, or else the rebalanced one."""
    size = member.settings.batch_size
    if epochs is None:
        return partial(samplers.sample_rebalanced, size=size, balance=balance)
    return partial(samplers.sample_epochs, size=size)


def _count_steps(member: SCLMember, steps: int, epochs: int | None) -> int:
    if epochs is None:
        return steps
    return epochs * -(-len(member.data.y) // member.settings.batch_size)


def _get_source(member: SCLMember) -> Source:
    return member.data, member.settings.scaling


def _compute_widths(member: SCLMember) -> list[int]:
    settings = member.settings
    hidden_widths = [settings.hidden] * (settings.layers - 1)
    return [member.data.scaler(settings.scaling).width, *hidden_widths, settings.embedding]


def _make_stack_key(member: SCLMember) -> Hashable:
    settings = member.settings
    # An epoch's batch sizes depend on the row count, so folds of unequal size cannot be stacked.
    n_rows = len(member.data.y) if settings.epochs or settings.head_epochs else None
    return *(getattr(settings, name) for name in SHARED_SETTINGS), settings.epochs is None, n_rows


def _make_rng(member: SCLMember, component: str) -> np.random.Generator:
    if member.settings.seeding == "fold":
        return member.rng(component)
    return member.rng(component, float(member.settings.tau), float(member.settings.noise))
