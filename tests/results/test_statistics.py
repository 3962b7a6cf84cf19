import numpy as np
import pytest
from scipy import stats

from skewtune.metrics import WeightedLabels
from skewtune.results.comparison import Comparison
from skewtune.results.operating import compute_calibration_bins
from skewtune.results.permutation import compute_spearman
from skewtune.results.predictions import HeldOutPredictions
from skewtune.results.published import load_published_table
from skewtune.results.statistics import (
    apply_holm_correction,
    compute_ranks,
    compute_wilson_interval,
    count_required_units,
    run_wilcoxon_test,
)


def compare_published(metric):
    cells = load_published_table("dfsvm-comparison").cells
    datasets, names = (list(dict.fromkeys(part)) for part in zip(*cells, strict=True))
    values = [[cells[dataset, name][metric].value for name in names] for dataset in datasets]
    return Comparison.from_scores(names, values, "dataset")


def test_dfsvm_published_g_means_give_the_known_statistics():
    comparison = compare_published("paper_dfsvm_g_mean")
    assert comparison.names[:2] == ["DFSVM", "ACFSVM"]
    assert comparison.mean_ranks[[0, 1, -1]] == pytest.approx([1.333, 3.333, 7.667], abs=1e-3)
    assert comparison.friedman.chi2 == pytest.approx(46.06, abs=0.005)
    assert comparison.friedman.f == pytest.approx(8.18, abs=0.005)
    assert comparison.friedman.p == pytest.approx(5.3e-9, rel=0.02)
    assert comparison.critical_difference == pytest.approx(3.91, abs=0.005)


def test_no_pair_is_significant_unless_friedman_rejects():
    comparison = compare_published("paper_dfsvm_auc")
    assert comparison.friedman.p == pytest.approx(0.11, abs=0.005)
    assert comparison.tied_with_leader == comparison.names[1:]


def test_ranks_average_rounded_ties_and_put_nan_last():
    assert compute_ranks(np.array([0.3, np.nan, 0.9, 0.1 + 0.2, np.nan])).tolist() == [
        2.5,
        4.5,
        1,
        2.5,
        4.5,
    ]


@pytest.mark.parametrize(
    "differences",
    [
        np.random.default_rng(0).normal(0.4, 1, 24),
        np.random.default_rng(1).normal(-1, 1, 9),
        np.array([1, 1, -1, 2, 2, 3, -3, 3.0]),
    ],
)
def test_wilcoxon_agrees_with_scipy(differences):
    expected = stats.wilcoxon(differences).pvalue
    assert run_wilcoxon_test(np.append(differences, [0, np.nan])) == pytest.approx(expected)


def test_wilcoxon_does_not_reject_zero_differences():
    assert run_wilcoxon_test(np.zeros(20)) == 1


def test_holm_steps_down_and_stays_in_order():
    assert apply_holm_correction(np.array([0.04, 0.01, 0.03, 0.7])) == pytest.approx(
        [0.09, 0.04, 0.09, 0.7]
    )


@pytest.mark.parametrize(("n_methods", "needed"), [(2, 6), (4, 8), (10, 11)])
def test_unanimous_ranking_is_significant_from_the_required_unit_count(n_methods, needed):
    assert count_required_units(n_methods) == needed
    for n_units in (needed - 1, needed):
        comparison = Comparison.from_scores(
            "abcdefghij"[:n_methods], [range(n_methods)] * n_units, "seed"
        )
        assert (comparison.pairs[0, 1] < 0.05) == (n_units == needed)


def test_nemenyi_decides_where_wilcoxon_cannot():
    comparison = Comparison.from_scores("abcd", [[4, 3, 2, 1]] * 3, "dataset")
    assert (comparison.test, comparison.tied_with_leader) == ("Nemenyi", ["b", "c"])
    assert comparison.friedman.p == pytest.approx(1 / 24**2, abs=0.002)
    assert Comparison.from_scores("abcd", [[4, 3, 2, 1]] * 2, "dataset").test is None


@pytest.mark.parametrize("shape", [(12, 2), (12, 4), (4, 6)])
def test_equal_methods_have_few_false_positives(shape):
    rng, names = np.random.default_rng(0), "abcdef"[: shape[1]]
    studies = [Comparison.from_scores(names, rng.random(shape), "dataset") for _ in range(400)]
    assert np.mean([len(one.tied_with_leader) < len(names) - 1 for one in studies]) < 0.07


def test_a_method_that_wins_wherever_it_runs_is_not_called_worse():
    values = [[0.5, 0.9]] * 10 + [[0.5, np.nan]] * 11
    comparison = Comparison.from_scores("ab", values, "dataset")
    assert (comparison.names, comparison.tied_with_leader) == (["a", "b"], ["b"])


@pytest.mark.parametrize(("hits", "total"), [(0, 7), (3, 7), (7, 7), (410, 451)])
def test_wilsons_interval_agrees_with_scipy(hits, total):
    expected = stats.binomtest(hits, total).proportion_ci(0.95, "wilson")
    assert compute_wilson_interval(hits, total) == pytest.approx(list(expected))


def test_friedman_p_is_not_below_the_exact_one_with_three_units():
    """The F approximation gives 0.049, but 42 of the 216 possible rankings are as extreme."""
    comparison = Comparison.from_scores("abc", [[3, 2, 1], [3, 2, 1], [3, 1, 2]], "dataset")
    assert comparison.friedman.p == pytest.approx(42 / 216, abs=0.015)


def test_spearman_p_is_the_exact_one_with_five_datasets():
    """The t approximation gives 0.037, but 10 of the 120 permutations are as extreme."""
    rho, p = compute_spearman(np.arange(5.0), np.array([1.0, 0, 2, 3, 4]))
    assert (rho, p) == pytest.approx((0.9, 10 / 120), abs=0.01)


@pytest.mark.parametrize(("unit_count", "method_count"), [(6, 2), (8, 2), (20, 2), (12, 4)])
def test_the_detectable_difference_is_detected_about_four_times_in_five(unit_count, method_count):
    rng, names = np.random.default_rng(0), "abcd"[:method_count]
    samples = rng.normal(0, 0.5**0.5, (200, unit_count, method_count))
    samples[..., 0] += Comparison.from_scores(names, samples[0], "dataset").compute_effect_size(
        unit_count
    )
    comparisons = [Comparison.from_scores(names, values, "dataset") for values in samples]
    detected = [one.names[0] == "a" and "b" not in one.tied_with_leader for one in comparisons]
    assert 0.7 < np.mean(detected) < 0.92


def test_calibration_intervals_of_a_calibrated_model_miss_about_one_time_in_twenty():
    rng, misses = np.random.default_rng(0), []
    for _ in range(200):
        probability = rng.beta(1, 9, 1000)
        y = (rng.random(1000) < probability).astype(int)
        predictions = HeldOutPredictions(
            WeightedLabels(y, None), np.column_stack([1 - probability, probability]), y
        )
        bins = compute_calibration_bins(predictions.to_one_vs_rest(1))
        misses += [not one.interval[0] <= one.predicted <= one.interval[1] for one in bins]
    assert np.mean(misses) < 0.06
