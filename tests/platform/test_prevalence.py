"""A model that is trained on a down-sampled table, and used at the natural rate."""

import numpy as np
import pandas as pd
import pytest

from skewtune import InputError, SkewTuneClassifier, Study, evaluate, load_model
from skewtune.metrics import WeightedLabels
from skewtune.results.calibration import check_calibration
from skewtune.results.conclusion import compose_answer
from skewtune.results.predictions import BinaryPredictions

QUICK = {"models": "logistic", "trials": 2, "baseline": False, "explain": False, "workers": 0}


def make_natural_rows(row_count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=list("abc"))
    return table.assign(label=(1.5 * table.a + rng.logistic(size=row_count) > 4.8).astype(int))


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    population, natural = make_natural_rows(20_000, 0), make_natural_rows(20_000, 1)
    downsampled = population[(population.label == 1) | (population.index % 10 == 0)]
    path = tmp_path_factory.mktemp("prevalence") / "natural.csv"
    natural.to_csv(path, index=False)
    return downsampled, natural, path


def test_tune_and_evaluate_name_another_positive_rate(tables, tmp_path):
    downsampled, natural, path = tables
    dataset = {"source": downsampled, "test": str(path), "positive": "1"}
    summary = Study(dataset, **QUICK).run(tmp_path, record=False)
    assert any("of the test file's rows are '1'" in note for note in summary["dataset"]["notes"])
    with Study.open(tmp_path).folder.read() as database:
        assert "probabilities are too high" in compose_answer(database)
    assert "probabilities are too high" in evaluate(tmp_path, natural)["answer"]


def test_a_stated_prevalence_corrects_probabilities_threshold_and_figures(tables, tmp_path):
    downsampled, natural, _ = tables
    dataset = {"source": downsampled, "prevalence": natural.label.mean(), "positive": "1"}
    summary = Study(dataset, top="5%", **QUICK).run(tmp_path, record=False)
    model, evaluation = load_model(tmp_path), evaluate(tmp_path, natural)
    assert model.predict_proba(natural)[:, 1].mean() == pytest.approx(natural.label.mean(), rel=0.2)
    assert model.predict(natural).mean() == pytest.approx(0.05, abs=0.015)
    assert evaluation["calibration"]["holds"]
    assert summary["test"]["precision"] == pytest.approx(evaluation["test"]["precision"], abs=0.06)


@pytest.mark.filterwarnings("ignore::skewtune.errors.DataWarning")
def test_the_classifier_takes_a_prevalence_with_a_model_that_takes_no_weights(tables):
    downsampled, natural, _ = tables
    search = SkewTuneClassifier("knn", n_trials=2, workers=0, prevalence=0.02, positive=1)
    search.fit(downsampled[list("abc")], downsampled.label)
    assert search.predict_proba(natural[:3000])[:, 1].mean() == pytest.approx(0.02, abs=0.007)


@pytest.mark.parametrize("prevalence", [0, 2])
def test_a_prevalence_is_a_share(prevalence):
    with pytest.raises(InputError, match="prevalence"):
        Study({"source": "haberman", "prevalence": prevalence})


def test_true_probabilities_pass_the_calibration_check():
    rng, alarm_count = np.random.default_rng(0), 0
    for row_count in [100, 1000, 10_000] * 100:
        probabilities = rng.beta(0.3, 8, row_count)
        y = (rng.random(row_count) < probabilities).astype(int)
        alarm_count += not check_calibration(
            BinaryPredictions(WeightedLabels(y), probabilities, y)
        )["holds"]
    assert alarm_count <= 3
