"""The Python interfaces take any dataframe by column name, and warn as the command line does."""

import warnings

import numpy as np
import polars as pl
import pytest
from final_models import make_patients

from skewtune import (
    DataWarning,
    IgnoredColumnWarning,
    InputError,
    LeakageWarning,
    SkewTuneClassifier,
    Study,
    UnusualValueWarning,
    load_model,
    refit,
)
from skewtune.cli.main import main

QUICK = {"models": "logistic", "trials": 1, "protocol": "holdout", "baseline": False, "workers": 0}


def test_the_classifier_takes_polars_and_warns_about_the_table():
    table = make_patients(300)
    table.loc[:9, "age"] = -999
    y = table.pop("ill")
    frame = pl.from_pandas(table.assign(refund=(y == "yes") * 100.0))
    with pytest.warns(DataWarning) as caught:
        search = SkewTuneClassifier("logistic", n_trials=1, workers=0).fit(frame, pl.Series(y))
    messages = {one.category: str(one.message) for one in caught}
    assert messages[IgnoredColumnWarning] == "1 column ignored: 'patient id' (identifier)"
    assert "'refund'" in messages[LeakageWarning]
    assert "-999 counts as missing" in messages[DataWarning]
    with warnings.catch_warnings(action="error"):
        expected = search.predict_proba(frame)
    np.testing.assert_array_equal(search.predict_proba(frame[frame.columns[::-1]]), expected)
    with pytest.raises(InputError, match="the model needs 'age'"):
        search.predict(frame.rename({"age": "years"}))
    with pytest.warns(UnusualValueWarning, match="empty, where training had no missing values"):
        assert search.predict(frame.clear(1))[0] in search.classes_


def test_a_study_and_a_refit_take_polars(tmp_path):
    table = make_patients(300)
    frame = pl.from_pandas(table)
    for name, source in (("pandas", table), ("polars", frame)):
        Study(source, **QUICK).run(tmp_path / name, record=False)
    refit(tmp_path / "pandas", table, out=tmp_path / "pandas-refit", record=False)
    refit(
        tmp_path / "polars", frame[frame.columns[::-1]], out=tmp_path / "polars-refit", record=False
    )
    for suffix in ("", "-refit"):
        expected = load_model(tmp_path / f"pandas{suffix}").predict_proba(table)
        found = load_model(tmp_path / f"polars{suffix}").predict_proba(table)
        np.testing.assert_array_equal(found, expected)


def test_missing_and_encoding_reach_predict_evaluate_and_refit(tmp_path, capsys):
    table = make_patients(300).replace({"ward": {"East": "Łódź"}})
    table.loc[:9, "age"] = -1
    table["remark"] = [f"the patient called on day {row}" for row in range(300)]
    files = {name: str(tmp_path / f"{name}.csv") for name in ("cp1250", "cp852", "utf-8")}
    for encoding, file in files.items():
        table.to_csv(file, index=False, encoding=encoding)
    dataset = {"source": files["cp1250"], "target": "ill", "encoding": "cp1250"}
    study = tmp_path / "study"
    Study([dataset | {"missing": {"AGE": -1}}], **QUICK).run(study)
    assert "the patient" not in (study / "held-out-predictions.csv").read_text()

    outputs = []
    for arguments in ([files["utf-8"]], [files["cp1250"]], [files["cp852"], "--encoding", "cp852"]):
        assert main(["predict", str(study), *arguments]) == 0
        assert main(["evaluate", str(study), *arguments, "--json"]) == 0
        outputs.append(capsys.readouterr())
    assert outputs[0] == outputs[1] == outputs[2] and "the patient" not in outputs[0].out

    for name, encoding in (("utf-8", None), ("cp1250", None), ("cp852", "cp852")):
        refit(study, files[name], encoding=encoding, out=tmp_path / name, record=False)
        assert load_model(tmp_path / name).schema.inputs == load_model(study).schema.inputs
