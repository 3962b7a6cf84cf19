"""The CPU time of SCL with a custom loss that equals the built-in one, relative to the built-in.

    python -m benchmarks.custom_loss

It fits the first trial batch of a default study: three configs on each inner fold.
"""

import time

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.losses import compute_anchor_losses
from skewtune.models.members import Member
from skewtune.platform.pipeline.context import build_inner_folds
from skewtune.platform.pipeline.protocols import Splitter, Untested
from skewtune.storage.records import FINAL
from skewtune.trainables.scl import PORTFOLIO_CONFIGS, SCL

DATASETS, ROUND_COUNT, STEPS = ("glass0", "yeast3", "vehicle3"), 3, 270


def supcon(embeddings: Tensor, labels: Tensor, progress: Tensor, tau: Tensor) -> Tensor:
    return compute_anchor_losses(embeddings, labels, tau).mean()


def measure_fit_seconds(members: list[Member], loss: object) -> float:
    members = [Member(member.settings | {"loss": loss}, member.data) for member in members]
    start = time.process_time()
    SCL().fit(members, "cpu")
    return time.process_time() - start


def main() -> None:
    torch.set_num_threads(1)
    for name in DATASETS:
        dataset = load_dataset(DataOptions(source=name)).dataset
        space = SCL().space("default", dataset) | {"steps": STEPS}
        folds = build_inner_folds(dataset, Splitter(Untested(), 0, FINAL))
        members = [
            Member(space | one, fold.train) for one in PORTFOLIO_CONFIGS[:3] for fold in folds
        ]
        with threadpool_limits(1):
            rounds = [
                [measure_fit_seconds(members, loss) for loss in ("supervised", supcon)]
                for _ in range(ROUND_COUNT)
            ]
        built_in, custom = map(min, zip(*rounds, strict=True))
        print(f"{name}: built-in {built_in:.2f} s, custom {custom:.2f} s, {custom / built_in:.2f}x")


if __name__ == "__main__":
    main()
