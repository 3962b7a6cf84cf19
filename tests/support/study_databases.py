"""Writes studies directly into a database, with scores that a test chooses."""

from itertools import product

import numpy as np

from skewtune.metrics import list_reported_metrics
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import (
    FINAL,
    PAPER,
    SearchState,
    SelectionKey,
    SelectionResult,
    TaskExecution,
    Trial,
)
from skewtune.storage.spec import StudySpec

HARDWARE = {"nodes": 1, "cpus": 2.0, "gpus": 0, "driver": "Linux x86_64, 2 cores"}
TAU = {"tau": "log(0.01, 1)"}


def write_study(
    path, score, trials=lambda key: [0.6, 0.7], labels=("no", "yes"), space=TAU, **fields
):
    """`score(key)` is a selection's test score, its `SelectionResult`, or None if it has not ended.

    `trials(key)` gives its trials' scores, or their configs and scores in pairs. A trial takes 2
    seconds and 100 training steps. Each dataset is larger and more imbalanced than the last.
    """
    defaults = {"name": "study", "protocol": "holdout", "baseline": False, "deliver": False}
    spec = StudySpec.parse(defaults | fields)
    directory = StudyDirectory.create(path, "")
    plan = {"space": space, "searched": list(space), "in_flight": 1, "pack_size": 1}
    with directory.write() as database, database.transaction():
        database.set_metadata("spec", spec.to_stored_fields())
        run = {"started": 0, "seconds": 30, "hardware": HARDWARE, "versions": {"ray": "2"}}
        database.set_metadata("runs", [run])
        execution_id = database.add_execution(TaskExecution("worker", "node-1", "cpu", 0, 20, 2))
        for index, dataset in enumerate(spec.datasets):
            database.set_dataset(dataset.source, "digest", _make_description(labels, index), None)
        for key in _iterate_keys(spec):
            selection_id = database.add_selection(key)
            recorded = [
                _make_trial(number, entry, execution_id) for number, entry in enumerate(trials(key))
            ]
            search = database.set_search(
                selection_id, key.model, plan | {"trials": max(1, len(recorded))}
            )
            database.add_trials(search, recorded)
            if (result := score(key)) is not None:
                database.end_search(search, SearchState(len(recorded), len(recorded), 0.25, False))
                if not isinstance(result, SelectionResult):
                    result = make_result(key, result, recorded, spec.objective, len(labels))
                database.set_result(selection_id, result)
    return directory


def _iterate_keys(spec):
    parts = spec.datasets, spec.models, spec.searchers, spec.protocol, spec.seeds
    for dataset, model, searcher, protocol, seed in product(*parts):
        folds = {"nested": range(spec.folds), "holdout": [0]}.get(protocol, [PAPER])
        if spec.replay:
            folds = [folds[seed % len(folds)]]
        elif spec.deliver and seed == spec.seeds[0]:
            folds = [FINAL, *folds]
        for fold in map(str, folds):
            yield SelectionKey(dataset.source, model.title, searcher.title, protocol, seed, fold)


def _make_description(labels, index):
    counts = [80 // (1 + 3 * class_index) for class_index in range(len(labels))]
    counts[0] += 40 * index
    return {
        "rows": sum(counts),
        "classes": dict(zip(labels, counts, strict=True)),
        "positive": labels[1] if len(labels) == 2 else None,
        "target": "outcome",
        "unlabelled_rows": 0,
        "ignored": {},
        "notes": [],
        "features": ["age", f"count of {labels[1]}"],
        "labels": list(labels),
    }


def _make_trial(number, entry, execution_id):
    default_config = {"tau": 0.01 ** (number * 0.618 % 1)}
    config, score = entry if isinstance(entry, tuple) else (default_config, entry)
    status, error = ("failed", "it <b>broke</b>") if score is None else ("ok", None)
    return Trial(number, config, config, status, score, 2.0, 100, error, job=execution_id)


def make_result(key, score, trials=(), objective="roc_auc", n_classes=2):
    """The result of a selection that chose the best of `trials`, or default settings."""
    scored = [trial for trial in trials if trial.score is not None]
    best = max(scored, key=lambda trial: trial.score, default=Trial(-1, {}, {}, "ok"))
    choice = {"family": key.model, "trial": best.number, "config": best.config, "score": best.score}
    if key.fold == FINAL:
        return SelectionResult("ok", best=choice, model="models/final.skewtune")
    rng, y = np.random.default_rng(0), np.arange(20) % n_classes
    points = rng.normal(size=(20, 2))
    return SelectionResult(
        "ok",
        best=choice,
        ensemble=[
            {"family": key.model, "weight": 0.75, "score": 0.7, "configs": [{"tau": 0.5}]},
            {"family": "trees", "weight": 0.25, "score": 0.6, "configs": [{"depth": 3}]},
        ],
        test=[dict.fromkeys(list_reported_metrics(objective), score)],
        confusion=(1 + 7 * np.eye(n_classes, dtype=int)).tolist(),
        importance=[0.01, 0.2],
        arrays={
            "rows": np.arange(20),
            "y": y,
            "predicted": y,
            "probabilities": rng.dirichlet(np.ones(n_classes), 20),
            "map_y": y,
            "map_inputs": points,
            "map_embedding": points + 4 * y[:, None],
        },
    )
