"""Each ratio to the careful baseline, from one run. Use an idle machine.

python -m benchmarks.speed [step] [fit] [dfsvm] [start] [search] [quality]
"""

import sys
import tempfile
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import recall_score
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from torch import nn

from benchmarks import engine
from benchmarks.careful import CarefulSCL
from benchmarks.engine import SHAPES, build_paper_settings, measure_seconds
from benchmarks.processes import time_module
from benchmarks.quality import load_quality_table
from skewtune import SCLClassifier
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.models.inference.decision import Goal
from skewtune.models.samplers.centre_distance import synthesize
from skewtune.platform.pipeline.context import build_inner_folds
from skewtune.platform.pipeline.protocols import PaperDFSVM, PaperSCL, Splitter
from skewtune.storage.records import PAPER, Trial
from skewtune.trainables.dfsvm import DFSVM, PAPER_C, PAPER_SIGMA
from skewtune.trainables.folds import Fold
from skewtune.trainables.scl import SCL
from skewtune.trainables.scoring import BatchScorer
from skewtune.trainables.trial_run import TrialInput

PAPER_SEARCH = ["skewtune", "tune", "glass0", "--preset", "paper", "--protocol", "paper-scl"]


def print_ratio(label: str, baseline: float, measured: float) -> None:
    print(
        f"{label}: careful {baseline:.1f} s, ours {measured:.1f} s, {baseline / measured:.2f}x",
        flush=True,
    )


def measure_startup() -> None:
    measured = time_module(*PAPER_SEARCH, "--trials", "2", "--set", "epochs=1")
    print_ratio("two one-epoch trials", time_module("benchmarks.careful", "2", "1"), measured)


def measure_search() -> None:
    baseline = time_module("benchmarks.careful")
    print_ratio("the paper's glass0 search, 16 in flight", baseline, time_module(*PAPER_SEARCH))
    print_ratio("default nested tune glass0 (other work)", baseline, time_module(*PAPER_SEARCH[:3]))


def measure_quality() -> None:
    """The default search's compute on one training set, and what it scores on held-out rows."""
    with tempfile.TemporaryDirectory() as directory:
        study = Path(__file__).with_name("studies") / "same-quality.yaml"
        time_module("skewtune", "run", study, "--out", directory)
        table = load_quality_table(directory)
    print("mean held-out AUC:", table.groupby("model").roc_auc.mean().round(3).to_dict())
    measured = table[table.model == "scl"]
    baseline = np.mean([_estimate_paper_search_seconds(name) for name in measured.dataset])
    print_ratio(
        "a search (careful: extrapolated; other work)", baseline, measured.seconds_a_fit.mean()
    )


def _estimate_paper_search_seconds(name: str, n_timed: int = 2) -> float:
    dataset = load_dataset(DataOptions(source=name)).dataset
    paper = SCL().space("paper", dataset)
    train = build_inner_folds(dataset, Splitter(PaperSCL(), 0, PAPER))[0].train
    x, y = torch.tensor(train.scaled("minmax")), torch.tensor(train.y)
    widths = x.shape[1], paper["hidden"], paper["embedding"]
    models = [CarefulSCL(widths, tau) for tau in np.linspace(0.1, 1, n_timed).tolist()]
    timed = measure_seconds(
        lambda: [model.fit(x, y, paper["batch_size"], paper["epochs"]) for model in models]
    )
    return timed / n_timed * SCL().trials("paper")


def measure_fit() -> None:
    rng, baseline, measured = np.random.default_rng(0), 0.0, 0.0
    for shape in SHAPES:
        x, y = rng.random((2 * shape[0], shape[1])), (rng.random(2 * shape[0]) < 0.3).astype(int)
        careful, rows = CarefulSCL(shape[1:], 0.5), (torch.tensor(x).float(), torch.tensor(y))
        model = SCLClassifier(tau=0.5, **build_paper_settings(shape, 150))
        baseline += measure_seconds(lambda: careful.fit(*rows, shape[0], 150))  # noqa: B023
        measured += measure_seconds(lambda: model.fit(x, y))  # noqa: B023
    print_ratio("SCLClassifier.fit, four shapes, 150 epochs", baseline, measured)


def measure_dfsvm() -> None:
    """The paper's grid for C and sigma on one split of yeast3, under two of its 54 networks."""
    dataset = load_dataset(DataOptions(source="yeast3")).dataset
    folds = build_inner_folds(dataset, Splitter(PaperDFSVM(), 0, PAPER))[:1]
    networks, kernels = [(0.2, 8), (0.7, 4)], list(product(PAPER_C.options, PAPER_SIGMA.options))
    fixed = DFSVM().space("paper", dataset)
    configs = [
        fixed | {"margin": margin, "q": q, "C": c, "sigma": sigma}
        for (margin, q), (c, sigma) in product(networks, kernels)
    ]
    inputs = [TrialInput(Trial(0, config, config, "failed"), folds) for config in configs]
    scorer = BatchScorer(DFSVM(), Goal("paper_dfsvm_g_mean"))
    measured = measure_seconds(
        lambda: [scorer.score(inputs[i : i + 4]) for i in range(0, len(inputs), 4)]
    )
    # libsvm's time depends much on the embedding, so on how the baseline's networks begin.
    timings = []
    for seed in range(3):
        torch.manual_seed(seed)
        timings.append(
            measure_seconds(
                lambda: [_run_baseline_dfsvm(folds[0], *network, kernels) for network in networks]
            )
        )
    spread = f"careful: the mean of three seeds, from {min(timings):.1f} to {max(timings):.1f} s"
    print_ratio(f"DFSVM's grid on yeast3, 160 configs ({spread})", np.mean(timings), measured)


def _run_baseline_dfsvm(
    fold: Fold, margin: float, q: int, kernels: list[tuple[float, float]]
) -> None:
    scaler, scaled = fold.train.scaler("standard"), fold.train.scaled("standard")
    x, y, rng = torch.tensor(scaled), fold.train.y, np.random.default_rng(0)
    layers = nn.ModuleList(map(nn.Linear, (x.shape[1], 4 * q, 2 * q), (4 * q, 2 * q, q)))
    for layer in layers:
        layer.weight.data *= 4
    adam = torch.optim.Adam(layers.parameters(), 0.01, fused=True)

    def embed(rows: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            rows = (-(-layer(rows).clamp(min=-10)).exp()).exp()
        return rows

    for _ in range(200):
        rows = np.append(rng.choice(np.flatnonzero(y), 64), rng.choice(np.flatnonzero(y == 0), 32))
        a, p, n = embed(x[rows]).chunk(3)
        adam.zero_grad()
        ((a - p).square().sum(1) - (a - n).square().sum(1) + margin).relu().mean().backward()
        adam.step()
    z, held_out = (
        embed(part).detach().numpy() for part in (x, torch.tensor(scaler(fold.x)).float())
    )
    new, _ = synthesize(z[y == 1], z[y == 0], len(y) - 2 * y.sum(), rng)
    z, labels = np.vstack([z, new]), np.append(y, np.ones(len(new), dtype=int))
    weights = np.where(labels, (y == 0).sum() / y.sum(), 1)
    for c, sigma in kernels:
        svm = SVC(C=c, gamma=0.5 / sigma**2).fit(z, labels, weights)
        recall_score(fold.y, svm.predict(held_out), average=None)


BENCHMARKS = {
    "step": engine.main,
    "fit": measure_fit,
    "dfsvm": measure_dfsvm,
    "start": measure_startup,
    "search": measure_search,
    "quality": measure_quality,
}


def run_benchmarks(names: Iterable[str]) -> None:
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in names:
            BENCHMARKS[name]()


if __name__ == "__main__":
    run_benchmarks(sys.argv[1:] or BENCHMARKS)
