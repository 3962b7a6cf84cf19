"""Runs studies in this process, optionally in a random task order or only in part."""

import random
from dataclasses import dataclass

from skewtune import Study
from skewtune.platform.executors.in_process import InProcessExecutor

NONDETERMINISTIC_COLUMNS = ["seconds", "node"]


@dataclass
class ShuffledTaskSource:
    """Yields at most `n_tasks` ready tasks in a random order, as concurrent workers would."""

    source: object
    rng: random.Random
    n_tasks: int

    def __post_init__(self):
        self.taken = []

    def take(self, gpu):
        while len(self.taken) < 4 and (task := self.source.take(gpu)):
            self.taken.append(task)
        if gpu or not self.taken or not self.n_tasks:
            return None
        self.n_tasks -= 1
        return self.taken.pop(self.rng.randrange(len(self.taken)))

    def __getattr__(self, name):
        return getattr(self.source, name)


def run_in_process(path, tables, order=None, n_tasks=10**9, retry_failed=False, **fields):
    """Run or resume a study in `path` for at most `n_tasks`. Returns its summary and trials."""
    study = Study.from_fields({"datasets": tables, "baseline": False, "deliver": False} | fields)

    class Executor(InProcessExecutor):
        def run(self, source, datasets):
            if order is not None or n_tasks < 10**9:
                source = ShuffledTaskSource(source, random.Random(order or 0), n_tasks)
            return super().run(source, datasets)

    assert hasattr(study, "_create_executor")
    study._create_executor = lambda database: Executor(study.spec.resources)
    if (path / "ledger.db").exists():
        study.folder = Study.open(path).folder
        summary = study.resume(retry_failed=retry_failed, record=False)
    else:
        summary = study.run(path, record=False)
    return summary, study.trials().drop(columns=NONDETERMINISTIC_COLUMNS)
