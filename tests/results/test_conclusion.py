import subprocess
import sys

import pytest
from study_databases import write_study

from skewtune.results.conclusion import compose_answer
from skewtune.storage.records import SelectionResult

DATASETS = [f"d{index}" for index in range(8)]


def get_answer_line(path, score, **fields):
    """Its first line, which holds the result."""
    with write_study(path / "study", score, **{"datasets": ["d0"]} | fields).read() as database:
        return compose_answer(database).splitlines()[0]


def test_single_model_answer_has_score_and_operating_point(tmp_path):
    text = get_answer_line(
        tmp_path, lambda key: 0.7 + int(key.fold) / 10, protocol="nested", folds=3
    )
    assert text == (
        "On d0, scl scores 0.800 ± 0.100 ROC AUC on held-out rows. It flags 50% of all rows and "
        "finds 89% of the “yes” rows. Of those it flags, 89% are right: a lift of 1.8 over "
        "flagging at random."
    )


def test_a_papers_protocol_is_called_selected_on_test(tmp_path):
    text = get_answer_line(tmp_path, lambda key: 0.9, protocol="paper-scl")
    assert "0.900 AUC from labels, selected on test" in text
    assert "held" not in text


def test_consistent_winner_is_significant_over_datasets(tmp_path):
    scores = {"a": 0.8, "b": 0.9}
    text = get_answer_line(
        tmp_path, lambda key: scores[key.model], datasets=DATASETS, models=["a", "b"]
    )
    assert text == (
        "On 8 datasets, b ranks first of 2, with a mean held-out ROC AUC of 0.900 against 0.800 "
        "for a. It is significantly ahead of a (Wilcoxon, 8 datasets, α = 0.05)."
    )


def test_folds_and_seeds_do_not_count_as_further_datasets(tmp_path):
    fields = {"datasets": DATASETS[:3], "models": ["a", "b"], "seeds": 4, "protocol": "nested"}
    text = get_answer_line(tmp_path, lambda key: 0.8 + (key.model == "b") / 10, **fields)
    assert text == (
        "On 3 datasets, neither method is shown to be best in mean held-out ROC AUC: 0.900 for b "
        "and 0.800 for a. With 3 datasets, no test could tell them apart: that takes at least 6. "
        "Seeds do not count as datasets."
    )


def test_seeds_of_a_replay_do_not_count_as_further_folds(tmp_path):
    fields = {"replay": "/table", "protocol": "nested", "folds": 3, "seeds": 31}

    def get_score(key):
        return 0.5 + 0.3 * (key.fold == "0") + (key.searcher == "grid") / 100

    text = get_answer_line(tmp_path, get_score, searchers=["random", "grid"], **fields)
    assert "With 3 recorded folds, no test could tell them apart" in text
    assert f"{0.5 + 0.3 * 11 / 31:.3f} for random" in text  # the mean over all 31 searches


@pytest.mark.parametrize(
    ("dataset_sd", "seed_sd", "ending"),
    [(0, 0.02, " seeds."), (0.02, 0.0001, " datasets; more seeds alone would not.")],
)
def test_an_undecided_headline_gives_the_detectable_difference_and_the_sample_size(
    tmp_path, dataset_sd, seed_sd, ending
):
    def get_score(key):
        dataset_sign, seed_sign = (-1) ** int(key.dataset[1:]), (-1) ** key.seed
        noise = dataset_sd * dataset_sign + seed_sd * (seed_sign + dataset_sign / 2)
        return 0.8 + (key.model == "b") * (0.004 + noise)

    text = get_answer_line(tmp_path, get_score, datasets=DATASETS, models=["a", "b"], seeds=2)
    assert "neither method is shown to be best" in text and "first" not in text
    assert "could have detected a difference of about 0.0" in text
    assert "Settling the observed 0.004 would take about " in text and text.endswith(ending)


def test_one_dataset_is_tested_over_its_seeds(tmp_path):
    def score(key):
        return 0.5 + key.seed / 25 + (key.searcher == "tpe") / 1000

    text = get_answer_line(tmp_path, score, searchers=["random", "tpe"], seeds=6)
    assert text.endswith("significantly ahead of random (Wilcoxon, 6 seeds, α = 0.05).")


def test_metrics_selected_on_test_are_not_ranked_with_held_out_ones(tmp_path):
    def score(key):
        return {"a": 0.99, "b": 0.9}[key.model] if key.on_test else {"a": 0.6, "b": 0.7}[key.model]

    fields = {"datasets": DATASETS, "models": ["a", "b"], "protocol": ["paper-scl", "holdout"]}
    text = get_answer_line(tmp_path, score, **fields)
    assert "b ranks first of 2, with a mean held-out AUC from labels of 0.700" in text
    assert text.endswith("Selected on test, as in the paper, a ranks first, with 0.990.")


def test_an_unfinished_dataset_is_left_out_of_the_ranks(tmp_path):
    def score(key):
        return None if (key.dataset, key.model) == ("d0", "b") else 0.8 + (key.model == "b") / 10

    text = get_answer_line(tmp_path, score, datasets=DATASETS, models=["a", "b"])
    assert text.startswith("The study is unfinished. On 7 datasets, b ranks first")


def test_answer_without_results_names_the_failure(tmp_path):
    text = get_answer_line(
        tmp_path, lambda key: SelectionResult("failed", "no memory"), trials=lambda key: []
    )
    assert text == "There is no result after 0 trials. The commonest fault: no memory"


def test_single_model_report_imports_no_slow_library(tmp_path):
    def trials(key):
        return [({"tau": 0.01 + n / 30, "noise": n * 0.618 % 1}, 0.6 + n / 100) for n in range(24)]

    space = {"tau": "log(0.01, 1)", "noise": "uniform(0, 1)"}
    fields = {"datasets": ["d0"], "space": space, "protocol": "nested"}
    directory = write_study(tmp_path / "study", lambda key: 0.9, trials, **fields)
    script = """
import sys
from skewtune.reporting import outputs
from skewtune.results import conclusion
from skewtune.storage.directory import StudyDirectory
folder = StudyDirectory.open(sys.argv[1])
conclusion.compose_answer(folder.read())
assert "matplotlib" not in sys.modules
assert outputs.write_outputs(folder)["parameters"]["tau"]["importance"] > 0.9
assert not {"matplotlib.pyplot", "torch", "ray", "scipy", "sklearn", "optuna"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, directory.path], check=True)
