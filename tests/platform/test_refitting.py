"""`refit` makes a new model from a finished study: at another goal, or on other rows."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import make_blobs, make_customers

from skewtune import InputError, Study, evaluate, load_model, refit
from skewtune.platform.executors.in_process import InProcessExecutor
from skewtune.platform.pipeline import evaluators

QUICK = {"models": "additive", "trials": 2, "folds": 2, "baseline": False, "workers": 0}
FIGURES = ["decision", "test", "test_sd", "operating_point", "goal", "effects", "best_config"]


def tuned(out, source, options=None, **fields):
    source = source if isinstance(source, pd.DataFrame) else str(source)
    dataset = {"source": source, "target": "churn"} | (options or {})
    return Study([dataset], **QUICK | fields).run(out, record=False)


def written(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refitting")
    tuned(folder / "study", written(make_customers(), folder / "january.csv"))
    return folder / "study"


def with_roles(n_rows=300, seed=0):
    rng, table = np.random.default_rng(seed), make_customers(n_rows, seed)
    table["churn"] = table.churn.mask(rng.random(n_rows) < 0.15, "yes")
    return table.assign(
        worth=rng.integers(1, 4, n_rows),
        part=rng.choice(["a", "b"], n_rows),
        home=rng.integers(0, 60, n_rows),
        day=pd.date_range(f"{2020 + seed}-01-01", periods=n_rows),
    )


@pytest.mark.parametrize(
    ("options", "fields", "goal"),
    [
        ({}, {"min_recall": 0.9, "baseline": True}, {"top": "10%"}),
        ({}, {"top": 30, "models": "lightgbm"}, {"min_recall": 0.8}),
        ({"weight": "worth"}, {}, {"top": "1%"}),
        ({"weight": "worth", "time": "day"}, {"protocol": "holdout"}, {"top": 100}),
        ({"fold_column": "part"}, {}, {"min_precision": 0.7}),
        ({"group": "home"}, {"explain": False}, {"cost_ratio": 4}),
    ],
)
@pytest.mark.slow
def test_another_goal_trains_nothing_and_equals_a_search_at_that_goal(
    options, fields, goal, tmp_path, monkeypatch
):
    table = with_roles()
    tuned(tmp_path / "first", table, options, **fields)
    without_goal = {key: fields[key] for key in fields.keys() - {"top", "min_recall"}}
    fresh = tuned(tmp_path / "fresh", table, options, **without_goal, **goal)
    monkeypatch.delattr(InProcessExecutor, "run")
    again = refit(tmp_path / "first", out=tmp_path / "again", record=False, **goal)
    assert {key: again[key] for key in FIGURES} == {key: fresh[key] for key in FIGURES}
    assert [row["test"] for row in again["results"]] == [row["test"] for row in fresh["results"]]
    one, other = (load_model(tmp_path / name) for name in ("again", "fresh"))
    assert one.predict_table(table).equals(other.predict_table(table))
    assert one.profile == other.profile


def test_one_class_of_several_can_be_named_afterwards(tmp_path):
    x, y = make_blobs((150, 60, 40), apart=1.5)
    table = pd.DataFrame(x).assign(churn=np.array([1.5, 10, 2])[y])
    tuned(tmp_path / "first", table)
    with pytest.raises(InputError, match="--positive"):
        refit(tmp_path / "first", top="20%", out=tmp_path / "again")
    again = refit(tmp_path / "first", top="20%", positive=10, out=tmp_path / "again", record=False)
    fresh = tuned(tmp_path / "fresh", table, {"positive": "10"}, top="20%")
    assert {key: again[key] for key in FIGURES} == {key: fresh[key] for key in FIGURES}
    assert load_model(tmp_path / "again").positive == 10


def test_the_other_of_two_classes_can_be_the_one_to_find(study, tmp_path):
    summary = refit(study, positive="no", min_recall=0.9, out=tmp_path, record=False)
    assert load_model(tmp_path).positive == "no"
    assert summary["test"]["recall"] > 0.8


def test_a_study_that_explains_nothing_scores_nothing_extra_and_trains_for_a_share(
    tmp_path, monkeypatch
):
    file = written(with_roles(), tmp_path / "table.csv")
    with monkeypatch.context() as patch:
        patch.delattr(evaluators, "probe_model")
        assert tuned(tmp_path / "first", file, explain=False)["ok"]
    again = refit(tmp_path / "first", top="10%", out=tmp_path / "again", record=False)
    assert again["refit"]["trained"]
    assert again["test"] == tuned(tmp_path / "fresh", file, top="10%")["test"]
    written(with_roles(seed=1), file)
    with pytest.raises(InputError, match="has changed"):
        refit(tmp_path / "first", top="10%", out=tmp_path / "changed")


def test_more_files_are_stacked_whatever_their_format_and_spelling(study, tmp_path, skewtune):
    later = make_customers(100, seed=1).assign(note="new").iloc[:, ::-1].rename(columns=str.upper)
    later.assign(CHURN=later.CHURN.str.title()).to_excel(tmp_path / "march.xlsx", index=False)
    before = (study / "ledger.db").read_bytes()
    files = [study.parent / "january.csv", tmp_path / "march.xlsx"]
    done = skewtune("refit", study, *files, "--out", tmp_path / "more", "--json")
    summary, first = json.loads(done.stdout), Study.open(study).summary()
    assert summary["dataset"]["classes"] == {"no": 208, "yes": 52}
    assert summary["dataset"]["features"] == first["dataset"]["features"]
    assert summary["test"]["roc_auc"] > 0.9
    assert "a little too good" in summary["answer"]
    assert "cross-validated" in summary["answer"] and "held out" not in summary["answer"]
    assert evaluate(tmp_path / "more", later)["study"]["kind"] == "cross-validated"
    assert len(pd.read_csv(tmp_path / "more/held-out-predictions.csv").customer_id) == 260
    assert (study / "ledger.db").read_bytes() == before
    assert Study.open(tmp_path / "more").resume(record=False)["test"] == summary["test"]


def test_new_rows_train_the_chosen_configs_and_a_refit_can_be_refitted(tmp_path):
    first = tuned(
        tmp_path / "first", make_customers(), models="scl", set={"max_steps": 45}, trials=6
    )
    later = make_customers(200, seed=1)
    later["spend"] = -later.spend
    new = refit(tmp_path / "first", later, out=tmp_path / "new", record=False)
    taus = {config["tau"] for config in first["ensemble"][0]["configs"]}
    assert set(Study.open(tmp_path / "new").trials().tau) == taus
    assert {config["tau"] for config in new["ensemble"][0]["configs"]} == taus
    assert evaluate(tmp_path / "new", later)["test"]["roc_auc"] > 0.9
    assert refit(tmp_path / "new", top="5%", out=tmp_path / "top", record=False)["ok"]
    with pytest.raises(InputError, match="does not search"):
        Study.open(tmp_path / "new").resume(trials=20)


@pytest.mark.parametrize(
    "options", [{"fold_column": "part"}, {"group": "home"}, {"time": "day", "weight": "worth"}]
)
def test_columns_keep_their_roles_on_more_rows(options, tmp_path):
    first = tuned(tmp_path / "first", with_roles(), options)
    tables = [with_roles(), written(with_roles(seed=1), tmp_path / "later.csv")]
    more = refit(tmp_path / "first", tables, top="20%", out=tmp_path / "more", record=False)
    assert more["ok"] and more["dataset"]["rows"] == 600
    for key in ("features", "folds"):
        assert more["dataset"].get(key) == first["dataset"].get(key)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="spend"), "missing column.*'spend'"),
        (lambda table: table.replace({"yes": "left"}), "'left'.*no, yes"),
        (lambda table: table.assign(churn=None), "no label"),
        (lambda table: table[:0], "no rows"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_by_name(change, message, study, tmp_path):
    file = written(change(make_customers(seed=1)), tmp_path / "march.csv")
    with pytest.raises(InputError, match=f"march.csv.*{message}"):
        refit(study, [make_customers(), file], out=tmp_path / "more")
    assert not (tmp_path / "more").exists()


def test_what_cannot_be_refitted_is_said(study, tmp_path):
    with pytest.raises(InputError, match="name the files"):
        refit(study)
    with pytest.raises(InputError, match="is inside the study"):
        refit(study, top="5%", out=study)
    with pytest.raises(InputError, match="not in a study's folder"):
        refit(shutil.copy(next(study.glob("models/*")), tmp_path), top="5%")
    tuned(tmp_path / "comparison", make_customers(), deliver=False)
    with pytest.raises(InputError, match="has no model"):
        refit(tmp_path / "comparison", top="5%")


@pytest.mark.parametrize("model", ["scl", "dfsvm", "auto"])
def test_a_study_of_format_1_trains_its_configs_again(model, tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "storage/format-1", tmp_path / "study")
    with pytest.raises(InputError, match="holds 3 models; name one"):
        refit(stored, top="20%")
    (file,) = stored.glob(f"models/*-{model}-*")
    summary = refit(file, top="20%", out=tmp_path / "top", workers=0, record=False)
    assert summary["ok"] and summary["refit"]["trained"]
    assert summary["decision"]["goal"] == {"top": 0.2}
    assert refit(file, "haberman", out=tmp_path / "rows", workers=0, record=False)["ok"]
