import csv
import json
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from study_databases import make_result, write_study

from skewtune.reporting import outputs
from skewtune.storage.records import SelectionResult

UNSAFE_NAMES = ["<script>x</script>", r"$\frac{$ 50% & #1", "=1+1", "_hidden\x01", "雪/../.."]


def write_report_files(path, score=lambda key: 0.8, **fields):
    directory = write_study(path / "study", score, **{"datasets": ["d"]} | fields)
    outputs.write_outputs(directory)
    return directory.path


def read_table(directory, name):
    with (directory / "tables" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_svg_texts(svg):
    return [node.text.strip("\u200b") for node in ElementTree.parse(svg).findall(".//{*}text")]


def read_page(directory):
    return (directory / "report.html").read_text("utf-8")


def test_one_model_shows_its_ensemble_columns_errors_and_embedding(tmp_path):
    directory = write_report_files(tmp_path, trials=lambda key: np.linspace(0.6, 0.7, 8))
    assert "<h1>scl tuned by tpe on d</h1>" in read_page(directory)
    assert json.loads((directory / "summary.json").read_text())["answer"] in unescape(
        read_page(directory)
    )
    figures = sorted(file.stem for file in directory.glob("figures/*.svg"))
    assert figures == ["curves_d", "embedding_d", "trials_d_scl"]
    parts = [
        (r["family"], r["weight"], r["ROC AUC alone"]) for r in read_table(directory, "ensemble_d")
    ]
    assert parts == [("scl", "0.75", "0.7"), ("trees", "0.25", "0.6")]
    assert read_table(directory, "importance_d")[0] == {
        "column": "count of yes",
        "ROC AUC lost": "0.2",
    }
    rare = read_table(directory, "confusion_d_held_out")[1]
    assert list(rare.values()) == ["yes", "1", "8", str(8 / 9)]
    assert "<pre>skewtune run study.yaml</pre>" in read_page(directory)
    assert "selected on test" not in read_page(directory)


def test_several_classes_get_a_curve_each(tmp_path):
    directory = write_report_files(tmp_path, labels=("ash", "oak", "yew"))
    assert {"ash", "oak", "yew"} <= set(read_svg_texts(directory / "figures/curves_d.svg"))


def test_user_supplied_names_are_escaped(tmp_path):
    fields = {"datasets": UNSAFE_NAMES[:2], "searchers": UNSAFE_NAMES, "labels": UNSAFE_NAMES[:2]}
    with matplotlib.rc_context({"text.usetex": True}):  # a user's own settings must not matter
        directory = write_report_files(
            tmp_path, name=UNSAFE_NAMES[0], description=UNSAFE_NAMES[0], **fields
        )
    assert read_page(directory).count("<script") == 1  # the report's own
    assert "&lt;script&gt;x" in read_page(directory)
    svg_texts = {text for svg in directory.glob("figures/*.svg") for text in read_svg_texts(svg)}
    assert {*UNSAFE_NAMES[:3], "_hidden "} <= svg_texts
    methods = [row["method"] for row in read_table(directory, "ranks_held_out_holdout")]
    assert methods == [*UNSAFE_NAMES[:2], "'=1+1", *UNSAFE_NAMES[3:]]
    latex = (directory / "tables/ranks_held_out_holdout.tex").read_text("utf-8")
    assert r"\$\textbackslash{}frac\{\$ 50\% \& \#1 &" in latex
    assert [path.name for path in tmp_path.iterdir()] == ["study"]


def test_datasets_that_share_a_file_name_keep_their_own_files(tmp_path):
    directory = write_report_files(tmp_path, datasets=["a/b", "a:b", "A b"])
    assert len(list(directory.glob("tables/confusion*.csv"))) == 3


def test_every_score_under_a_papers_protocol_is_labelled(tmp_path):
    directory = write_report_files(
        tmp_path, protocol="paper-scl", searchers=["tpe", "ga", "grid"], seeds=3
    )
    for file in [*directory.glob("figures/*.svg"), *directory.glob("tables/*.tex")]:
        if not file.name.startswith(("datasets", "ensemble", "importance")):
            assert "selected on test" in file.read_text("utf-8"), file.name
    assert "held out" not in read_page(directory)


def test_published_values_are_compared_with_both_protocols_and_misprints_noted(tmp_path):
    directory = write_report_files(
        tmp_path,
        lambda key: 0.95 if key.on_test else 0.85,
        datasets=["ecoli2", "glass0", "yeast6"],
        models=["SCL-TPE", "gan+tree"],
        protocol=["paper-scl", "holdout"],
        published="scl-samplers",
    )
    columns = ["published", "ours, selected on test", "ours, held out"]
    row = read_table(directory, "published_ecoli2")[1]
    assert [row[f"AUC from labels: {name}"] for name in columns] == ["0.911", "0.95", "0.85"]
    assert row["accuracy: published note"] == "The printed cells are glass0's."
    assert "AUC from labels: published note" not in row
    mean = read_table(directory, "published")[0]["mean AUC from labels: published"]
    assert float(mean) == pytest.approx((0.9 + 0.842 + 0.918) / 3)


def test_models_that_differ_in_one_number_are_drawn_against_it(tmp_path):
    models = [{"name": "scl", "label": f"tau={t}", "set": {"tau": t}} for t in (0.1, 0.5, 1.0)]
    fields = {"datasets": ["glass"], "protocol": "paper-scl", "published": "scl-temperature"}
    directory = write_report_files(tmp_path, models=models, **fields)
    assert {"τ, on glass", "published"} <= set(read_svg_texts(directory / "figures/sweep.svg"))


def test_missing_results_show_their_status(tmp_path):
    ends = {
        "a": 0.8,
        "b": None,
        "c": SelectionResult("not applicable", "too few"),
        "d": SelectionResult("failed", "x"),
    }
    directory = write_report_files(
        tmp_path, lambda k: ends[k.model], models=list(ends), trials=lambda k: [None]
    )
    shown = {
        row["method"]: row["ROC AUC"] for row in read_table(directory, "results_held_out_holdout")
    }
    assert shown == {"a": "0.8", "b": "…", "c": "n/a", "d": "failed"}
    assert {row["cause"] for row in read_table(directory, "failures")} == {
        "it <b>broke</b>",
        "too few",
        "x",
    }


@pytest.mark.parametrize("trials", [[], [0.5, None, 0.7]])
def test_study_without_results_has_a_report(tmp_path, trials):
    fields = {"searchers": ["tpe", "ga"], "published": "scl-hpo", "trials": lambda key: trials}
    directory = write_report_files(tmp_path, lambda key: None, **fields)
    assert f"unfinished. There is no result after {2 * len(trials)} trials." in read_page(directory)
    assert bool(list(directory.glob("figures/searchers*"))) == bool(trials)


def test_rebuilding_changes_nothing_and_removes_only_its_own_stale_files(tmp_path):
    directory = write_study(
        tmp_path / "study", lambda key: 0.8, lambda key: [0.5, None], datasets=["d"]
    )
    outputs.write_outputs(directory)
    before = read_page(directory.path)
    outputs.write_outputs(directory)
    assert read_page(directory.path) == before

    (directory.path / "tables/mine.csv").touch()
    with directory.write() as database, database.transaction():
        database.add_trials(1, [replace(database.get_trials(1)[0], number=1)])
        database.set_metadata("command", "skewtune tune 'my data.csv' --out here --trials 3")
    outputs.write_outputs(directory)
    assert (directory.path / "tables/mine.csv").exists()
    assert not (directory.path / "tables/failures.csv").exists()
    assert "<pre>skewtune tune &#39;my data.csv&#39; --trials 3</pre>" in read_page(directory.path)


def test_lowest_value_of_a_minimized_metric_ranks_first(tmp_path):
    losses = {"tpe": 0.2, "random": 0.5, "ga": 0.4}

    def score(key):
        return replace(make_result(key, 0.0), test=[{"log_loss": losses[key.searcher]}])

    def trials(key):  # as the database holds them
        return [-0.9, -losses[key.searcher]]

    fields = {"metric": "log_loss", "searchers": list(losses), "seeds": 8, "trials": trials}
    directory = write_report_files(tmp_path, score, **fields)
    summary = json.loads((directory / "summary.json").read_text())
    assert summary["answer"].startswith(
        "On d, tpe ranks first of 3, with a mean held-out log loss of 0.200. It is significantly"
    )
    assert summary["searchers"]["tpe"]["held_out_regret"] == 0
    assert summary["searchers"]["random"]["held_out_mean_rank"] == 3
    assert "<b>0.200</b>" in read_page(directory) and "<b>0.500</b>" not in read_page(directory)
    tpe = read_table(directory, "efficiency_held_out_holdout")[0]
    assert (tpe["log loss: best trial"], tpe["log loss: held out"]) == ("0.2", "0.2")
    svg_texts = {
        text for svg in directory.glob("figures/searchers_scl*.svg") for text in read_svg_texts(svg)
    }
    assert "best log loss so far" in svg_texts and not any(
        text.startswith("−") for text in svg_texts
    )
