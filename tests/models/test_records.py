"""Records, and the served model's separate answer for each row."""

import datetime
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from final_models import build_model, make_patients

from skewtune import InputError, UnusualValueWarning
from skewtune.data.columns.dates import compute_part
from skewtune.data.columns.input_warnings import find_unusual_cells
from skewtune.data.columns.inputs import InputColumn
from skewtune.data.columns.usual_cells import read_usual_cells
from skewtune.data.records import MAX_SHORT_ROWS, convert_records

COLUMNS = [
    InputColumn(name="a", kind="numeric"),
    InputColumn(name="a", kind="numeric", span=(0, 90), sentinel_limits=(0, 540), gap_share=0),
    InputColumn(name="a", kind="numeric", span=(-2000, 9000), decimal_mark=",", sentinels=(-999,)),
    InputColumn(name="a", kind="numeric", units=("mg",), gaps=("refused",), missing_values=("7",)),
    InputColumn(
        name="a", kind="numeric", span=(0, 9), infinity_values=(-1, 10), reads_censored=True
    ),
    InputColumn(name="a", kind="categorical", categories=("7", "east", "true"), gap_share=0),
    InputColumn(name="a", kind="categorical", categories=("8.000", "na"), verbatim_categories=True),
    InputColumn(name="a", kind="date", parts=("days",), local_time=True, expects_offset=True),
    InputColumn(name="a", kind="date", parts=("days",), span=(1.7e9, 1.8e9), day_first=True),
]
CELLS = [
    *(None, pd.NA, pd.NaT, np.nan, np.float32("nan"), np.inf, True, np.True_, [1], 10**400),
    *(7, 7.0, -0.0, -999, 999, 45323, np.int8(7), np.float32(0.1), datetime.timedelta(seconds=7)),
    *("", "NA", "refused", "7", "07", "7O", "8.000", "8,5", "5 mg", "5 g", "<0.6", "inf", " East"),
    *("2024-02-29", "2023-02-29", "2024-02-01 10:00", "2024-02-01T10:00:00.25", "01/02/2024"),
    *("2024-02-01T22:00-08:00", "2024-02-01T22:00Z", "2024-02-01T24:00", "1900-01-01"),
    *(datetime.date(2024, 2, 1), pd.Timestamp("2024-02-01 10:00"), pd.Timestamp(0, tz="UTC")),
]


@pytest.fixture(scope="module")
def model():
    return build_model(make_patients(300))


@pytest.mark.parametrize("column", COLUMNS, ids=range(len(COLUMNS)))
def test_usual_cell_has_the_value_of_the_general_reader_and_no_warning(column):
    usual = [(cell, values) for cell in CELLS if (values := read_usual_cells(column, [cell]))]
    assert len(usual) >= 5
    for cell, values in usual:
        parsed = column.read(convert_records({"a": cell}).build_series(0))
        np.testing.assert_array_equal(values, parsed.values, err_msg=repr(cell))
        assert not parsed.problems, cell
        assert not any(find_unusual_cells(column, parsed, np.array([False])).values()), cell


def test_each_form_of_records_gives_the_predictions_of_a_long_table(model):
    table = make_patients(MAX_SHORT_ROWS + 1, seed=1)
    expected, records = model.predict_table(table), table.to_dict("records")
    respelled = [{name.upper(): str(cell) for name, cell in record.items()} for record in records]
    forms = [records, records[:3], records[0], respelled[:3], table.to_dict("list"), table[:3]]
    for rows in [*forms, table.iloc[2]]:
        actual = model.predict_table(rows)
        pd.testing.assert_frame_equal(actual, expected.loc[actual.index], check_dtype=False)
        np.testing.assert_allclose(model.predict_proba(rows)[:, 1], actual.probability_yes)
    pd.testing.assert_frame_equal(model.explain(records[:2]), model.explain(table[:2]))


def test_records_get_the_warnings_and_errors_of_a_table(model):
    record = make_patients(1, seed=1).to_dict("records")[0]
    with pytest.warns(UnusualValueWarning, match="'ward': 1 row.* not seen in training"):
        model.predict(record | {"ward": "South"})
    with warnings.catch_warnings(action="error"):
        model.predict([record, {name: record[name] for name in record.keys() - {"weight"}}])
    for rows, message in [
        ([record, record | {"age": "7O"}], "row 1, column 'age': '7O' is not a number"),
        ({"age": 70}, "missing column: the model needs 'weight'"),
        ({}, "missing column|has 0 columns"),
        ([record, 5], "record 1 must be a dict"),
        (record | {"age": [1, 2]}, "has 1 value.*'age' has 2"),
        ([record | {"age": None}] * 30, "empty column: the model needs 'age'"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(rows)


def create_client(model, directory):
    """Return a function that passes a body to the handler of MLflow's server."""
    import mlflow.pyfunc
    from mlflow.pyfunc.scoring_server import invocations

    from skewtune.platform.tracking.model import save_mlflow_model

    model.save(directory / "model.skewtune")
    save_mlflow_model(directory / "model.skewtune", directory / "logged", {})
    logged = mlflow.pyfunc.load_model(str(directory / "logged"))

    def post(body):
        content_type = "text/csv" if isinstance(body, str) else "application/json"
        text = body if isinstance(body, str) else json.dumps(body)
        reply = invocations(text, content_type, logged, logged.metadata.get_input_schema())
        return json.loads(reply.response, parse_constant=pytest.fail)["predictions"]

    return post


def test_served_model_answers_each_row_and_gives_reasons_on_request(model, tmp_path):
    post, table = create_client(model, tmp_path), make_patients(40, seed=1)
    table = table.astype({"seen": str})
    records = json.loads(table.to_json(orient="records"))
    records[1] |= {"age": "7O"}
    records[2] |= {"ward": "South", "patient id": None}
    for key in ("dataframe_records", "inputs"):
        good, unreadable, unusual = post({key: records[:3], "params": {"explain": True}})
        expected = model.explain(table[:1]).iloc[0]
        assert good == pytest.approx({**expected, "warning": None, "problem": None})
        assert unreadable["problem"] == "column 'age': '7O' is not a number"
        assert unreadable["prediction"] is unreadable["probability_yes"] is None
        assert "not seen in training" in unusual["warning"] and unusual["prediction"]
    answers = post({"dataframe_records": [record | {"stay": None} for record in records]})
    assert "reason_1" not in answers[0]
    assert answers[0]["warning"] == "column 'stay': empty, where training had no missing values"


def test_thousands_point_in_a_csv_request_is_never_silently_a_decimal_mark(tmp_path):
    steps = np.random.default_rng(0).permutation(90)
    columns = {
        "price": [f"{5 + 100 * step},50" for step in steps],
        "income": 2000 + 100 * (steps * 7 % 90),
        "late": steps % 3 == 0,
    }
    post = create_client(build_model(pd.DataFrame(columns)), tmp_path)
    in_range, out_of_range, plain = post("price,income\n8.000,3000\n2500,8.000\n2500,3000\n")
    assert "'price': 8 may have been written with a thousands point" in in_range["warning"]
    assert "and mean 8000" in out_of_range["problem"] and out_of_range["prediction"] is None
    assert plain["warning"] is plain["problem"] is None


def test_month_is_the_calendars_in_every_century():
    days = np.arange("1600-01-01", "2401-01-01", dtype="datetime64[D]")
    expected = days.astype("datetime64[M]").astype(int) % 12 + 1
    np.testing.assert_array_equal(compute_part("month", days.astype(int) * 86_400.0), expected)
