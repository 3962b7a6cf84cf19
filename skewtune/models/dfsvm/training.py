"""Fits DFSVM members: their networks on the stacked engine, then one SVM per member."""

import time
from collections.abc import Sequence
from functools import partial

from skewtune.models.dfsvm.identity import (
    DFSVMMember,
    compute_widths,
    make_network_key,
    make_rng,
    undersample,
)
from skewtune.models.dfsvm.model import DFSVMModel
from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.dfsvm.svm import fit_svm_head
from skewtune.models.engine import samplers
from skewtune.models.engine.batches import StackedRows
from skewtune.models.engine.custom_loss import CustomLoss
from skewtune.models.engine.losses import Loss, Triplet
from skewtune.models.engine.network_spec import NetworkSpec, TrainingState
from skewtune.models.engine.pausable import PausableTraining
from skewtune.models.engine.planning import StackRequirements, plan_stacks, stack_rows
from skewtune.models.engine.training import TrainingConfig, train_networks_in_stacks
from skewtune.models.loss_settings import check_loss_takes_parameters, is_custom_loss
from skewtune.models.network import GAINS, Network


def fit_dfsvm(members: Sequence[DFSVMMember], device: str = "cpu") -> list[DFSVMModel]:
    return list(map(fit_svm_head, members, train_networks(members, device)))


def train_networks(members: Sequence[DFSVMMember], device: str = "cpu") -> list[Network]:
    """Run the first stage, which can use a GPU. `fit_svm_head` is the second.

    Members that differ only in sampler or SVM settings share one network.
    """
    members = [undersample(member) for member in members]
    distinct = {(member.data, make_network_key(member)): member for member in members}
    missing = [member for (data, key), member in distinct.items() if key not in data.cache]
    for stack in plan_stacks(dict(enumerate(map(_build_requirements, missing))), device):
        _train_and_cache([missing[index] for index in stack], device)
    networks = []
    for member in members:
        network, seconds = member.data.cache[make_network_key(member)]
        member.data.seconds_saved += seconds
        networks.append(network)
    return networks


class DFSVMTraining(PausableTraining[DFSVMSettings, DFSVMModel]):
    """Trains one network per member. Each `advance` fits a new SVM on each embedding."""

    def __init__(self, members: Sequence[DFSVMMember], device: str = "cpu") -> None:
        super().__init__([undersample(member) for member in members], device)

    def _build_requirements(self, member: DFSVMMember) -> StackRequirements:
        return _build_requirements(member)

    def _initialize(self, member: DFSVMMember) -> TrainingState:
        return TrainingState.from_network(_initialize(member))

    def _build_spec(self, member: DFSVMMember, state: TrainingState, share: float) -> NetworkSpec:
        return _build_spec(member, state, share)

    def _build_models(
        self, members: list[DFSVMMember], networks: list[Network], rows: StackedRows
    ) -> list[DFSVMModel]:
        return list(map(fit_svm_head, members, networks))


def build_loss(settings: DFSVMSettings) -> Loss:
    """Raise `InputError` if a custom loss cannot run with these settings."""
    check_loss_takes_parameters(settings.loss, settings.loss_parameters)
    if not is_custom_loss(settings.loss):
        return Triplet(squared=settings.distance == "squared")
    loss = CustomLoss.from_settings(settings.loss, settings.loss_parameters, normalizes=False)
    loss.check(settings.margin, settings.loss_parameters, (3 * settings.batch_size, settings.q))
    return loss


def _train_and_cache(members: list[DFSVMMember], device: str) -> None:
    start = time.process_time()
    specs = [
        _build_spec(member, TrainingState.from_network(_initialize(member))) for member in members
    ]
    rows = stack_rows([spec.source for spec in specs], device)
    trained = train_networks_in_stacks(specs, _build_requirements(members[0]).config, rows, device)
    seconds = (time.process_time() - start) / len(members)
    for member, state in zip(members, trained, strict=True):
        member.data.cache[make_network_key(member)] = state.network, seconds
        member.data.seconds_saved -= seconds  # the first use is not a cache hit


def _build_requirements(member: DFSVMMember) -> StackRequirements:
    settings = member.settings
    loss = build_loss(settings)
    sampler = partial(samplers.sample_triplets, size=settings.batch_size)
    config = TrainingConfig(loss, sampler, batch_rows=3 * settings.batch_size)
    stack_key = settings.q, settings.layers, settings.activation, loss, settings.batch_size
    return StackRequirements(
        stack_key, config, (member.data, settings.scaling), compute_widths(member), settings.steps
    )


def _initialize(member: DFSVMMember) -> Network:
    activation, rng = member.settings.activation, make_rng(member)
    return Network.initialize(
        compute_widths(member), rng, activation, activates_output=True, gain=GAINS[activation]
    )


def _build_spec(member: DFSVMMember, state: TrainingState, share: float = 1.0) -> NetworkSpec:
    settings = member.settings
    return NetworkSpec(
        state,
        (member.data, settings.scaling),
        max(1, round(share * settings.steps)),
        settings.learning_rate,
        settings.noise,
        loss_parameter=settings.margin,
        custom_parameters=settings.loss_parameters,
        schedule_steps=settings.steps,
    )
