"""The baseline: SCL and DFSVM as an expert would write them on the stock libraries.

    python -m benchmarks.careful [TRIALS] [EPOCHS]

runs the paper's Glass0 search on Ray Tune, with OptunaSearch, reused actors, fused Adam, a loss
without pytorch-metric-learning's overhead, and Tune's MLflow callback.
"""

import sys
import tempfile

import numpy as np
import torch
from torch import Tensor, nn


class CarefulSCL:
    def __init__(self, widths: tuple[int, int, int], tau: float, device: str = "cpu") -> None:
        self.encoder = _build_mlp(*widths).to(device)
        self._tau = tau
        self._adam = torch.optim.Adam(self.encoder.parameters(), lr=1e-3, fused=True)

    def embed(self, x: Tensor) -> Tensor:
        return nn.functional.normalize(self.encoder(x))

    def step(self, x: Tensor, y: Tensor) -> None:
        x, y = x.repeat(2, 1), y.repeat(2)
        z = self.embed(torch.randn_like(x).mul_(0.05).add_(x))
        logits = (z / self._tau) @ z.T
        logits.fill_diagonal_(-1e9)
        same = (y[:, None] == y).float().fill_diagonal_(0)
        loss = nn.functional.cross_entropy(logits, same.div_(same.sum(1, keepdim=True)))
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()

    def fit(self, x: Tensor, y: Tensor, batch_size: int, epochs: int) -> nn.Module:
        """Train the encoder, and return the classifier trained on top of it."""
        for _ in range(epochs):
            for batch in torch.randperm(len(y)).split(batch_size):
                self.step(x[batch], y[batch])
        z = self.embed(x).detach()
        head = _build_mlp(z.shape[1], z.shape[1] // 2, 2)
        adam = torch.optim.Adam(head.parameters(), lr=1e-3, fused=True)
        for _ in range(25):
            for batch in torch.randperm(len(y)).split(batch_size):
                adam.zero_grad()
                nn.functional.cross_entropy(head(z[batch]), y[batch]).backward()
                adam.step()
        return head


def _build_mlp(d_in: int, d_hidden: int, d_out: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(d_in, d_hidden), nn.ReLU(), nn.Linear(d_hidden, d_out))


def _run_trial(config: dict, train: tuple, test: tuple, epochs: int) -> dict:
    from sklearn.metrics import roc_auc_score

    model = CarefulSCL((9, 96, 48), config["tau"])
    head = model.fit(*map(torch.tensor, train), batch_size=160, epochs=epochs)
    scores = head(model.embed(torch.tensor(test[0]))).softmax(1)[:, 1]
    return {"auc": roc_auc_score(test[1], scores.detach())}


def run_search(n_trials: int = 75, epochs: int = 5000) -> None:
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    from skewtune.data import splits
    from skewtune.data.loading import load_dataset
    from skewtune.data.options import DataOptions

    data = load_dataset(DataOptions(source="glass0")).dataset
    train, test = splits.make_holdout(data, np.arange(len(data.y)), 0.2, seed=0)
    x = np.float32((data.x - data.x[train].min(0)) / np.ptp(data.x[train], axis=0))
    rows = {"train": (x[train], data.y[train]), "test": (x[test], data.y[test])}
    with tempfile.TemporaryDirectory() as temporary_directory, _init_default_ray():
        logger = MLflowLoggerCallback(
            f"sqlite:///{temporary_directory}/mlflow.db", experiment_name="careful"
        )
        settings = {"num_samples": n_trials, "max_concurrent_trials": 2, "reuse_actors": True}
        results = tune.Tuner(
            tune.with_parameters(_run_trial, **rows, epochs=epochs),
            param_space={"tau": tune.uniform(0.01, 1)},
            tune_config=tune.TuneConfig("max", "auc", OptunaSearch(seed=0), **settings),
            run_config=tune.RunConfig(
                storage_path=temporary_directory, callbacks=[logger], verbose=0
            ),
        ).fit()
    assert not results.errors


def _init_default_ray():
    """Ray with default settings. The caller's environment must restrict it to loopback."""
    import ray

    return ray.init(address="local", include_dashboard=False, log_to_driver=False)


if __name__ == "__main__":
    run_search(*map(int, sys.argv[1:]))
