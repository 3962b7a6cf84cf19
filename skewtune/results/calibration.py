"""Tests whether a model's mean probability matches the observed positive rate."""

from typing import TypedDict

import numpy as np

from skewtune.data.prevalence import is_rate_different
from skewtune.results.predictions import BinaryPredictions
from skewtune.results.sampling_error import compute_design_effect


class CalibrationCheck(TypedDict):
    mean_probability: float
    positive_rate: float
    holds: bool  # the two do not differ significantly


def check_calibration(rows: BinaryPredictions) -> CalibrationCheck:
    shares = rows.weights / rows.weights.sum()
    predicted, observed = float(shares @ rows.probability), float(shares @ rows.truth.y)
    # The calibration was itself fitted on a sample, which is taken to be as large as this one.
    variance = 2 * np.square(shares) @ (rows.probability * (1 - rows.probability))
    variance *= compute_design_effect(rows.truth.y - rows.probability, shares, rows.clusters)
    is_different = is_rate_different(observed, predicted, float(variance))
    return {"mean_probability": predicted, "positive_rate": observed, "holds": not is_different}


def describe_miscalibration(calibration: CalibrationCheck | None) -> str | None:
    if calibration is None or calibration["holds"]:
        return None
    predicted, observed = calibration["mean_probability"], calibration["positive_rate"]
    return (
        f"The probabilities are too {'high' if predicted > observed else 'low'}: they average "
        f"{predicted:.1%} where {observed:.1%} of the rows are positive. If the training table was "
        "resampled or the rate has changed, tune with --prevalence at the true rate."
    )
