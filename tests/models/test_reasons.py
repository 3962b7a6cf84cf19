"""Per-row explanations: the selected columns, their text, and the number of model calls."""

import io
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from final_models import build_model, make_patients
from scipy.special import expit

from skewtune import InputError, SCLClassifier, load_model
from skewtune.cli.main import main
from skewtune.models.inference.contributions import Explainer
from skewtune.models.inference.decision import Decision

REASONS = ["reason_1", "reason_2", "reason_3"]
FORMAT_1 = Path(__file__).parents[1] / "storage/format-1/models/haberman-scl-tpe-1.skewtune"
RULES = {
    "sum": lambda a, b: a + b > 1.9,
    "and": lambda a, b: (a > 0.5) & (b > 0.5),
    "or": lambda a, b: (a > 1.5) | (b > 1.5),
}


def make_table(rule, n_rows, n_columns=30, seed=0):
    x = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return pd.DataFrame(x).add_prefix("v").assign(y=RULES[rule](x[:, 3], x[:, 17]).astype(int))


def replace_members(model, positive):
    """Return `model` with the function `positive` as its only member, and a log of its calls."""
    calls = []

    def predict_proba(x):
        calls.append(len(x))
        return np.column_stack([1 - positive(x), positive(x)])

    component = replace(
        model.tuned.blends[0], members=[SimpleNamespace(predict_proba=predict_proba)]
    )
    return replace(
        model, tuned=replace(model.tuned, blends=[component], decision=Decision())
    ), calls


@pytest.mark.parametrize("n_columns", [30, 203])
@pytest.mark.parametrize("rule", RULES)
def test_rule_columns_rank_first_within_the_call_budget(rule, n_columns):
    def positive(x):
        return expit(8 * RULES[rule](x[:, 3], x[:, 17]) - 4 + 0.02 * x[:, 18:].sum(1))

    model, calls = replace_members(build_model(make_table(rule, 500, n_columns)), positive)
    rows = make_table(rule, 1500, n_columns, seed=1).query("y == 1")
    actual = model.explain(rows)
    column_names = actual[REASONS[:2]].map(lambda reason: reason.split()[0])
    assert column_names.isin(["v3", "v17"]).all(axis=1).mean() > 0.95
    assert actual["reason_1"].str.endswith(": raises").all()
    assert sum(calls) / len(rows) < (140 if n_columns == 30 else 220)


def test_network_reasons_name_the_informative_columns():
    model = build_model(make_table("and", 1500), SCLClassifier(epochs=30, random_state=0))
    actual = model.explain(make_table("and", 1000, seed=1).query("y == 1")).query("prediction == 1")
    column_names = actual[REASONS[:2]].map(lambda reason: reason.split()[0])
    assert column_names.isin(["v3", "v17"]).all(axis=1).mean() > 0.9


def test_bagged_model_uses_every_fold_within_the_call_budget():
    table = make_table("sum", 500)
    model = build_model(table)
    folds = [replace_members(model, lambda x, k=k: expit(k * x[:, 3])) for k in range(1, 6)]
    component = replace(
        model.tuned.blends[0], members=[f.tuned.blends[0].members[0] for f, _ in folds]
    )
    averaged = replace(folds[0][0], tuned=replace(folds[0][0].tuned, blends=[component]))
    assert averaged.explain(table)["reason_1"].str.startswith("v3 ").all()
    calls = [sum(fold_calls) / len(table) for _, fold_calls in folds]
    assert sum(calls) < 140 and min(calls) > 5


def test_additive_contributions_equal_deviations_from_the_mean():
    table = make_table("sum", 4000, n_columns=18)
    model, _ = replace_members(build_model(table), lambda x: expit(2 * x[:, 3] - x[:, 17]))
    x = np.zeros((1, 18))
    x[0, [3, 17]] = 1, 1.5
    columns, sizes = Explainer(model.tuned, model.schema, model.profile).compute_top_contributions(
        x, np.array([1])
    )
    assert columns[0, :2].tolist() == [3, 17]
    np.testing.assert_allclose(sizes[0], [2, -1.5, 0, 0], atol=0.15)


def test_reasons_use_raw_values_and_escape_formulas(tmp_path, capsys):
    names = {"ward": "=ward"}
    model = build_model(make_patients(1500).rename(columns=names))
    model.save(tmp_path / "model.skewtune")
    rows = make_patients(4, seed=1).rename(columns=names).astype(object)
    rows.loc[0, ["age", "weight", "=ward"]] = 89, None, "East"
    rows.loc[1, ["age", "weight", "=ward"]] = 20, 70, " EAST"
    rows.loc[2], rows.loc[3, "age"] = None, "7O"
    rows.to_csv(tmp_path / "new.csv", index=False)
    files = [str(tmp_path / name) for name in ("model.skewtune", "new.csv")]
    assert main(["predict", *files, "--explain"]) == 1
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(printed.columns[-4:]) == [*REASONS, "problem"]
    expected = ["age 89: raises", "weight missing: raises", "'=ward East: raises"]
    assert printed.loc[0, REASONS].tolist() == expected
    assert printed.loc[1, REASONS[:2]].tolist() == ["age 20: lowers", "'=ward EAST: raises"]
    assert printed.loc[2:, REASONS].isna().all(axis=None)
    assert model.explain(rows[:1], of="no")["reason_1"][0] == "age 89: lowers no"
    with pytest.raises(InputError, match="unknown class 'maybe'"):
        model.explain(rows[:1], of="maybe")


def test_a_date_is_one_reason_for_the_predicted_class_in_any_batch():
    table = make_patients(900)
    table["ill"] = np.select([table["seen"] > "2024-11", table["age"] > 80], ["late", "old"], "no")
    model, rows = build_model(table), make_patients(30, seed=1)
    rows.loc[:1, "seen"] = pd.to_datetime(["2024-12-30", "2024-06-01"])
    rows.loc[:1, "age"] = [40, 89]
    actual = model.explain(rows)
    assert actual["reason_1"][:2].tolist() == ["seen 2024-12-30: raises late", "age 89: raises old"]
    assert actual[REASONS].map(lambda text: text.startswith("seen")).sum(axis=1).max() == 1
    pd.testing.assert_frame_equal(model.explain(rows[7:9]), actual[7:9])


def test_model_without_profile_uses_medians_and_warns(capsys):
    model = load_model(FORMAT_1)
    rows = np.tile(model.tuned.encoder.medians, (2, 1))
    rows[1, 2] = 25
    actual = model.explain(rows)
    assert actual["reason_1"][1] == f"{model.schema.inputs[2].name} 25: raises"
    assert actual[REASONS].notna().sum(axis=None) == 1
    assert main(["predict", str(FORMAT_1), "haberman", "--explain"]) == 0
    assert "no summary of its training columns" in capsys.readouterr().err
