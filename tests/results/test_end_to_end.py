"""What someone who will use the model reads after a real study."""

import json
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

from skewtune import Study
from skewtune.cli.results.study import print_results
from skewtune.reporting import outputs
from skewtune.results.study_results import StudyResults
from skewtune.storage.directory import StudyDirectory

QUICK = {"models": "logistic", "trials": 2, "folds": 3, "workers": 0, "baseline": False}
FORMAT_1 = Path(__file__).parents[1] / "storage" / "format-1"


def make_patients(n_rows=900):
    """The risk rises with age, falls with the dose, and is high where the dose is missing."""
    rng = np.random.default_rng(0)
    age, dose = rng.normal(size=(2, n_rows))
    is_missing = rng.random(n_rows) < 0.15
    risk = 1.5 * age - np.where(is_missing, -3, dose) + rng.logistic(size=n_rows)
    return pd.DataFrame(
        {
            "patient_id": [f"=A{number:04}" for number in range(n_rows)],
            "age": age,
            "<b>dose</b>": np.where(is_missing, np.nan, dose),
            "cost": rng.choice([100, 200, 900], n_rows),
            "ill": np.select([risk > 3, risk > 1], ["very", "a little"], "no"),
        }
    )


def run_study(path, table, options, **fields):
    table.to_csv(path / "patients.csv", index=False)
    study = Study([{"source": str(path / "patients.csv")} | options], **QUICK | fields)
    study.run(path / "study", record=False)
    summary = outputs.write_outputs(study.folder) | {"folder": str(study.folder.path)}
    predictions = pd.read_csv(study.folder.path / summary["predictions_file"])
    return summary, predictions, unescape(study.folder.report_file.read_text("utf-8"))


def test_top_share_outputs_match_held_out_predictions(tmp_path, capsys):
    table = make_patients()
    table["ill"] = np.where(table["ill"] == "very", "yes", "no")
    table.loc[[0, 17], "ill"] = None
    summary, held_out, page = run_study(tmp_path, table, {}, top="5%")

    probabilities = ["probability_no", "probability_yes"]
    assert list(held_out) == ["row", "patient_id", "fold", "label", "prediction", *probabilities]
    labelled_rows = table.dropna(subset="ill")
    assert held_out["row"].tolist() == list(labelled_rows.index + 1)
    assert held_out["patient_id"].tolist() == list("'" + labelled_rows["patient_id"])
    assert held_out["label"].tolist() == list(labelled_rows["ill"])

    flagged, ill = held_out["prediction"] == "yes", held_out["label"] == "yes"
    lift = ill[flagged].mean() / ill.mean()
    assert summary["operating_point"]["lift"] == pytest.approx(lift)
    with StudyDirectory.open(tmp_path / "study").read() as database:
        print_results(StudyResults(database))
    for text in (capsys.readouterr().out, page):
        assert f"The model flags {round(1000 * flagged.mean())} rows" in text
        assert f"top 5%, it flagged {flagged.mean():.1%} of the test rows" in text
        assert f"a precision of {ill[flagged].mean():.0%} and a lift of {lift:.1f}" in text
        assert "higher values lower it; a gap raises it" in text
    directions = {effect["column"]: effect["direction"] for effect in summary["effects"]}
    assert directions["age"] == "higher values raise it"

    thresholds = pd.read_csv(tmp_path / "study/tables/thresholds_patients.csv")
    (chosen,) = thresholds.dropna(subset="probability above note").itertuples()
    assert (chosen.flagged, chosen.lift) == pytest.approx((flagged.mean(), lift))
    assert (tmp_path / "study/figures/calibration_patients.svg").exists()
    assert "<b>dose" not in (tmp_path / "study/report.html").read_text("utf-8")


def test_one_class_of_several_with_weights_and_a_loss(tmp_path):
    options = {"positive": "very", "weight": "cost"}
    summary, held_out, page = run_study(
        tmp_path, make_patients(), options, metric="log_loss", top=0.2
    )

    given = held_out["label"] == "very", held_out["prediction"] == "very"
    weights = held_out["weight"]
    recall = recall_score(*given, sample_weight=weights)
    point = summary["operating_point"]
    assert point["recall"] == pytest.approx(recall)
    assert point["precision"] == pytest.approx(precision_score(*given, sample_weight=weights))
    assert point["flagged"] == pytest.approx(np.average(given[1], weights=weights))
    # Hundreds of dollars are not hundreds of rows.
    low, high = summary["recall_interval"]
    assert high - low > 2 * 1.96 * np.sqrt(recall * (1 - recall) / given[0].sum())
    assert "have ill = “very”" in page and "Rows count by their weight, cost." in page

    trials = pd.read_csv(tmp_path / "study/trials.csv")
    assert 0 < summary["best_score"] == pytest.approx(trials.query("fold == 'final'").score.min())
    assert f"with {summary['best_score']:.3f} log loss on validation rows" in page


def test_format_1_study_has_an_operating_point(tmp_path):
    directory = StudyDirectory.open(shutil.copytree(FORMAT_1, tmp_path / "study"))
    outputs.write_outputs(directory)
    summary = json.loads((directory.path / "summary.json").read_text())
    held_out = pd.read_csv(directory.path / "held-out-predictions.csv").query("model == 'scl'")
    (scl,) = [row for row in summary["results"] if row["model"] == "scl"]
    description = summary["datasets"]["haberman"]
    flagged = held_out["prediction"].astype(str) == description["positive"]
    assert scl["operating_point"]["flagged"] == pytest.approx(flagged.mean())
    assert held_out["row"].is_unique and held_out["row"].between(1, description["rows"]).all()
    assert f"{flagged.mean():.1%}" in directory.report_file.read_text("utf-8")
