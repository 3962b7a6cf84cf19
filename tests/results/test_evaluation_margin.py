"""The uncertainty of the study's metric, against which `evaluate` judges new rows."""

from dataclasses import replace

import pytest
from scipy import stats
from study_databases import make_result, write_study

from skewtune.results.evaluation.reference_metrics import load_reference_metrics
from skewtune.results.methods import load_methods

FOLD_SCORES = [0.70, 0.75, 0.80, 0.85, 0.90]


def get_margin(directory, get_result, **fields):
    with write_study(directory / "study", get_result, datasets=["d"], **fields).read() as database:
        (method,) = load_methods(database)
        return load_reference_metrics(method, database, ("no", "yes")).test_margin["roc_auc"]


@pytest.mark.parametrize("seed_count", [1, 3, 10])
def test_further_seeds_on_the_same_rows_do_not_divide_the_margin(tmp_path, seed_count):
    fields = {"protocol": "nested", "seeds": seed_count}
    margin = get_margin(tmp_path, lambda key: FOLD_SCORES[int(key.fold)], **fields)
    expected = stats.t.ppf(0.975, 4) * stats.tstd(FOLD_SCORES * seed_count) * (1 / 5 + 1 / 4) ** 0.5
    assert margin == pytest.approx(expected)


@pytest.mark.parametrize("seed_count", [1, 3])
def test_seeds_that_agree_on_one_test_set_keep_its_sampling_error(tmp_path, seed_count):
    def get_result(key):
        return replace(make_result(key, 0.8), bootstrap_sd={"roc_auc": 0.05})

    assert get_margin(tmp_path, get_result, seeds=seed_count) == pytest.approx(0.098, abs=1e-4)
