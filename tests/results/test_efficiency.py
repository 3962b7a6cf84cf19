import pytest
from study_databases import write_study

from skewtune.results.efficiency import compute_efficiencies, load_search_histories
from skewtune.results.methods import load_methods

TRIALS = {
    ("fast", 0): [0.9, 0.5, 0.5, 0.5],
    ("fast", 1): [0.7, 0.5, 0.8, 0.5],
    ("slow", 0): [None, 0.6, 0.5, 0.8],
    ("slow", 1): [0.5, 0.6, 0.7, 0.5],
    ("poor", 0): [0.5, 0.5, 0.5, 0.5],
    ("poor", 1): [0.5, 0.5, 0.5, 0.6],
}


@pytest.fixture
def searchers(tmp_path):
    directory = write_study(
        tmp_path / "study",
        lambda key: 0.6 + key.seed / 10,
        lambda key: TRIALS[key.searcher, key.seed],
        datasets=["d"],
        searchers=["fast", "slow", "poor"],
        seeds=2,
    )
    with directory.read() as database:
        return compute_efficiencies(
            run
            for m in load_methods(database)
            for run in load_search_histories(m, database, "roc_auc")
        )


def test_efficiency_averages_scores_and_costs(searchers):
    fast = searchers[0]
    assert (fast.best, fast.test, fast.thinking_seconds) == pytest.approx((0.85, 0.65, 0.25))
    assert [fast.get_mean_cost(axis) for axis in ("trials", "member_steps", "seconds")] == [
        4,
        400,
        8,
    ]


def test_the_mean_curve_starts_where_every_seed_has_a_score(searchers):
    seconds, mean = searchers[1].compute_mean_curve("seconds")
    assert seconds.tolist() == [4, 6, 8]
    assert mean == pytest.approx([0.6, 0.65, 0.75])
