"""`TransferSearch`, and the recorded searches that it learns from."""

from dataclasses import replace

import numpy as np
import pytest
from in_process_studies import run_in_process
from ray import tune
from tables import make_blobs, make_loaded_dataset

from skewtune import Experience, InputError, Study, TransferSearch
from skewtune.data.fingerprint import compute_fingerprint, have_common_rows
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.searchers.experience import RecordedSearch, SearchArchive, load_shipped_searches
from skewtune.trainables import auto

SPACE = {"x": tune.uniform(0, 1)}
GRID = [{"x": x} for x in np.linspace(0, 1, 21).tolist()]


def load_catalogue_dataset(name):
    return load_dataset(DataOptions(source=name)).dataset


def make_transfer_search(peaks, n_rare, mode="max"):
    searches = [
        RecordedSearch(
            "", [], 1000, n_rare, "toy", ["x"], GRID, [-abs(config["x"] - peak) for config in GRID]
        )
        for peak in peaks
    ]
    return TransferSearch(
        SPACE, "score", mode, 0, experience=Experience(tuple(searches), 1000, n_rare)
    )


def test_first_suggestions_cover_the_optima_of_the_recorded_tables():
    searcher = make_transfer_search([0.2] * 8 + [0.9] * 4, n_rare=100)
    first = [searcher.suggest(str(number))["x"] for number in range(4)]
    assert first[0] == pytest.approx(0.2, abs=0.11)
    assert max(first) > 0.75


@pytest.mark.parametrize(("mode", "sign"), [("max", -1), ("min", 1)])
def test_the_search_adapts_to_a_table_with_another_optimum(mode, sign):
    searcher, tried = make_transfer_search([0.1, 0.2, 0.3] * 3, 1000, mode), []
    for number in range(10):
        tried.append(searcher.suggest(str(number))["x"])
        searcher.on_trial_complete(str(number), {"score": sign * abs(tried[-1] - 0.8)})
    assert min(abs(x - 0.8) for x in tried) < 0.06


@pytest.mark.parametrize(("n_rare", "expected"), [(3, 0.2), (3000, 0.7)])
def test_the_final_choice_weights_the_scores_by_the_rare_row_count(n_rare, expected):
    scored_configs = [({"x": 0.2}, 0.80), ({"x": 0.7}, 0.81), ({"x": 1.0}, 0.79)]
    (best,) = make_transfer_search([0.15, 0.2, 0.25] * 3, n_rare).choose(scored_configs, 1)
    assert scored_configs[best][0]["x"] == expected


@pytest.mark.parametrize(
    "name", ["yeast6", "yeast-2_vs_4", "ecoli2", "ecoli-0-1_vs_5", "glass", "glass6", "abalone19"]
)
def test_no_variant_of_a_table_is_used_and_all_other_tables_are(name):
    used = {
        recorded.table
        for recorded in SearchArchive().find_searches(
            "scl", compute_fingerprint(load_catalogue_dataset(name))
        )
    }
    all_tables = {recorded.table for recorded in load_shipped_searches()}
    variants = {table for table in all_tables if table.startswith(name[:5])}
    assert all_tables - used == variants != set()


def test_a_table_is_matched_by_its_rows_regardless_of_name_order_and_labels():
    pima, rng = load_catalogue_dataset("pima"), np.random.default_rng(0)
    x = rng.permutation(pima.x)[:300, ::-1][:, 1:]
    assert have_common_rows(compute_fingerprint(pima), compute_fingerprint(replace(pima, x=x)))
    experience = Experience.for_table(x, rng.random(300) < 0.2)
    assert "pima" not in {recorded.table for recorded in experience.lessons} != set()


@pytest.mark.parametrize(("name", "ignore"), [("haberman", ["Age"]), ("glass0", ["Na", "Mg", "K"])])
def test_a_table_with_ignored_columns_still_matches_its_record(name, ignore):
    plan, *_ = Study([{"source": name, "ignore": ignore}], searchers="transfer").inputs.plans
    assert name not in {recorded.table for recorded in plan.searches[0].experience.lessons}


@pytest.mark.parametrize(("preset", "is_wide"), [(None, True), ("default", False)])
def test_the_space_is_wide_unless_a_preset_is_given(preset, is_wide):
    plan, *_ = Study("bupa", searchers="transfer", preset=preset).inputs.plans
    assert ("learning_rate" in plan.searches[0].space) == is_wide


def test_the_record_covers_scls_presets_and_autos_families():
    assert {recorded.family for recorded in load_shipped_searches()} >= {
        "scl",
        "dfsvm",
        *auto.FAMILIES,
    }
    assert {
        len(recorded.searched) for recorded in load_shipped_searches() if recorded.family == "scl"
    } == {1, 7}


def test_the_packaged_record_matches_the_current_spaces():
    # It is small enough for every family, and large enough for LightGBM's larger leaves.
    plans = Study("vowel0", models="auto", searchers="transfer").inputs.plans
    for search in plans[0].searches:
        searched = search.serialize()["searched"]
        recorded = next(
            candidate for candidate in search.experience.lessons if candidate.searched == searched
        )
        assert all(
            search.space[n].holds(config[n]) for config in recorded.configs for n in searched
        )


def test_learn_from_uses_a_users_studies_except_those_of_the_same_table(tmp_path):
    def make_tables(*seeds):
        return {
            f"t{n}": make_loaded_dataset(*make_blobs((120, 60), seed=n), f"t{n}") for n in seeds
        }

    fields = {"models": ["plugins:toy"], "protocol": "holdout", "trials": 8}
    run_in_process(tmp_path / "earlier", make_tables(0, 1, 2, 3), **fields, searchers=["random"])
    fields |= {"searchers": ["transfer"], "learn_from": [tmp_path / "earlier"]}
    _, trials = run_in_process(tmp_path / "later", make_tables(4, 5, 6), **fields)
    assert trials.query("trial == 0").blend.min() > 0.65
    (search,) = Study({"renamed": make_tables(0)["t0"]}, **fields).inputs.plans[0].searches
    assert {recorded.table for recorded in search.experience.lessons} == {"t1", "t2", "t3"}


def test_learn_from_requires_the_transfer_searcher(tmp_path):
    with pytest.raises(InputError, match="for the searcher transfer"):
        Study("haberman", learn_from=tmp_path).check()
