"""Censored values, infinities, sentinels, codes, times and encodings, in training and new rows."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skewtune.cli.main import main
from skewtune.data.columns.input_warnings import InputWarnings
from skewtune.data.frames import convert_dataframe
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions, TableLayout
from skewtune.data.readers.reading import read_chunks
from skewtune.data.stacking import load_stacked
from skewtune.errors import InputError

NAN = np.nan
AGES = [20 + 7 * row % 60 for row in range(40)]
LEVELS = [f"{1 + 2.37 * row:.2f}" for row in range(40)]


def build_table(values):
    rows = np.arange(len(values))
    return pd.DataFrame({"a": values, "b": rows % 7 + 0.5, "y": np.where(rows % 3, "no", "yes")})


@pytest.fixture
def read_column(read):
    """Return a function that loads a CSV file whose first column, `a`, has the given values."""
    return lambda values, **options: read(build_table(values), **options)


def encode_values(loaded, values):
    """Return the features of column `a` for new rows."""
    return loaded.schema.encode(build_table(values))[:, :-1].squeeze(axis=None)


def describe_unusual_values(loaded, values):
    input_warnings = InputWarnings(loaded.schema.inputs)
    loaded.schema.read(build_table(values), input_warnings)
    return input_warnings.format_lines()


@pytest.mark.parametrize("repeat_count", [1, 30])
@pytest.mark.parametrize("separator", [",", ";"])
def test_censored_values_are_low_and_high_numbers(repeat_count, separator, read):
    values = ["<0.6", "> 120", "≤0.6", ">=120"] * repeat_count + LEVELS
    content = build_table(values).to_csv(index=False, sep=separator)
    loaded = read(content.replace(".", ",") if separator == ";" else content)
    expected = [0.5994, 120.12, 0.6, 120]
    np.testing.assert_allclose(loaded.dataset.x[:4, 0], expected)
    np.testing.assert_allclose(encode_values(loaded, ["<0,6", ">120", "<= 0.6", "≥120"]), expected)


@pytest.mark.parametrize("levels", [["1", "2", "3", ">3"], ["<18", "18-65", ">65"]])
def test_a_few_levels_with_a_bound_stay_categories(levels, read_column):
    assert read_column(levels * 9).description["categorical"] == ["a"]


def test_infinities_lie_beyond_the_finite_values(read_column):
    loaded = read_column([np.inf, -np.inf, NAN, 0, 10, 2.5])
    np.testing.assert_array_equal(loaded.dataset.x[:3, 0], [11, -1, NAN])
    np.testing.assert_array_equal(encode_values(loaded, ["Infinity", "-∞", ""]), [11, -1, NAN])
    assert describe_unusual_values(loaded, [np.inf]) == []
    assert describe_unusual_values(read_column([0, 10, 2.5]), [np.inf]) == [
        "column 'a': 1 row(s) infinite, where training had no such value"
    ]


@pytest.mark.parametrize(
    ("others", "sentinels"),
    [
        (AGES, [-999]),
        (AGES, [9999, -99]),
        (AGES, [999.9] * 3),
        ([1, 2, 3, 4, 5] * 8, [99] * 3),
        ([1000 * age for age in AGES], [-9999]),
        ([age - 50.5 for age in AGES], [-999]),
        ([300.5 * (row - 20) for row in range(40)], [-999] * 12),
    ],
)
def test_a_sentinel_is_read_as_missing(others, sentinels, read_column):
    loaded = read_column([*sentinels, *others])
    assert loaded.dataset.digest == read_column([NAN] * len(sentinels) + others).dataset.digest
    assert "counts as missing" in loaded.description["notes"][0]
    assert np.isnan(encode_values(loaded, sentinels)).all()


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 99, 99, 99],
        [19, 29, 49, 999] * 9,
        [*range(0, 990, 30), 999, 999, 999],
        [*range(0, 41_000, 1000), *[99_999] * 5],
        [*range(-5000, 5000, 300), -999],
        [1, 2, 3] * 9 + [99],
        [0, 999] * 9,
    ],
)
def test_nines_that_can_be_measurements_stay_numbers(values, read_column):
    loaded = read_column(values)
    assert loaded.dataset.x[:, 0].tolist() == encode_values(loaded, values).tolist() == values


def test_a_sentinel_unseen_in_training_is_missing_in_new_rows(read_column):
    encoded = encode_values(read_column(AGES), [-999, 9999, 99, 998, -5])
    np.testing.assert_array_equal(encoded, [NAN, NAN, 99, 998, -5])


@pytest.mark.parametrize(
    ("values", "declared", "new_spelling"),
    [
        ([-1, *AGES], -1, "-1,0"),
        (["Not asked", *["red", "blue"] * 9], "not asked", "NOT ASKED"),
        (["1900-01-01", "2024-01-31", "2024-03-02"], "1900-01-01", pd.Timestamp("1900-01-01")),
    ],
)
def test_declared_values_are_missing(values, declared, new_spelling, read_column):
    loaded = read_column(values, missing={"A": declared})
    assert loaded.dataset.digest == read_column([None, *values[1:]]).dataset.digest
    assert np.isnan(encode_values(loaded, [new_spelling])).all()


def test_an_empty_declaration_keeps_sentinels_as_numbers(read_column):
    loaded = read_column([-999, *AGES], missing={"a": []})
    assert loaded.dataset.x[0, 0] == -999 and encode_values(loaded, [9999]) == 9999


def test_the_command_line_takes_missing_values_and_an_encoding(save, capsys):
    table = build_table(AGES).replace({"y": {"yes": "żółć"}})
    table.loc[:2, "y"] = ["-1", "x", "x"]
    command = ["data", save(table.to_csv(index=False).encode("cp1250")), "--json"]
    assert main([*command, "--encoding", "cp1250", "--missing", "y=-1", "--missing", "y=x"]) == 0
    description = json.loads(capsys.readouterr().out)["dataset"]
    assert (list(description["classes"]), description["unlabelled_rows"]) == (["no", "żółć"], 3)
    for options, message in [
        (["--missing", "-1"], "--missing takes COLUMN=VALUE"),
        (["--missing", "c=-1"], "--missing: unknown column 'c'"),
        (["--encoding", "base64"], "unknown text encoding 'base64'"),
        (["--encoding", "utf-8"], "the file is not valid utf-8 text"),
    ]:
        assert main([*command, *options]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("codes", "options"),
    [
        (["410.1", "410.10", "042.5", "42.5", "V10.3"], {}),
        (["410.1", "410.10", "042.5", "428"], {}),
        (["410.1", "410.10", "428"], {"categorical": ["a"]}),
        ([str(4 * 10**18 + offset) for offset in range(30)], {}),
        ([str(-4 * 10**18 + offset) for offset in range(30)], {}),
        (["NA", "ZA", "BW", "DE"], {}),
        (["NA", "EMEA"], {}),
    ],
)
def test_each_code_is_a_category(codes, options, read_column, save):
    values = [*codes * 4, None]
    loaded = read_column(values, **options)
    assert loaded.schema.inputs[0].categories == tuple(sorted(code.lower() for code in codes))
    (chunk,) = read_chunks(save(build_table(values)), loaded.schema)
    np.testing.assert_array_equal(loaded.schema.encode(chunk), loaded.dataset.x)


@pytest.mark.parametrize(
    ("values", "categories"),
    [
        (["1", "1.0", "2", "x"], ("1", "2", "x")),
        (["NY", "TX", "CA", "OH", "NA"], ("ca", "ny", "oh", "tx")),
        (["si", "no", "NA"], ("no", "si")),
        (["1.5", "1.50", "2.25"], ()),
        (["007.50", "012.25", "130.00"], ()),
        ([str(1_700_000_000 * 10**9 + day * 86_400 * 10**9) for day in range(4)], ()),
    ],
)
def test_values_that_are_not_codes(values, categories, read_column):
    assert read_column(values * 9).schema.inputs[0].categories == categories


@pytest.mark.parametrize("spelling", ["{:,}", "{}.0"])
def test_long_codes_match_in_any_spelling(spelling, read_column):
    codes = [4 * 10**18 + row % 5 for row in range(40)]
    plain, respelled = read_column(codes), list(map(spelling.format, codes))
    assert read_column(respelled).dataset.digest == plain.dataset.digest
    np.testing.assert_array_equal(encode_values(plain, respelled), plain.dataset.x[:, 0])


def test_only_numeric_columns_show_the_decimal_mark(read):
    content = "total;rate;code;other;y\n" + "1.250;0,5;25.1;4.5;p\n980;2;E88;V1;q\n" * 4
    assert read(content).dataset.x[:2, :2].tolist() == [[1250, 0.5], [980, 2]]
    with pytest.raises(InputError, match=r"'total': '1\.250' could have a decimal or a thousands"):
        read(content.replace("V1", "7.25"))


def test_long_codes_survive_a_null_in_a_polars_frame():
    codes = [4 * 10**18 + row % 5 for row in range(39)]
    frame = convert_dataframe(pl.DataFrame({"a": [*codes, None], "y": [0, 1] * 20}))
    assert (
        len(load_from_frame(frame, None, DataOptions(source="t")).schema.inputs[0].categories) == 5
    )


def test_namibia_can_be_a_class(read, save):
    table = build_table(AGES).assign(y=["NA", "ZA", "BW", "DE"] * 10)
    dataset = read(table, test=save(table, "test.csv")).dataset
    assert dataset.classes == ("BW", "DE", "NA", "ZA") and dataset.y.tolist() == [2, 3, 0, 1] * 20


@pytest.mark.parametrize("training_zone", ["", "+05:30"])
@pytest.mark.parametrize(
    "time",
    [
        *("2025-03-02T22:30:00-08:00", "2025-03-02 22:30 +0900", "2 Mar 2025 10:30 PM PST"),
        *("2025-03-02 22:30", pd.Timestamp("2025-03-02 22:30", tz="Asia/Tokyo")),
    ],
)
def test_a_time_keeps_its_local_hour(training_zone, time, read_column):
    loaded = read_column([f"2025-03-0{day}T1{day}:00{training_zone}" for day in range(1, 9)])
    assert loaded.dataset.x[0, 3] == 11
    assert encode_values(loaded, [time])[1:].tolist() == [3, 6, 22.5]


def test_hours_that_were_learned_in_utc_stay_in_utc(read_column):
    times = [f"2025-03-0{day}T1{day}:00" for day in range(1, 9)]
    in_utc = read_column([f"{time}Z" for time in times])
    assert encode_values(in_utc, ["2025-03-02T22:30-08:00"])[3] == 6.5
    local = read_column([f"{time}-08:00" for time in times])
    assert describe_unusual_values(local, ["2025-03-02T22:30Z"]) == [
        "column 'a': 1 row(s) in UTC, where training had local times"
    ]


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_monthly_dates_of_several_years_show_their_order(date_format, read_column):
    months = pd.date_range("2022-09-01", periods=8, freq="MS")
    expected = read_column(months).dataset.digest
    assert read_column(months.strftime(date_format)).dataset.digest == expected


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["01/02/2024", "01/03/2024", "01/04/2024"], "could start with the day or the month"),
        (["25/02/2024", "02/26/2024", "03/04/2024"], "'25/02/2024' starts with the day, but"),
    ],
)
def test_dates_of_ambiguous_order_are_rejected(dates, cause, read_column):
    with pytest.raises(InputError, match=f"column 'a': .*{cause}"):
        read_column(dates * 5)
    assert read_column(dates * 5, ignore=["a"]).description["numeric"] == ["b"]
    assert read_column(dates * 5, categorical=["a"]).description["categorical"] == ["a"]


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1252", ["Malmö", "Tromsø"]),
        ("cp1251", ["Самара", "Пермь"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp1254", ["Eskişehir", "Muğla"]),
        ("cp932", ["東京", "さいたま"]),
        ("gb18030", ["北京", "广州"]),
        ("cp949", ["서울", "부산"]),
    ],
)
def test_common_encodings_are_detected(encoding, cities, read, save):
    table = build_table(cities * 20)
    loaded, from_unicode = read(table.to_csv(index=False).encode(encoding)), read(table)
    assert loaded.schema.inputs == from_unicode.schema.inputs
    assert f"read as {encoding}" in loaded.description["notes"][0]
    for schema in (loaded.schema, from_unicode.schema):
        (chunk,) = read_chunks(save(table.to_csv(index=False).encode(encoding)), schema)
        assert chunk["a"][0] == cities[0]


def test_a_model_expects_its_training_encoding_of_a_short_file(read, save):
    table = build_table(["Łódź", "Gdańsk"] * 20)
    schema = read(table.to_csv(index=False).encode("cp1250"), encoding="windows-1250").schema
    for encoding, option in [("cp1250", None), ("utf-8", None), ("iso-8859-2", "latin2")]:
        source = save(table[:1].to_csv(index=False).encode(encoding))
        assert next(read_chunks(source, schema, encoding=option))["a"][0] == "Łódź"


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("荷物が予定より{}日遅れて届きました", "free text"),
        ("Smith-{}, Mrs. Anna Maria", "identifier"),
        ("user{}@example.org", "identifier"),
    ],
)
def test_identifiers_and_text_without_spaces_are_ignored(template, reason, read_column):
    values = [template.format(row) for row in range(40)]
    loaded = read_column(values)
    assert loaded.description["ignored"] == {"a": reason}
    expected_identifiers = [] if reason == "free text" else ["a"]
    assert list(loaded.identities) == expected_identifiers
    assert list(loaded.schema.read(build_table(values)).identifiers) == expected_identifiers


@pytest.mark.parametrize("duplicate_count", [1, 200])
def test_a_row_counter_with_duplicate_rows_is_an_identifier(duplicate_count, read):
    table = build_table(range(1, 301))
    loaded = read(pd.concat([table, table[:duplicate_count]]))
    assert loaded.schema.identifiers == ("a",) and loaded.schema.feature_names == ["b"]


def test_random_integers_that_fill_their_range_are_a_feature(read_column):
    values = np.sort(np.random.default_rng(0).integers(300, size=900))
    assert "a" in read_column(values).description["numeric"]


def test_an_option_cannot_name_a_duplicated_column(read):
    content = "a,a,y\n1,2,p\n3,5,q\n4,7,q\n"
    assert read(content).description["numeric"] == ["a", "a (2)"]
    with pytest.raises(InputError, match="columns 1 and 2 are both named 'a'"):
        read(content, ignore=["a"])


def test_reordered_integer_labels_are_names():
    frame = pd.DataFrame({0: [1.5, 2.5, 4], 1: [7.5, 9, 8]})
    loaded = load_from_frame(frame, [0, 1, 0], DataOptions(source="t"))
    np.testing.assert_array_equal(loaded.schema.encode(frame[[1, 0]]), loaded.dataset.x)


@pytest.mark.parametrize(
    ("kind", "first", "second", "layout_fields", "expected"),
    [
        ("date", ["1970-01-02", "1970-01-03"], [25_572, 25_573], {}, [1, 2, 3, 4]),
        ("date", ["02/01/1970"] * 2, ["03/01/1970"] * 2, {"day_first": {"a": True}}, [1, 1, 2, 2]),
        ("numeric", [8.125, 1.125], ["2,5", "1.000,5"], {}, [8.125, 1.125, 2.5, 1000.5]),
        ("numeric", [1, 2], [3, 99], {"sentinels": {"a": (99,)}}, [1, 2, 3, NAN]),
        ("categorical", ["07", "x"], ["7", "x"], {}, [0, 1, 0, 1]),
        ("categorical", ["4.1", "4.10"], ["4.10", "4.1"], {}, [0, 1, 1, 0]),
    ],
)
def test_stacked_files_are_parsed_consistently(kind, first, second, layout_fields, expected, save):
    layout = TableLayout(
        columns=("a", "b", "y"),
        inputs={"a": kind, "b": "numeric"},
        ignored={},
        identifiers=(),
        labels={"no": "no", "yes": "yes"},
        **layout_fields,
    )
    files = [
        save(build_table(first), "first.csv"),
        save(build_table(second).assign(b=9), "second.csv"),
    ]
    loaded = load_stacked(files, DataOptions(source="t", target="y", header=True), layout)
    np.testing.assert_array_equal(loaded.dataset.x[:, 0], expected)
