"""Seeded property tests: a valid file loads exactly, and any other loads or raises `InputError`."""

import csv
import io

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from skewtune.data.columns.inputs import InputColumn
from skewtune.data.columns.schema import Schema
from skewtune.data.readers.reading import read_chunks
from skewtune.data.writing import write_csv
from skewtune.errors import InputError

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
SCHEMA = Schema(
    columns=("=id", "a", "y"),
    inputs=(InputColumn(name="a", kind="numeric"),),
    identifiers=("=id",),
    target="y",
    classes=("p", "q"),
)
CELLS = st.sampled_from(
    [
        *("", " ", "?", "a", "y", "p", "q", "0", "1", "2.5", "1,5", "-3", "1e999", "inf", "9" * 30),
        *("2024-01-31", "31/02/2024", "1 Jan 99 25:61", "Total", "é", "²", "True", "'=", "\0"),
        *('"', "'", "\\", "%", "{", "\r", "\t", "(1)", "5 kg"),
    ]
)
ARFF_LINES = st.sampled_from(
    [
        *("@attribute a real", "@attribute y {p, q}", "@attribute 'b c' string", "@attribute"),
        *("@attribute d date", "@inputs a, z", "@inputs", "@outputs y", "@output", "%", ""),
    ]
)
GRIDS = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width + 1), max_size=12)
)
NUMBERS = st.integers(-9000, 9000).map(lambda hundredths: hundredths / 100)
CATEGORIES = st.sampled_from(
    ["red", "new york", "doe, jane", "x;z", "x|z", "o'neil", 'say "hi"', "c:\\new", "é"]
)
# The fixed rows give two classes, and keep each column from being constant or an identifier.
VALID_ROWS = st.lists(
    st.tuples(st.none() | NUMBERS, CATEGORIES, st.sampled_from("pq")), max_size=12
).map(lambda rows: [(0.5, "red", "p"), (1.5, "blue", "q")] * 3 + rows)


def assert_loads_exactly(content, rows, read, save):
    """Assert that training and prediction both read the values of `rows` from `content`."""
    numbers, categories, labels = map(list, zip(*rows, strict=True))
    loaded = read(content)
    dataset, schema = loaded.dataset, loaded.schema
    assert schema.columns == ("a", "b", "y")
    np.testing.assert_array_equal(dataset.x[:, 0], np.array(numbers, float))
    assert [schema.inputs[1].categories[int(code)] for code in dataset.x[:, 1]] == categories
    assert [dataset.classes[index] for index in dataset.y] == labels
    (chunk,) = read_chunks(save(content), schema)
    np.testing.assert_array_equal(schema.encode(chunk), dataset.x)


@seeded
@given(
    rows=VALID_ROWS,
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_valid_delimited_text_loads_exactly(
    read, save, rows, separator, quoting, newline, encoding
):
    file = io.StringIO(newline="")
    writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=newline)
    writer.writerows([("a", "b", "y"), *rows])
    assert_loads_exactly(file.getvalue().encode(encoding), rows, read, save)


@seeded
@given(rows=VALID_ROWS)
def test_valid_arff_loads_exactly(read, save, rows):
    lines = [
        "@relation r",
        "@attribute a real",
        "@attribute b string",
        "@attribute y {p, q}",
        "@data",
    ]
    for number, category, label in rows:
        escaped = category.replace("\\", "\\\\").replace("'", "\\'")
        lines.append(f"{'?' if number is None else number},'{escaped}',{label}")
    assert_loads_exactly("\n".join(lines), rows, read, save)


def check_loads_or_raises_input_error(content, read, save):
    """Return whether `content` loads, both for training and for prediction."""
    errors = []
    try:
        dataset = read(content).dataset
        assert dataset.x.shape == (len(dataset.y), len(dataset.categorical))
        assert set(dataset.y) == set(range(len(dataset.classes)))
    except InputError as error:
        errors.append(str(error))
    try:
        for chunk in read_chunks(save(content), SCHEMA):
            assert SCHEMA.read(chunk).x.shape == (len(chunk), 1)
    except InputError as error:
        errors.append(str(error))
    assert all("table.csv: " in message and "\n" not in message for message in errors)
    return not errors


VALID_GRID = [["0.5", "p"], ["1.5", "q"], ["2.5", "q"]]
VALID_ARFF_HEADER = ["@attribute a real", "@attribute y {p, q}"]
VALID_BYTES = b"a,y\n0.5,p\n1.5,q\n2.5,q\n"


@seeded
@given(grid=GRIDS, separator=st.sampled_from(",;\t "), header=st.sampled_from(["", "a b c y\n"]))
@example(grid=VALID_GRID, separator=" ", header="a y\n")
def test_any_delimited_text_loads_or_raises_input_error(read, save, grid, separator, header):
    rows = "\n".join(separator.join(row) for row in grid)
    is_loaded = check_loads_or_raises_input_error(header.replace(" ", separator) + rows, read, save)
    assert is_loaded or grid != VALID_GRID


@seeded
@given(header=st.lists(ARFF_LINES, max_size=6), grid=GRIDS)
@example(header=VALID_ARFF_HEADER, grid=VALID_GRID)
def test_any_arff_loads_or_raises_input_error(read, save, header, grid):
    content = "\n".join(["@relation r", *header, "@data", *map(",".join, grid)])
    assert check_loads_or_raises_input_error(content, read, save) or grid != VALID_GRID


@seeded
@given(
    prefix=st.sampled_from([b"", b"\xff\xfe", b"PK\x03\x04", b"PAR1", b"\x1f\x8b", b"BZh"]),
    body=st.binary(max_size=60),
)
@example(prefix=b"", body=VALID_BYTES)
def test_any_bytes_load_or_raise_input_error(read, save, prefix, body):
    content = prefix + body
    assert check_loads_or_raises_input_error(content, read, save) or content != VALID_BYTES


@seeded
@given(texts=st.lists(st.text("=+-@'\",;|\\ \t\r\n01.aé", min_size=1), min_size=1, max_size=6))
def test_written_text_reads_back_unchanged(save, texts):
    file = io.StringIO(newline="")
    write_csv([pd.DataFrame({"=id": texts, "a": -0.1, "y": "p"})], file)
    (chunk,) = read_chunks(save(file.getvalue()), SCHEMA)
    assert chunk["=id"].tolist() == texts
    assert SCHEMA.encode(chunk).tolist() == [[-0.1]] * len(texts)
