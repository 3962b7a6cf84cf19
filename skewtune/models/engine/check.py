"""Verifies that a device can train, before a study uses it."""

from functools import partial

import numpy as np

from skewtune.errors import InputError, format_exception
from skewtune.models.engine import samplers
from skewtune.models.engine.losses import Contrastive, CrossEntropy, Triplet
from skewtune.models.engine.network_spec import FrozenEncoder, NetworkSpec, Source, TrainingState
from skewtune.models.engine.planning import stack_rows
from skewtune.models.engine.training import TrainingConfig, train_networks_in_stacks
from skewtune.models.members import TrainingSet
from skewtune.models.network import Network

# The first step is captured. The others verify that its replays advance the state.
N_STEPS = 3
# Allows for TF32 matrix products, which the user may have enabled.
TOLERANCE = 0.05


def check_device(device: str) -> None:
    """Run training steps with each loss on `device`, and compare them with the CPU's.

    `torch.cuda.is_available()` is insufficient: it is true even if torch has no kernels for the
    GPU.

    Parameters
    ----------
    device : str
        A torch device name, such as "cuda" or "cuda:1".

    Raises
    ------
    InputError
        If the steps fail on `device`, or if their results differ from the CPU's.

    Examples
    --------
    >>> check_device("cpu")
    """
    try:
        gradients = _compute_gradients(device)
    except Exception as error:  # torch raises many types, including AssertionError
        raise InputError(f"cannot train on {device}: {format_exception(error)}") from error
    for actual, expected in zip(gradients, _compute_gradients("cpu"), strict=True):
        if not np.linalg.norm(actual - expected) <= TOLERANCE * np.linalg.norm(expected):
            raise InputError(f"cannot train on {device}: its results differ from the CPU's")


def _compute_gradients(device: str) -> list[np.ndarray]:
    """Return, per loss, Adam's first moment for the first layer, which depends on all others."""
    rng = np.random.default_rng(0)
    data = TrainingSet(rng.normal(size=(40, 5)), np.arange(40) % 2, n_classes=2, seed=0)
    source: Source = data, "standard"
    encoder = Network.initialize([5, 16, 8], rng)
    head = Network.initialize([8, 8, 2], rng)
    embedder = Network.initialize([5, 16, 8], rng, "gumbel", activates_output=True, gain=4)

    def compute_gradient(
        network: Network,
        config: TrainingConfig,
        loss_parameter: float,
        frozen: FrozenEncoder | None = None,
    ) -> np.ndarray:
        spec = NetworkSpec(
            TrainingState.from_network(network),
            source,
            N_STEPS,
            1e-4,
            0.2,
            0.2,
            loss_parameter,
            frozen,
        )
        (state,) = train_networks_in_stacks([spec], config, stack_rows([source], device), device)
        return state.moments[0][0]

    balanced = partial(samplers.sample_rebalanced, size=24, balance=1.0)
    return [
        compute_gradient(encoder, TrainingConfig(Contrastive(), balanced, 24, n_views=2), 0.1),
        compute_gradient(
            head, TrainingConfig(CrossEntropy(), balanced, 24), 0.0, FrozenEncoder(encoder)
        ),
        compute_gradient(
            embedder, TrainingConfig(Triplet(), partial(samplers.sample_triplets, size=8), 24), 0.5
        ),
    ]
