"""Trainables and searchers that tests name as `plugins:NAME`."""

import os
import sys
import time
from pathlib import Path

import numpy as np
from ray.tune.search import Searcher

from skewtune.errors import NotApplicableError
from skewtune.models.deadline import check_deadline
from skewtune.space import Range
from skewtune.trainables.base import Trainable


class Ranker:
    def __init__(self, blend):
        self.blend = blend

    def predict_proba(self, x):
        positive = 1 / (1 + np.exp(-(self.blend * x[:, 1] + (1 - self.blend) * x[:, 2])))
        return np.column_stack([1 - positive, positive])


class Toy(Trainable):
    """A trainable that fits nothing. `blend` mixes an informative column with noise.

    `journal` is a file that gets a line for each fit, and `sleep` is how long one takes. Where
    `blend` is below `below`, `fault` happens; with `unless`, only while that file is missing.
    `faults` is a file that gets a line each time.
    """

    def __init__(self, stacked=False):
        self.trains_together = self.uses_gpu = stacked

    def check_device(self, device):
        """It computes nothing on the device, so a logical GPU is sufficient."""

    def space(self, preset, dataset):
        return {"blend": Range(0.0, 1.0)}

    def fit(self, members, device):
        for member in members:
            self._inject_behaviour(member.settings, member.data)
        return [Ranker(member.settings.get("blend", 1.0)) for member in members]

    def _inject_behaviour(self, config, data):
        if len(data.y) >= config.get("slow_from_rows", 0):
            time.sleep(config.get("sleep", 0))
        if "meet" in config:
            _wait_at_barrier(Path(config["meet"]), config["n_meeting"])
        if "journal" in config:
            with Path(config["journal"]).open("a") as journal:
                print(config["blend"], data.seed, file=journal)
        is_exempt = "unless" in config and Path(config["unless"]).exists()
        if is_exempt or config.get("blend", 1) >= config.get("below", 0):
            return
        if "faults" in config:
            with Path(config["faults"]).open("a") as faults:
                print(config["fault"], file=faults)
        if "once" in config:
            Path(config["unless"]).touch()
        match config["fault"]:
            case "raise":
                raise RuntimeError("boom")
            case "refuse":
                raise NotApplicableError("not for this table")
            case "hang":
                for _ in range(6000):  # only in the driver's process is there a time limit
                    check_deadline()
                    time.sleep(0.1)
            case "exit":
                sys.exit(1)
            case "die":
                os._exit(1)


def _wait_at_barrier(directory, n_workers):
    """Block until `n_workers` workers have arrived, however slowly they start."""
    (directory / f"{os.getpid()}.worker").touch()
    deadline = time.monotonic() + 180
    while len(list(directory.glob("*.worker"))) < n_workers:
        assert time.monotonic() < deadline, "the other workers never came"
        time.sleep(0.05)


toy, stacked_toy = Toy(), Toy(stacked=True)


class BrokenSearcher(Searcher):
    """Passes the check before the study, and fails later."""

    def suggest(self, trial_id):
        if int(trial_id) > 5:
            raise RuntimeError("no ideas")
        return {"blend": int(trial_id) / 10}

    def on_trial_complete(self, trial_id, result=None, error=False):
        pass
