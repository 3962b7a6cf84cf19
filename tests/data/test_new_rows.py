"""New rows for a trained model: the schema, streaming, and writing predictions."""

import io

import numpy as np
import pandas as pd
import pytest

from skewtune.data.columns.schema import Schema
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.data.readers import table
from skewtune.data.readers.reading import read_chunks
from skewtune.data.writing import write_csv
from skewtune.errors import InputError


@pytest.fixture
def trained(customers, read):
    return read(customers)


def encode_file(source, schema):
    return np.concatenate([schema.encode(chunk) for chunk in read_chunks(source, schema)])


def test_a_schema_round_trips_through_json(trained):
    assert Schema.model_validate_json(trained.schema.model_dump_json()) == trained.schema


def test_columns_are_matched_by_name(trained):
    new = {"Visits": ["3", None], "x": 1, " AMOUNT": [2.5, np.nan], "city": ["PARIS", "Oslo"]}
    x = trained.schema.encode(pd.DataFrame(new | {"joined": "1970-01-01"}))
    np.testing.assert_array_equal(x, [[0, 1, 3, 1, 2.5, 3], [0, 1, 3, -1, np.nan, np.nan]])


def test_names_that_differ_only_in_case_are_distinct(read):
    schema = read("t,T,y\n1,2,a\n3,4,b\n").schema
    assert schema.encode(pd.DataFrame({"T": [6], "t": [5]})).tolist() == [[5, 6]]


def test_the_error_names_a_missing_or_invalid_column(trained, customers, save):
    with pytest.raises(InputError, match="the model needs 'city', 'visits'"):
        encode_file(save(customers.drop(columns=["city", "visits"])), trained.schema)
    with pytest.raises(InputError, match="row 0, column 'amount': 'high' is not a number"):
        trained.schema.encode(customers.assign(amount="high"))
    with pytest.raises(InputError, match="2 columns and no names"):
        trained.schema.encode(np.ones((3, 2)))


def test_ambiguous_dates_use_the_training_order(read):
    schema = read("on,y\n31/01/1970,a\n01/01/1970,b\n").schema
    assert schema.encode(pd.DataFrame({"on": ["02/01/1970"]}))[0, 0] == 1


@pytest.mark.parametrize("row_count", [1, 40])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("dropped", [[], ["churn"], ["churn", "customer id"]])
def test_files_with_or_without_header_and_target(
    row_count, header, dropped, trained, customers, save
):
    content = customers.drop(columns=dropped).head(row_count).to_csv(index=False, header=header)
    x = encode_file(save(content), trained.schema)
    np.testing.assert_array_equal(x, trained.dataset.x[:row_count])


@pytest.mark.parametrize("header", [True, False])
def test_chunks_keep_order_and_identifiers(header, trained, customers, save, monkeypatch):
    monkeypatch.setattr(table, "_CHUNK_CELLS", 60)
    customers["customer id"] = ["1.10", "NA", "1e3", *customers["customer id"][3:]]
    source = save(customers.rename(columns=str.upper).to_csv(index=False, header=header))
    chunks = list(read_chunks(source, trained.schema))
    assert len(chunks) == 4
    assert pd.concat(chunks)["customer id"].tolist() == customers["customer id"].tolist()


def test_a_column_may_change_after_the_first_chunk(customers, read, monkeypatch):
    frame = pd.concat([customers] * 3).astype({"amount": object})
    frame.iloc[-1, 3] = "1,234.5"
    whole = read(frame).dataset
    monkeypatch.setattr(table, "_CHUNK_CELLS", 300)
    assert read(frame).dataset.digest == whole.digest
    assert whole.x[-1, -2] == 1234.5


def test_a_catalogue_name_can_be_predicted():
    loaded = load_dataset(DataOptions(source="glass"))
    np.testing.assert_array_equal(encode_file("glass", loaded.schema), loaded.dataset.x)


def test_text_cannot_become_a_formula_and_numbers_stay_numbers():
    frame = pd.DataFrame({"=id": ["@a", " +b", "-1", "x;=y", None], "p": [-0.5, 1e-9, 2, 3, None]})
    file = io.StringIO()
    write_csv([frame[:2], frame[2:]], file)
    assert file.getvalue() == "'=id,p\n'@a,-0.5\n' +b,1e-09\n-1,2.0\n\"x;=y\",3.0\n,\n"


POINTS, COMMAS, INTEGERS = ["0.5", "9000.25"], ["900", "9.000,25"], ["900", "9000"]
ISO, DAY_FIRST = ["1970-01-01", "1970-03-01"], ["01/01/1970", "31/03/1970"]


def infer_single_column_schema(cells, read):
    table = pd.DataFrame({"a": cells * 6, "y": ["p", "q"] * 3 * len(cells)})
    return read(table, header=True).schema


@pytest.mark.parametrize(
    ("training", "cell", "value"),
    [
        (COMMAS, "8.000", 8000),
        (COMMAS, "8,125", 8.125),
        (COMMAS, "8.5", 8.5),
        (COMMAS, 8.125, 8.125),
        (POINTS, "8.000", 8),
        (POINTS, "8,000", 8000),
        (POINTS, "8,5", 8.5),
        (["0.5", "9.5"], "8,125", 8.125),
        (INTEGERS, "8.000", 8000),
        (["1", "9"], "8.000", 8),
        (["0", "1"], "TRUE", 1),
        (["False", "True"], "1", 1),
        (["False", "True"], 0.0, 0),
        (["4 mg", "9 mg"], "5", 5),
        ([*map(str, range(20)), "refused"], "Refused", np.nan),
        (DAY_FIRST, "02/01/1970", 1),
        (ISO, "31/01/1970", 30),
        (ISO, "25570", 1),
        (ISO, 25570.5, 1.5),
    ],
)
def test_a_cell_is_parsed_with_the_training_format(training, cell, value, read):
    x = infer_single_column_schema(training, read).encode(pd.DataFrame({"a": [cell]}))
    np.testing.assert_equal(x[0, 0], value)


@pytest.mark.parametrize(
    ("training", "cell", "reason"),
    [
        (INTEGERS, "7O", "is not a number"),
        (["4 mg", "9 mg"], "5 g", "is not in mg"),
        (["$4", "$9"], "€5", r"is not in \$"),
        (ISO, "02/01/1970", "could start with the day or the month"),
        (DAY_FIRST, "01/31/1970", "does not start with the day"),
        (ISO, "1970", "is not a date"),
    ],
)
def test_the_error_names_an_unparsed_cell(training, cell, reason, read):
    new = pd.DataFrame({"a": [training[0], cell]}, index=[7, 8])
    with pytest.raises(InputError, match=f"row 8, column 'a': '{cell}' {reason}"):
        infer_single_column_schema(training, read).encode(new)


def test_numeric_workbook_cells_ignore_the_decimal_mark(read, tmp_path):
    schema = infer_single_column_schema(COMMAS, read)
    pd.DataFrame({"a": [8.125, "8.125"]}).to_excel(tmp_path / "new.xlsx", index=False)
    assert encode_file(str(tmp_path / "new.xlsx"), schema).tolist() == [[8.125], [8125]]


def test_blank_rows_keep_their_index_across_chunks(read, save, monkeypatch):
    schema = read("a,b,y\n1,2,p\n3,4,q\n").schema
    monkeypatch.setattr(table, "_CHUNK_CELLS", 2)
    source = save("a,b\n\n1,2\n,\n\n \n,\n\n3,4\n,\n\n\n\n")
    blank = np.concatenate([schema.read(chunk).blank for chunk in read_chunks(source, schema)])
    assert np.flatnonzero(~blank).tolist() == [1, 7]
    assert len(blank) == 8
