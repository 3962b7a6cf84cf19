"""Duplicate rows, columns that leak the target, and shared groups."""

import numpy as np
import pandas as pd
import pytest

from skewtune.data import duplicates, splits
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions


def make_random_table(row_count, column_count=6, value_count=10**6):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(value_count, size=(row_count, column_count)) / 4).add_prefix(
        "x"
    )
    return frame.assign(y=(rng.random(row_count) < 0.1).astype(int))


def sample_duplicated_rows(method, y):
    rng, rows = np.random.default_rng(1), np.arange(len(y))
    extra = {
        "repeated": rng.choice(rows, len(y) * 3 // 10),
        "oversampled": rng.choice(rows[y == 1], len(y) * 8 // 10),
        "joined": np.repeat(rows, rng.integers(3, size=len(y))),
    }
    return rng.permutation(np.append(rows, extra[method]))


@pytest.mark.parametrize("method", ["repeated", "oversampled", "joined"])
@pytest.mark.parametrize("shape", [(6, 10**6), (8, 5), (5, 10), (16, 2)])
def test_no_duplicate_is_on_both_sides_of_a_split(method, shape, read):
    table = make_random_table(2000, *shape)
    source_rows = sample_duplicated_rows(method, table["y"])
    table = table.iloc[source_rows]
    table.insert(0, "order id", range(len(table)))
    dataset = read(table).dataset.group_duplicates()
    for train, test in splits.make_folds(dataset, np.arange(len(source_rows)), 3, seed=0):
        assert not set(source_rows[train]) & set(source_rows[test])


@pytest.mark.parametrize("name", ["flare-F", "haberman", "led7digit", "contraceptive"])
def test_tables_with_few_possible_rows_have_no_duplicates(name):
    dataset = load_dataset(DataOptions(source=name)).dataset
    assert len(np.unique(dataset.x, axis=0)) < len(dataset.x)
    assert dataset.group_duplicates() is dataset


def test_chance_repeats_are_not_duplicates():
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.1).astype(int)
    coarse = rng.integers(8, size=(3000, 5))
    one_hot = np.eye(8)[coarse].reshape(3000, -1)
    shops = rng.normal(size=(200, 6))[rng.integers(200, size=3000)]
    inactive = rng.normal(size=(3000, 6)) * (rng.random((3000, 1)) < 0.8) + 0.0
    for x in (coarse.astype(float), one_hot, shops, inactive):
        assert duplicates.find_duplicates(x, y) is None


def test_duplicates_merge_groups_and_keep_the_time_order(read):
    table = make_random_table(300).assign(ward=np.arange(300) // 2, day=np.arange(300))
    table = pd.concat([table, table[:30].assign(ward=np.arange(500, 530), day=299)])
    loaded = read(table, group="ward", time="day")
    assert loaded.description["notes"][0].startswith("30 of 330 rows repeat another row")
    dataset = loaded.dataset.group_duplicates()
    assert len(set(dataset.groups[[0, 1, 300, 301]])) == 1
    assert len(set(dataset.groups)) == 150
    train, test = splits.make_holdout(dataset, np.arange(330), 0.2, seed=0)
    assert train.max() < test.min() <= test.max() < 300


def test_a_test_file_that_overlaps_the_training_file(read, save):
    table = make_random_table(300).assign(ward=np.arange(300) // 4)
    loaded = read(table[:200], group="ward", test=save(table[190:], "test.csv"))
    codes = loaded.dataset.copies
    assert np.flatnonzero(np.isin(codes[200:], codes[:200])).tolist() == list(range(10))
    duplicate_note, group_note = loaded.description["notes"][-2:]
    assert duplicate_note.startswith(
        "10 of the test file's 110 rows are duplicates of training rows"
    )
    assert group_note.startswith("The training and the test file share 3 groups, with 10 test")


@pytest.mark.parametrize("kind", ["flag", "amount", "missing"])
def test_a_column_that_leaks_the_label_is_reported(kind, read):
    table = make_random_table(1000)
    leaked_labels = table["y"].to_numpy().copy()
    leaked_labels[np.flatnonzero(leaked_labels)[:4]] = 0
    amounts = table["x0"] / table["x0"].max()
    columns = {
        "flag": leaked_labels,
        "amount": leaked_labels + amounts / 2,
        "missing": amounts.where(leaked_labels == 1),
    }
    (note,) = read(table.assign(refund=columns[kind]), target="y").description["notes"]
    assert note.startswith("'refund' alone gives the target in all but 4 rows")
