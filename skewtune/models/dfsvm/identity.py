"""The values that determine a DFSVM member's network, shared by its two training stages."""

from collections.abc import Hashable

import numpy as np

from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.members import MAX_NETWORK_ROWS, Member

DFSVMMember = Member[DFSVMSettings]


def undersample(member: DFSVMMember) -> DFSVMMember:
    return Member(member.settings, member.data.thinned(MAX_NETWORK_ROWS))


def compute_widths(member: DFSVMMember) -> list[int]:
    settings = member.settings
    widths = [settings.q * min(4, 2**depth) for depth in reversed(range(settings.layers))]
    return [member.data.scaler(settings.scaling).width, *widths]


def make_network_key(member: DFSVMMember) -> Hashable:
    """Return the network's cache key."""
    settings = member.settings
    loss = settings.loss, repr(settings.loss_parameters)
    return _list_network_settings(member), settings.seeding, loss


def make_rng(member: DFSVMMember, *component: str) -> np.random.Generator:
    is_paired = member.settings.seeding == "fold"
    return member.rng("network" if is_paired else _list_network_settings(member), *component)


def _list_network_settings(member: DFSVMMember) -> Hashable:
    """With `seeding="config"` these are the seed, so a change would alter stored studies."""
    settings = member.settings
    return (
        *compute_widths(member),
        member.data.n_classes,
        settings.activation,
        settings.distance,
        settings.batch_size,
        settings.steps,
        settings.scaling,
        float(settings.margin),
        float(settings.noise),
        float(settings.learning_rate),
    )
