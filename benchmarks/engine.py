"""A training step for one member, against the careful step. Needs torch, NumPy and scikit-learn.

python -m benchmarks.engine [cpu|cuda]
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.careful import CarefulSCL
from skewtune.models.members import Member, TrainingSet
from skewtune.models.scl.settings import SCLSettings
from skewtune.models.scl.training import SCLTraining

# The paper's batch size and widths for glass0, haberman, yeast3 and yeast6.
SHAPES = [(160, 9, 96, 48), (128, 3, 96, 48), (240, 8, 128, 64), (320, 8, 96, 48)]
MEMBERS = {"cpu": 8, "cuda": 256}
STEPS, ROUNDS = 100, 5


def build_paper_settings(shape: tuple[int, ...], epochs: int) -> dict:
    batch_size, _, hidden, embedding = shape
    widths = {"hidden": hidden, "embedding": embedding, "head_hidden": embedding // 2}
    rates = {"learning_rate": 1e-3, "head_learning_rate": 1e-3}
    views = {"noise": 0.05, "corruption": 0.0, "scaling": "minmax"}
    return {"batch_size": batch_size, "epochs": epochs, "head_epochs": 25} | widths | rates | views


def measure_seconds(function: Callable[[], object], device: str = "cpu") -> float:
    start = time.perf_counter()
    function()
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def measure_step_seconds(shape: tuple[int, ...], device: str) -> tuple[float, float]:
    """The baseline's and skewtune's step time, each the best of several alternating rounds."""
    rng, n_members = np.random.default_rng(0), MEMBERS[device]
    data = TrainingSet(rng.random(shape[:2]), (rng.random(shape[0]) < 0.3).astype(int), 2, seed=0)
    settings = build_paper_settings(shape, STEPS * ROUNDS) | {"head_epochs": 1}
    taus = np.linspace(0.05, 1, n_members).tolist()
    training = SCLTraining([Member(SCLSettings(tau=tau, **settings), data) for tau in taus], device)
    careful = CarefulSCL(shape[1:], 0.5, device)
    x, y = torch.tensor(data.x, device=device).float(), torch.tensor(data.y, device=device)
    baseline, measured = [], []
    for round_ in range(1, ROUNDS + 1):
        baseline.append(measure_seconds(lambda: [careful.step(x, y) for _ in range(STEPS)], device))
        measured.append(
            measure_seconds(lambda share=round_ / ROUNDS: training.advance(share), device)
        )
    return min(baseline) / STEPS, min(measured) / STEPS / n_members


def main(device: str = "cpu") -> None:
    torch.set_num_threads(1)
    ratios = []
    for shape in SHAPES:
        baseline, measured = measure_step_seconds(shape, device)
        ratios.append(baseline / measured)
        print(
            f"{shape}: careful {baseline * 1e3:.3f} ms, "
            f"ours {measured * 1e3:.3f} ms, {ratios[-1]:.2f}x"
        )
    mean = statistics.geometric_mean(ratios)
    print(f"step on {device}, stacks of {MEMBERS[device]}, geometric mean: {mean:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
