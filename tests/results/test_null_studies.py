"""A small part of benchmarks/null_studies.py: replayed studies with nothing to find."""

import pytest

from benchmarks import null_studies
from benchmarks.null_studies import Shape, measure_rates

SHAPES = [Shape(1, 6, 30), Shape(2, 2, 40), Shape(7, 4, 50)]
# Of 120 studies, more than 11 are wrong with a probability of 2% if the true rate is 5%.
MAX_ERROR_RATE = 11 / 120


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    directory = tmp_path_factory.mktemp("null-studies")
    datasets = ["appendicitis", "bupa", "ecoli1", "glass0", "glass1", "glass2", "haberman"]
    null_studies.record_pool(directory, datasets, seed_count=90, trial_count=8, config_count=24)
    return null_studies.Pool(directory / "pool")


@pytest.mark.slow
def test_identical_searchers_have_few_false_positives(pool):
    rates = measure_rates(null_studies.find_searcher_errors, pool, SHAPES).loc["all"]
    assert len(rates) == 7 and (rates <= MAX_ERROR_RATE).all(), rates


@pytest.mark.slow
def test_a_searcher_that_needs_half_the_trials_is_detected(pool):
    rates = measure_rates(null_studies.detect_speed_up, pool, [Shape(7, 18, 40)]).loc["all"]
    assert rates["detected"] > 0.5 and rates["interval misses 2"] <= MAX_ERROR_RATE, rates


@pytest.mark.slow
def test_null_parameters_have_few_false_positives(pool):
    rates = measure_rates(null_studies.find_parameter_errors, pool, SHAPES).loc["all"]
    assert rates.pop("real effect detected") > 0.5
    assert (rates <= MAX_ERROR_RATE).all(), rates
