import json

import numpy as np
import pandas as pd
import pytest

from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.errors import InputError

IN_MEMORY = DataOptions(source="frame")
SHUFFLED = np.random.default_rng(0).permutation(40)


def test_description_has_the_expected_fields(customers, read):
    customers.insert(1, "plan", "basic")
    customers.insert(1, "fax", None)
    customers.loc[[1, 2], "churn"] = [None, "?"]
    assert json.loads(json.dumps(read(customers).description)) == {
        "name": "table",
        "rows": 38,
        "target": "churn",
        "classes": {"no": 28, "yes": 10},
        "positive": "yes",
        "label_values": ["no", "yes"],
        "n_test": 0,
        "weight": None,
        "total_weight": None,
        "folds": None,
        "split": {"group": None, "time": None},
        "numeric": ["amount", "visits"],
        "categorical": ["city"],
        "dates": ["joined"],
        "text": [],
        "ignored": {"customer id": "identifier", "fax": "empty", "plan": "constant"},
        "unlabelled_rows": 2,
        "notes": [],
    }


def test_columns_are_converted_to_the_expected_features(read):
    loaded = read("at,hue,size,y\n1970-01-02 06:00,Red,1,b\n2000-03-01,blue,,a\n,?,-0.0,b\n")
    nan = np.nan
    expected = [[1.25, 1, 4, 6, 1, 1], [11017, 3, 2, 0, 0, nan], [nan, nan, nan, nan, nan, 0]]
    np.testing.assert_array_equal(loaded.dataset.x, expected)
    parts = ["at (days)", "at (month)", "at (weekday)", "at (hour)"]
    assert loaded.schema.feature_names == [*parts, "hue", "size"]
    assert loaded.dataset.categorical.tolist() == [False] * 4 + [True, False]
    assert (loaded.dataset.classes, loaded.dataset.y.tolist()) == (("b", "a"), [0, 1, 0])


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("row", np.arange(1, 41), "ignored"),
        ("PatientID", SHUFFLED // 2 * 13, "ignored"),
        ("account number", SHUFFLED * 977 + 10**9, "ignored"),
        ("code", [f"x{value}" for value in SHUFFLED], "ignored"),
        ("income", SHUFFLED * 977 + 10**5, "numeric"),
        ("paid", SHUFFLED * 3, "numeric"),
        ("age", SHUFFLED + 20, "numeric"),
        ("weight", np.arange(40) + 0.5, "numeric"),
        ("height", ["tall", *(SHUFFLED[1:] / 7)], "numeric"),
        ("doors", ["2", "3", "4", "5more"] * 10, "categorical"),
        ("ticked", ["x", None] * 20, "categorical"),
        ("version", ["1.2.10", "1.3.11"] * 20, "categorical"),
    ],
)
def test_column_kind_is_inferred(name, values, kind, customers, read):
    customers.insert(1, name, values)
    assert name in read(customers).description[kind]


def test_a_headerless_file_may_start_with_serial_numbers(customers, read):
    table = customers[["amount", "churn"]].copy()
    table.insert(0, "serial", 10**6 + np.arange(40).clip(1) * 917)
    loaded = read(table.to_csv(index=False, header=False), target="3")
    assert loaded.description["ignored"] == {"column 1": "identifier"}


def test_notes_report_leaks_and_unparsed_cells(customers, read):
    churned = customers["churn"] == "yes"
    customers.insert(0, "refund", churned * 100 + SHUFFLED / 9)
    customers.insert(0, "status", np.where(churned, "gone", ["new", "old"] * 20))
    customers["amount"] = ["lots", *customers["amount"][1:]]
    unparsed_note, *leak_notes = read(customers).description["notes"]
    assert "'amount', 'lots' counts as missing" in unparsed_note
    assert [leak.split()[0] for leak in leak_notes] == ["'status'", "'refund'"]
    customers["joined"] = ["01/02/2024", "03/04/2024"] * 20
    with pytest.raises(InputError, match=r"--time: .* day or the month"):
        read(customers, time="joined")


def test_options_match_columns_case_insensitively(customers, read):
    table = customers[customers.columns[::-1]]
    options = {"target": "CHURN", "positive": "No", "ignore": ["City"], "categorical": ["visits "]}
    loaded = read(table, name="mine", **options)
    assert loaded.dataset.name == "mine"
    assert loaded.dataset.classes == ("yes", "no")
    assert loaded.dataset.y[:4].tolist() == [0, 1, 1, 1]
    assert loaded.description["categorical"] == ["visits"]
    assert loaded.description["ignored"]["city"] == "named by --ignore"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "amount"}, "looks continuous.*--target"),
        ({"target": "joined"}, "different values.*--target"),
        ({"target": "chrun"}, "--target: .*did you mean 'churn'"),
        ({"positive": "maybe"}, "--positive: unknown class"),
        ({"target": "city", "positive": "Atlantis"}, "--positive: unknown class"),
        ({"target": "churn", "ignore": ["churn"]}, "--ignore names the target"),
        ({"ignore": ["joined", "city", "amount", "visits"]}, "no column to learn from"),
        ({"time": "city"}, "--time: 'city' needs a date or a number"),
    ],
)
def test_invalid_options_are_rejected(options, message, customers, read):
    with pytest.raises(InputError, match=message):
        read(customers, **options)


def test_a_single_class_is_rejected(customers, read):
    with pytest.raises(InputError, match="has one class, 'no'"):
        read(customers.assign(churn=["no", "NO"] * 19 + ["no", "no"]))


def test_many_numeric_classes_must_be_declared(read):
    table = pd.DataFrame({"a": np.arange(160) % 7, "y": np.arange(160) % 40})
    with pytest.raises(InputError, match="--categorical"):
        read(table)
    assert read(table, categorical=["y"]).dataset.classes == tuple(map(str, range(40)))


def test_groups_times_and_a_test_file(read, save):
    training = "who,day,hue,y\nb,3,red,no\na,1,blue,yes\n,2,red,no\nB,5,red,no\n"
    test = save("Y,hue,who,day\nYES,green,a,7\n,red,c,8\nno,blue,c,9\n", "test.csv")
    loaded = read(training, group="who", time="day", test=test)
    dataset = loaded.dataset
    assert dataset.x.tolist() == [[1], [0], [1], [1], [-1], [0]]
    assert dataset.y.tolist() == [0, 1, 0, 0, 1, 0]
    assert dataset.groups.tolist() == [1, 0, 3, 1, 0, 2]
    assert dataset.times.tolist() == [3, 1, 2, 5, 7, 9]
    assert (dataset.n_test, loaded.description["unlabelled_rows"]) == (2, 1)


def test_a_test_file_needs_known_labels(customers, read, save):
    with pytest.raises(InputError, match=r"test\.csv: the class 'maybe'"):
        read(customers, test=save(customers.assign(churn="maybe"), "test.csv"))
    with pytest.raises(InputError, match="'churn' is missing"):
        read(customers, test=save(customers.drop(columns="churn"), "test.csv"))


def test_test_file_labels_may_end_in_a_period(customers, read, save):
    test = save(customers.assign(churn=customers["churn"] + "."), "test.csv")
    y = read(customers, test=test).dataset.y
    assert y[40:].tolist() == y[:40].tolist()


def test_a_frame_takes_the_options_that_a_file_does(customers, read, save):
    options = {"target": "city", "group": "visits", "time": "joined", "ignore": ("churn",)}
    options["test"] = save(customers[:9], "test.csv")
    from_memory = load_from_frame(customers, None, DataOptions(source="frame", **options))
    assert from_memory.dataset.digest == read(customers, **options).dataset.digest


def test_separate_groups_give_each_test_row_a_unique_group(customers, save):
    options = DataOptions(source="frame", test=save(customers[:2], "test.csv"))
    groups = load_from_frame(customers, None, options, groups=[0, 1] * 20).dataset.groups
    assert groups[38:].tolist() == [0, 1, 2, 3]


def test_a_frame_loads_like_its_file_and_is_not_mutated(customers, read):
    frame = customers.astype({"city": "category", "visits": "Int64", "joined": "datetime64[s]"})
    frame.index = SHUFFLED
    before = frame.copy()
    with_separate_labels = load_from_frame(frame.drop(columns="churn"), frame["churn"], IN_MEMORY)
    assert with_separate_labels.dataset.digest == read(customers).dataset.digest
    assert (
        load_from_frame(frame, None, IN_MEMORY).dataset.digest
        == with_separate_labels.dataset.digest
    )
    pd.testing.assert_frame_equal(frame, before)


def test_frame_dtypes_determine_column_kinds():
    frame = pd.DataFrame({"zone": ["1", "2", "1"], "tier": pd.Categorical([5, 6, 6])})
    assert load_from_frame(frame, [0, 1, 0], IN_MEMORY).description["categorical"] == [
        "zone",
        "tier",
    ]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [(["a", "A", "NA"], ("A", "NA", "a")), ([1.0, 0.0, 0.0], ("0.0", "1.0"))],
)
def test_separate_labels_are_not_normalized(labels, classes):
    dataset = load_from_frame(pd.DataFrame([[1], [2], [3]]), labels, IN_MEMORY).dataset
    assert dataset.classes == classes
    assert [classes[code] for code in dataset.y] == list(map(str, labels))


@pytest.mark.parametrize("dtype", [float, object])
def test_every_column_of_an_array_is_a_feature(dtype):
    array = np.column_stack([np.arange(40), SHUFFLED]).astype(dtype)
    loaded = load_from_frame(pd.DataFrame(array), SHUFFLED % 2, IN_MEMORY)
    np.testing.assert_array_equal(loaded.dataset.x, array)
    np.testing.assert_array_equal(loaded.schema.encode(array), array)
    with pytest.raises(InputError, match="expected 40 labels"):
        load_from_frame(pd.DataFrame(array), [0, 1], IN_MEMORY)
