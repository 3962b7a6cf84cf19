import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve, precision_score, roc_auc_score, roc_curve

from skewtune.metrics import WeightedLabels
from skewtune.results import operating
from skewtune.results.effects import EffectPoint, describe_direction
from skewtune.results.formatting import format_percent
from skewtune.results.operating import OperatingPoint
from skewtune.results.outcome_counts import OutcomeCounts
from skewtune.results.predictions import BinaryPredictions


def draw_predictions(n_rows, weighted=False, decimals=12):
    """Rows whose probabilities are true. About one in twenty is positive."""
    rng = np.random.default_rng(0)
    probability = rng.beta(0.3, 6, n_rows).round(decimals)
    y = (rng.random(n_rows) < probability).astype(int)
    weights = rng.integers(1, 4, n_rows).astype(float) if weighted else None
    return BinaryPredictions(
        WeightedLabels(y, weights), probability, (probability > 0.1).astype(int)
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_agree_with_scikit_learn(weighted):
    tied = draw_predictions(20_000, weighted, decimals=2)
    given, options = (tied.truth.y, tied.probability), {"sample_weight": tied.truth.weights}
    rate, recall, precision = operating.compute_curve(tied, 400)
    expected = roc_curve(*given, drop_intermediate=False, **options)
    assert np.allclose([rate, recall], [expected[0][1:], expected[1][1:]])
    assert precision == pytest.approx(precision_recall_curve(*given, **options)[0][-2::-1])

    rows = draw_predictions(20_000, weighted)
    rate, recall, _ = operating.compute_curve(rows, 400)
    area = roc_auc_score(rows.truth.y, rows.probability, sample_weight=rows.truth.weights)
    assert len(rate) <= 400
    assert np.trapezoid(recall, rate) == pytest.approx(area, abs=1e-3)


def test_threshold_alternatives_match_direct_thresholding():
    rows = draw_predictions(5000, weighted=True)
    y, weights = rows.truth.y, rows.truth.weights
    points = operating.list_threshold_alternatives(rows)
    shares = [point.flagged for point in points.values()]
    assert shares[:4] == pytest.approx([0.005, 0.01, 0.02, 0.05], abs=3e-4)
    for threshold, point in points.items():
        flagged = rows.probability > threshold
        precision = precision_score(y, flagged, sample_weight=weights)
        assert point.flagged == pytest.approx(np.average(flagged, weights=weights))
        assert point.recall == pytest.approx(np.average(flagged, weights=weights * y))
        assert point.lift == pytest.approx(precision / np.average(y, weights=weights))


def test_calibration_bins_detect_overestimated_probabilities():
    def count_covered(bins):
        return sum(one.interval[0] <= one.predicted <= one.interval[1] for one in bins)

    rows = draw_predictions(20_000, weighted=True)
    assert count_covered(operating.compute_calibration_bins(rows)) >= 9
    overstated = BinaryPredictions(rows.truth, np.sqrt(rows.probability), rows.flagged)
    assert count_covered(operating.compute_calibration_bins(overstated)) == 0
    in_cents = BinaryPredictions(
        WeightedLabels(rows.truth.y, 100 * rows.weights), rows.probability, rows.flagged
    )
    first, same = (
        operating.compute_calibration_bins(rows)[0],
        operating.compute_calibration_bins(in_cents)[0],
    )
    assert same.interval == pytest.approx(first.interval)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[3058, 610], [41, 410]], OutcomeCounts(1000, 100, 10, 148)),
        ([[99_900, 20], [30, 50]], OutcomeCounts(100_000, 50, 30, 20)),
        ([[9000, 500], [1, 499]], OutcomeCounts(10_000, 499, 1, 500)),  # one miss is not none
        ([[70, 5, 5], [2, 6, 2], [0, 1, 9]], OutcomeCounts(1000, 60, 40, 60)),
    ],
)
def test_outcome_counts_do_not_round_a_nonzero_share_to_zero(matrix, expected):
    assert (
        OutcomeCounts.from_operating_point(OperatingPoint.from_confusion(np.array(matrix), 1))
        == expected
    )


def test_percent_is_never_rounded_to_0_or_100():
    shares = 0, 0.00004, 0.0004, 0.054, 0.248, 0.9996, 1
    expected = ["0%", "under 0.01%", "0.04%", "5.4%", "25%", "99.9%", "100%"]
    assert list(map(format_percent, shares)) == expected


@pytest.mark.parametrize(
    ("kind", "values", "missing_probability", "expected"),
    [
        ("numeric", [0.1, 0.09, 0.2, 0.4], None, "higher values raise it"),
        ("date", [0.4, 0.2, 0.1], 0.21, "later dates lower it; a gap changes little"),
        ("numeric", [0.1, 0.4, 0.15], 0.01, "highest near 1; a gap lowers it"),
        ("numeric", [0.4, 0.1, 0.35], None, "lowest near 1"),
        ("numeric", [0.1, 0.11], 0.5, "a gap raises it"),
        ("categorical", [0.2, 0.1, 0.3], None, "“2” raises it, “1” lowers it"),
    ],
)
def test_effect_direction_is_described(kind, values, missing_probability, expected):
    points = [EffectPoint(str(i), False, p) for i, p in enumerate(values)]
    if missing_probability is not None:
        points.append(EffectPoint("missing", True, missing_probability))
    assert describe_direction(kind, points) == expected
