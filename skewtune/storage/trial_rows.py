"""Converts trials and their predictions to and from rows of the study database."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from skewtune.storage.records import Report, Trial
from skewtune.storage.serialization import decode_json, encode_json

_PLAIN_COLUMNS = (
    "number",
    "status",
    "score",
    "seconds",
    "member_steps",
    "error",
    "job",
    "chosen_by",
)
TRIAL_COLUMNS = (*_PLAIN_COLUMNS, "retried", "asked", "config", "details")


def encode_trial(trial: Trial) -> list[Any]:
    """Return the values of `TRIAL_COLUMNS`."""
    details = {
        "fold_scores": trial.fold_scores,
        "reports": trial.reports,
        "objective_scores": trial.objective_scores,
    }
    plain_values = [getattr(trial, name) for name in _PLAIN_COLUMNS]
    configs = map(encode_json, (trial.asked, trial.config))
    # `decode_trial` restores the tuples, so `details` needs no type tags.
    return [*plain_values, trial.retried, *configs, json.dumps(details)]


def decode_trial(row: Sequence[Any]) -> Trial:
    *plain_values, retried, asked, config, details_text = row
    details = decode_json(details_text)
    return Trial(
        **dict(zip(_PLAIN_COLUMNS, plain_values, strict=True)),
        retried=bool(retried),
        asked=decode_json(asked),
        config=decode_json(config),
        fold_scores=tuple(details.get("fold_scores", ())),
        reports=tuple(Report(share, tuple(scores)) for share, scores in details.get("reports", ())),
        objective_scores=details.get("objective_scores", {}),
    )


def encode_scores(scores: np.ndarray | None) -> bytes | None:
    return None if scores is None else scores.astype("<f8").tobytes()


def decode_scores(blob: bytes | None, n_classes: int) -> np.ndarray | None:
    return None if blob is None else np.frombuffer(blob, "<f8").reshape(-1, n_classes)
