"""A delivered model on next month's rows."""

import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from final_models import build_model, make_patients
from sklearn import metrics

from skewtune import InputError, Study, evaluate, load_model
from skewtune.cli.main import main

STORED = Path(__file__).parents[1] / "storage"


def tuned(folder, table, source=None, **fields):
    datasets = [{"source": table, **(source or {})}]
    study = Study(datasets, models=["logistic"], trials=2, baseline=False, workers=0, **fields)
    return study.run(folder, record=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, tuned(folder, make_patients(1500))


@pytest.fixture
def run(study, tmp_path, capsys):
    """Runs a command on a frame and the study's model, and gives what it printed."""

    def run(command, frame, *words, status=0):
        frame.to_csv(tmp_path / "new.csv", index=False)
        assert main([command, str(study[0]), str(tmp_path / "new.csv"), *words]) == status
        return "".join(capsys.readouterr())

    return run


def expected_figures(y, risk, flagged, weights=None):
    of_labels = {
        "recall": metrics.recall_score,
        "precision": metrics.precision_score,
        "f1": metrics.f1_score,
        "mcc": metrics.matthews_corrcoef,
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
    }
    of_scores = {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
    }
    found = {name: one(y, flagged, sample_weight=weights) for name, one in of_labels.items()}
    found |= {name: one(y, risk, sample_weight=weights) for name, one in of_scores.items()}
    found["flagged"] = np.average(flagged, weights=weights)
    found["lift"] = found["precision"] / np.average(y, weights=weights)
    return found


def test_the_figures_are_scikit_learns_on_what_predict_gives(study, run):
    new = make_patients(800, seed=1)
    printed = pd.read_csv(io.StringIO(run("predict", new)))
    y, risk, flagged = (
        new["ill"] == "yes",
        printed["probability_yes"],
        printed["prediction"] == "yes",
    )
    found = json.loads(run("evaluate", new, "--json", "--by", "WARD"))
    for name, value in expected_figures(y, risk, flagged).items():
        low, high = found["test_interval"][name]
        assert found["test"][name] == pytest.approx(value) and low < value < high
    assert found["study"]["test"] == study[1]["test"] and found["shifted"] == []
    assert found["predicted"]["yes"]["was"] == pytest.approx(study[1]["test"]["flagged"])
    assert "a gap that chance explains" in found["answer"]
    for group in found["by"]["groups"]:
        rows = new["ward"] == group["name"]
        assert group["test"]["roc_auc"] == pytest.approx(metrics.roc_auc_score(y[rows], risk[rows]))
        assert group["small"] == (y[rows].sum() < 20)
    assert sum(group["rows"] for group in found["by"]["groups"]) == 800


def test_a_model_that_no_longer_holds_is_said_to_be_worse(run):
    new = make_patients(800, seed=1)
    text = run("evaluate", new.assign(ill=new["ill"].to_numpy()[::-1]), "--by", "seen")
    assert "worse by more than chance" in text
    assert "2024-12" in text and "A small group has fewer than 20 rows" in text


def test_without_labels_it_names_a_column_in_months_and_the_flagged_share(run):
    new = make_patients(200, seed=1).drop(columns="ill")
    found = json.loads(run("evaluate", new.assign(age=12 * new["age"]), "--json", "--by", "weight"))
    assert found["test"] == {} and [shift["column"] for shift in found["shifted"]] == ["age"]
    assert found["predicted"]["yes"]["share"] == 1 and found["predicted"]["yes"]["was"] < 0.5
    assert [group["name"] for group in found["by"]["groups"]][5:] == ["missing"]
    assert "stay (100% missing, was 0%)" in run("evaluate", new.assign(stay=np.nan))


def test_the_terminal_gets_users_text_as_text_in_any_locale(study, skewtune, tmp_path):
    new = make_patients(60, seed=1).assign(site="\x1b[31m[red]Köln")
    new.to_csv(tmp_path / "new.csv", index=False)
    words = "evaluate", study[0], tmp_path / "new.csv", "--by", "site"
    printed = skewtune(*words, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert "?[31m[red]Köln" in printed


def test_rows_that_cannot_count_are_left_out_and_counted(study, run):
    new = make_patients(300, seed=1).astype(object)
    clean = evaluate(study[0], new[4:])["test"]
    new["ill"] = new["ill"].replace({"yes": " YES", "no": "No."})
    new.loc[0, "ill"], new.loc[1, "ill"], new.loc[2, "age"], new.loc[3] = None, "maybe", "7O", None
    found = json.loads(run("evaluate", new, "--json", status=1))
    assert found["test"] == pytest.approx(clean)
    left_out = {"unlabelled": 1, "unknown_label": 1, "unreadable": 1}
    assert found["rows"] == {"scored": 298, "labelled": 296, **left_out}
    assert all(word in " ".join(found["notes"]) for word in ("'maybe'", "row 3,", "no label"))
    renamed = new.assign(ill=new["ill"].replace({" YES": "ill"}))
    assert "the model's classes are 'no' and 'yes'" in run("evaluate", renamed, status=2)
    assert "it needs rows of two classes" in run("evaluate", new[new["ill"] == "No."][4:])


def test_a_file_alone_and_labels_apart_from_their_table(study, tmp_path):
    new = make_patients(300, seed=1).set_axis(np.arange(300)[::-1])
    shutil.copy(study[0] / study[1]["model_file"], tmp_path / "alone.skewtune")
    found = evaluate(tmp_path / "alone.skewtune", new.drop(columns="ill"), new["ill"])
    assert found["test"] == evaluate(study[0], new)["test"] and found["study"] is None
    assert found["predicted"]["yes"]["was"] == pytest.approx(study[1]["test"]["flagged"], abs=0.03)
    with pytest.raises(InputError, match="expected 300 labels"):
        evaluate(study[0], new, ["yes"])
    numbered = build_model(make_patients(300).eval("ill = (ill == 'yes') * 1"))
    assert evaluate(numbered, new, new["ill"] == "yes")["classes"]["1"] == found["classes"]["yes"]


def test_the_studys_weights_and_own_metric_are_honoured(tmp_path):
    old, new = make_patients(600), make_patients(400, seed=1)
    old["cost"], new["cost"] = 1 + old.index % 3, new.index % 4
    roles = {"target": "ill", "weight": "cost"}
    tuned(tmp_path, old, roles, metric="sklearn.metrics:jaccard_score", protocol="holdout")
    found, answers = evaluate(tmp_path, new), load_model(tmp_path).predict_table(new)
    y, flagged = new["ill"] == "yes", answers["prediction"] == "yes"
    expected = expected_figures(y, answers["probability_yes"], flagged, new["cost"])
    expected["jaccard_score"] = metrics.jaccard_score(y, flagged, sample_weight=new["cost"])
    assert {name: found["test"][name] for name in expected} == pytest.approx(expected)
    assert found["metric"] == "jaccard_score" and found["rows"]["scored"] == 300
    assert "its rows count alike" in evaluate(tmp_path, new.drop(columns="cost"))["notes"][0]


def test_several_classes():
    def staged(table):
        return table.assign(ill=table["ill"].where(table["stay"] < 7, "long"))

    model, new = build_model(staged(make_patients(600))), staged(make_patients(400, seed=1))
    found = evaluate(model, new)
    auc = metrics.roc_auc_score(new["ill"], model.predict_proba(new), multi_class="ovo")
    recall = metrics.recall_score(new["ill"], model.predict(new), average="macro")
    assert (found["test"]["roc_auc"], found["test"]["recall"]) == pytest.approx((auc, recall))
    assert found["predicted"]["long"]["share"] == (model.predict(new) == "long").mean()


def test_a_study_of_format_1_gives_its_figures_and_says_that_shifts_cannot_be_checked(tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "study")
    found = evaluate(folder / "models/haberman-scl-tpe-1.skewtune", "haberman")
    assert found["test"]["roc_auc"] > 0.6 and 0.5 < found["study"]["test"]["roc_auc"] < 0.8
    assert 0 < found["predicted"]["positive"]["was"] < 1
    assert found["shifted"] is None and "cannot be checked for shifts" in found["answer"]
