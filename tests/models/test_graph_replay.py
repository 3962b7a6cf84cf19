"""Runs the GPU code path on the CPU, with an FX trace in place of a CUDA graph.

Like a graph, a trace replays the step's operations on the captured tensors, without its Python
code. Tests marked `needs_gpu` make the same assertions on CUDA.
"""

import weakref
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from tables import make_training_set
from torch.fx.experimental.proxy_tensor import make_fx

from skewtune.errors import InputError
from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.dfsvm.training import DFSVMTraining, train_networks
from skewtune.models.engine import batches, loops, planning
from skewtune.models.engine.accelerators import override_accelerator
from skewtune.models.engine.check import check_device
from skewtune.models.engine.network_spec import list_parameters
from skewtune.models.members import Member
from skewtune.models.scl.settings import SCLSettings
from skewtune.models.scl.training import SCLTraining

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
CASES = {
    "scl by steps": (SCLTraining, SCLSettings(tau=0.01, steps=24, head_steps=9, recentre=True)),
    "scl by epochs": (SCLTraining, SCLSettings(epochs=4, head_epochs=2, loss="self-supervised")),
    "custom loss": (
        SCLTraining,
        SCLSettings(
            loss="skewtune.losses:scheduled_temperature",
            loss_parameters={"start_factor": 5.0},
            steps=12,
            head_steps=3,
        ),
    ),
    "dfsvm": (DFSVMTraining, DFSVMSettings(steps=24)),
}


class EagerAccelerator:
    """Replays a step by calling it."""

    def __init__(self, memory_budget=2**32):
        self._memory_budget, self.n_captures = memory_budget, 0

    def get_memory_budget(self):
        return self._memory_budget

    def activate(self):
        return nullcontext()

    def capture(self, step):
        self.n_captures += 1
        return step


class TracingAccelerator(EagerAccelerator):
    def capture(self, step):
        trace = make_fx(super().capture(step))()
        operations = {str(node.target) for node in trace.graph.nodes}
        # These would synchronize with the device, or copy a tensor from the host.
        assert not any("_local_scalar" in name or "lift_fresh" in name for name in operations)
        return trace


@pytest.fixture(autouse=True)
def force_torch_matmul(monkeypatch):
    """A trace would not see the NumPy products of a single thread."""
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)


def predict_all(models, members):
    return [models[index].predict_proba(members[index].data.x) for index in models]


@pytest.mark.parametrize("case", CASES)
def test_traced_step_matches_eager_loop(case, monkeypatch):
    training_type, settings = CASES[case]
    monkeypatch.setattr(planning, "GPU_WIDTH_MULTIPLE", 1)

    def train_and_predict(seed, **changes):
        sets = [make_training_set(seed=seed + fold) for fold in range(2)]
        members = [Member(replace(settings, **changes), data) for data in sets]
        training = training_type(members)
        return predict_all(training.advance(0.4), members) + predict_all(
            training.advance(), members
        )

    other = {"margin": 0.7} if training_type is DFSVMTraining else {"tau": settings.tau * 1.2}
    other |= {"noise": 0.5, "learning_rate": 0.02}
    eager = train_and_predict(0) + train_and_predict(5, **other)
    monkeypatch.setattr(batches, "MAX_BLOCK_ELEMENTS", 1000)  # five steps a block
    with override_accelerator(tracing := TracingAccelerator()):
        replayed = train_and_predict(0)
        n_captures = tracing.n_captures
        replayed += train_and_predict(5, **other)
    assert np.array_equal(replayed, eager)
    assert tracing.n_captures == n_captures, "other rows and settings need no new capture"
    assert n_captures == {"scl by steps": 2, "scl by epochs": 4, "custom loss": 2, "dfsvm": 1}[case]


class SharedWorkspaceAccelerator(EagerAccelerator):
    """As with cuBLAS, destroying one graph invalidates every graph that was captured before."""

    def __init__(self, memory_budget):
        super().__init__(memory_budget)
        self.destroyed_count = self.invalid_replay_count = 0

    def capture(self, step):
        destroyed_at_capture = self.destroyed_count

        def replay():
            self.invalid_replay_count += self.destroyed_count != destroyed_at_capture
            step()

        weakref.finalize(replay, self.count_destruction)
        return super().capture(replay)

    def count_destruction(self):
        self.destroyed_count += 1


def test_no_graph_is_replayed_after_another_was_destroyed(monkeypatch):
    monkeypatch.setattr(loops, "MAX_CACHED_LOOPS", 5)
    data = make_training_set()
    with override_accelerator(accelerator := SharedWorkspaceAccelerator(memory_budget=10**9)):
        for member_count in (1, 30, 1, 60, 1):
            SCLTraining([Member(SCLSettings(steps=3, head_steps=3), data)] * member_count).advance()
    assert accelerator.destroyed_count > 0
    assert accelerator.invalid_replay_count == 0


def make_mixed_members(settings):
    """Return members that differ in rows, columns, classes, scaling and step count."""
    sets = [
        make_training_set(),
        make_training_set((40, 9, 7), 1, n_columns=7),
        make_training_set((9, 5), 2),
    ]
    changes = [
        {"steps": 4, "scaling": "standard", "noise": 0.0},
        {"steps": 12, "scaling": "bins"},
        {"steps": 8, "scaling": "minmax", "learning_rate": 0.001},
    ]
    return [Member(replace(settings, **change), data) for data in sets for change in changes]


@pytest.mark.parametrize("device", DEVICES)
def test_mixed_scl_stack_matches_unstacked_training(device):
    members = make_mixed_members(SCLSettings(head_steps=10, recentre=True))
    with override_accelerator(tracing := TracingAccelerator()):
        stacked = predict_all(SCLTraining(members, device).advance(), members)
    assert device != "cpu" or tracing.n_captures == 2  # the encoders, and their classifiers
    for member, actual in zip(members, stacked, strict=True):
        unstacked = SCLTraining([member]).advance()[0].predict_proba(member.data.x)
        assert actual == pytest.approx(unstacked, abs=1e-4 if device == "cpu" else 1e-2)


@pytest.mark.parametrize("device", DEVICES)
def test_mixed_dfsvm_stack_matches_unstacked_training(device):
    with override_accelerator(tracing := TracingAccelerator()):
        stacked = train_networks(make_mixed_members(DFSVMSettings()), device)
    assert device != "cpu" or tracing.n_captures == 1
    for member, network in zip(make_mixed_members(DFSVMSettings()), stacked, strict=True):
        (unstacked,) = train_networks([member])
        for actual, expected in zip(
            list_parameters(network), list_parameters(unstacked), strict=True
        ):
            assert actual == pytest.approx(expected, abs=1e-4 if device == "cpu" else 1e-2)


def test_mixed_members_resume_in_stacks_within_the_memory_budget():
    members = make_mixed_members(SCLSettings(head_steps=5))
    eager = predict_all(SCLTraining(members).advance(), members)
    with override_accelerator(EagerAccelerator(memory_budget=10**6)):
        training = SCLTraining(members)
        assert 1 < len(training._groups) < len(members)
        training.advance(0.5)
        actual = predict_all(training.advance(), members)
    for member_scores, expected in zip(actual, eager, strict=True):
        assert member_scores == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("training_type", "settings"), CASES.values(), ids=CASES)
def test_step_has_no_host_transfer(training_type, settings, monkeypatch):
    # The meta device holds no data, so synchronization and copies to the host raise. Like CUDA, it
    # also rejects CPU tensors as operands.
    def read(loop, name):
        assert loop._tensors[name].is_meta
        return torch.ones_like(loop._tensors[name], device="cpu").numpy()

    monkeypatch.setattr(loops.Loop, "read", read)
    short = replace(settings, steps=2)
    with override_accelerator(EagerAccelerator(), "meta"):
        assert list(training_type([Member(short, make_training_set())], "meta").advance(0.1)) == [0]


def test_replay_that_differs_from_eager_step_is_rejected():
    class NoOpAccelerator(EagerAccelerator):
        def capture(self, step):
            return lambda: None

    with (
        override_accelerator(NoOpAccelerator()),
        pytest.raises(InputError, match="eager training step disagree"),
    ):
        check_device("cpu")


def test_device_that_differs_from_cpu_is_rejected():
    class SingleReplayAccelerator(EagerAccelerator):
        """Only its first replay, which is the verified one, has any effect."""

        def capture(self, step):
            once = iter([step])
            return lambda: next(once, lambda: None)()

    with (
        override_accelerator(SingleReplayAccelerator(), "cpu:0"),
        pytest.raises(InputError, match="differ from the CPU's"),
    ):
        check_device("cpu:0")


@pytest.mark.parametrize("device", DEVICES)
def test_a_working_device_is_accepted(device):
    with override_accelerator(tracing := TracingAccelerator(), "cpu:0"):
        check_device("cpu:0" if device == "cpu" else device)
    assert device != "cpu" or tracing.n_captures == 3


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_missing_gpu_is_rejected_with_the_cause():
    with pytest.raises(InputError, match=r"cannot train on cuda: .*(CUDA|NVIDIA)"):
        check_device("cuda")


@needs_gpu
@pytest.mark.parametrize(("training_type", "settings"), CASES.values(), ids=CASES)
def test_cuda_graph_matches_eager_loop(training_type, settings):
    for seed in range(2):  # the second reuses the first's graphs
        members = [Member(settings, make_training_set(seed=seed))]
        replayed = predict_all(training_type(members, "cuda").advance(), members)
        with override_accelerator(EagerAccelerator(), "cuda"):
            eager = predict_all(training_type(members, "cuda").advance(), members)
        assert np.allclose(replayed, eager, atol=1e-4)
