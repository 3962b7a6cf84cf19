"""The files and frames that go into a paper."""

import re
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import auc, roc_auc_score
from study_databases import make_result, write_study

from skewtune import InputError, Study
from skewtune.reporting import latex, outputs
from skewtune.reporting.blocks import ReportTable, make_number_cell
from skewtune.reporting.styles import MethodStyles, assign_searcher_styles
from skewtune.results.curve_frames import CURVE_TABLES
from skewtune.storage.spec import StudySpec

SEARCHERS = ["tpe", "grid", "random", "ga"]
LABELS = np.arange(100) % 2


def compute_probabilities(key):
    rng = np.random.default_rng([key.seed, int(key.fold)])
    return 0.7 * rng.uniform(size=len(LABELS)) + 0.3 * LABELS


def make_fold_result(key):
    """The two seeds flag very different shares of the rows."""
    probability = compute_probabilities(key)
    predicted = (probability > 0.4 + 0.3 * key.seed).astype(int)
    arrays = {
        "rows": np.arange(len(LABELS)),
        "y": LABELS,
        "predicted": predicted,
        "probabilities": np.column_stack([1 - probability, probability]),
    }
    result = make_result(key, 0.6 + key.seed / 10 + int(key.fold) / 100)
    return replace(
        result,
        best=result.best | {"config": {"tau": 0.5}, "score": 0.7},
        arrays=arrays,
        confusion=pd.crosstab(LABELS, predicted).to_numpy().tolist(),
        decision={"calibrated": True, "threshold": 0.4},
    )


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    fields = {"datasets": ["d"], "searchers": SEARCHERS, "seeds": 2, "folds": 2}
    path = tmp_path_factory.mktemp("publishing") / "study"
    scores = [0.6, None, 0.7, 0.65]
    directory = write_study(path, make_fold_result, lambda key: scores, protocol="nested", **fields)
    outputs.write_outputs(directory)
    return directory.path


def test_fold_scores_average_to_the_results(directory):
    study = Study.open(directory)
    scores = study.get_fold_scores()
    assert len(scores) == 16
    assert scores.query("searcher == 'ga'").roc_auc.tolist() == pytest.approx(
        [0.6, 0.61, 0.7, 0.71]
    )
    means = scores.groupby("searcher", sort=False).roc_auc.mean()
    assert means.tolist() == pytest.approx(study.results().roc_auc.tolist())
    assert_frame_equal(pd.read_csv(directory / "fold-scores.csv", dtype={"fold": str}), scores)


def test_inner_fold_scores_average_to_each_trials_score(tmp_path):
    fields = {"models": "logistic", "metric": "log_loss", "protocol": "holdout", "trials": 2}
    study = Study("glass0", inner_folds=3, deliver=False, baseline=False, workers=0, **fields)
    study.run(tmp_path / "study", record=False)
    scores = study.get_inner_fold_scores()
    assert scores.inner_fold.tolist() == [0, 1, 2] * 2 and scores.score.nunique() == 6
    means = scores.groupby("trial").score.mean()
    assert means.tolist() == pytest.approx(study.trials().score.tolist())


@pytest.mark.parametrize("kind", CURVE_TABLES)
def test_curve_file_equals_the_frame(directory, kind):
    frame = Study.open(directory).get_curves(kind)
    stored = pd.read_csv(directory / f"curves/{kind}.csv", dtype={"fold": str})
    assert frame.empty == (kind == "partial_dependence")  # which needs a final model
    assert_frame_equal(stored, frame, check_dtype=False, check_index_type=False)


def test_curves_hold_the_studys_values(directory):
    study = Study.open(directory)
    search = study.get_curves().query("searcher == 'tpe' and seed == 0 and fold == '0'")
    assert search.best_score.tolist() == [0.6, 0.6, 0.7, 0.7]
    assert search.seconds.tolist() == [2, 4, 6, 8]
    regret = study.get_curves("searchers").query("measure == 'regret' and axis == 'trials'")
    assert regret.query("searcher == 'ga'")["mean"].tolist() == pytest.approx([1, 1, 0, 0])
    roc = study.get_curves("roc").query("searcher == 'tpe'")
    keys = study.get_fold_scores().query("searcher == 'tpe'").itertuples()
    expected = roc_auc_score(np.tile(LABELS, 4), np.hstack([*map(compute_probabilities, keys)]))
    assert auc(roc.false_positive_rate, roc.recall) == pytest.approx(expected)
    with pytest.raises(InputError, match=r"`kind` must be one of best_score, .*got 'auc'"):
        study.get_curves("auc")


def test_minimized_metric_keeps_its_sign_in_curves(tmp_path):
    fields = {"datasets": ["d"], "metric": "log_loss"}
    directory = write_study(tmp_path / "s", lambda key: 0.3, lambda key: [-0.9, -0.2], **fields)
    assert Study.open(directory.path).get_curves().best_score.tolist() == [0.9, 0.2]


def test_threshold_table_has_the_rows_of_the_flagged_share(directory):
    thresholds = pd.read_csv(directory / "tables/thresholds_d.csv")
    (flagged,) = thresholds.dropna(subset="probability above note").flagged
    point = Study.open(directory).summary()["results"][0]["operating_point"]
    assert flagged == pytest.approx(point["flagged"])


def test_every_link_leads_to_a_file_and_every_file_has_a_link(directory):
    page = (directory / "report.html").read_text("utf-8")
    files = [*directory.glob("figures/*"), *directory.glob("tables/*")]
    assert {file.suffix for file in files} == {".pdf", ".svg", ".tex", ".csv"}
    links = re.findall(r'<a href="([^#"]+)"', page)
    assert sorted(directory / link for link in links) == sorted(files)


def test_title_is_on_the_page_and_not_in_the_figure(directory):
    title = "Normalised regret against trials, on validation rows"
    assert f"<h3>{title}</h3>" in (directory / "report.html").read_text("utf-8")
    figure = directory / "figures/searchers_regret_by_trials_on_validation_rows.svg"
    texts = {node.text for node in ElementTree.parse(figure).findall(".//{*}text")}
    words = {text for text in texts if re.search("[a-z]", text)}
    assert words == {*SEARCHERS, "trials", "normalised regret (validation)"}


@pytest.mark.parametrize("name", ["curves_d", "searchers_rank_by_seconds_on_validation_rows"])
def test_searchers_have_their_own_colours_and_dashes_in_every_figure(directory, name):
    svg = ElementTree.parse(directory / f"figures/{name}.svg")
    legend = svg.find(".//{*}g[@id='legend_1']")
    labels = [node.text for node in legend.findall(".//{*}text")]
    lines = [node.get("style") for node in legend.findall("./{*}g/{*}path")]
    colours = [re.search(r"stroke: (#\w+)", line)[1] for line in lines]
    styles = assign_searcher_styles(Study.open(directory).spec.searchers)
    assert colours == [styles[label].colour for label in labels] and len(colours) == 4
    assert len({re.sub(r"#\w+", "", line) for line in lines}) == 4


@pytest.mark.parametrize("searchers", [["tpe"], ["tpe", "ga"]])
def test_methods_differ_in_greyscale(searchers):
    models = ["scl", "dfsvm", "svm"]
    styles = MethodStyles(
        StudySpec.parse({"datasets": ["d"], "models": models, "searchers": searchers})
    )
    methods = [*product(models, searchers), ("baseline", "none")]
    assert len({styles.get_style(*method)[1:] for method in methods}) == len(methods)


def test_latex_has_deviations_that_the_page_omits(tmp_path):
    fields = {"datasets": ["a", "b"], "models": list("wxyz"), "seeds": 2}
    directory = write_study(
        tmp_path / "s", lambda key: 0.7 + key.seed / 10, lambda key: [], **fields
    )
    outputs.write_outputs(directory)
    text = (directory.path / "tables/roc_auc_held_out_holdout.tex").read_text("utf-8")
    assert text.count(r"\textbf{0.750} $\pm$ 0.071") == 8
    assert r"\label{tab:roc-auc-held-out-holdout}" in text


def test_large_latex_table_is_divided_into_pages_without_losing_a_cell():
    rows = [
        [f"method {row}", *(make_number_cell(row + column / 100, sd=0.5) for column in range(24))]
        for row in range(50)
    ]
    text = latex.export_latex(ReportTable("t", "Scores.", ["method", *"x" * 24], rows), "t")
    parts = re.findall(r"\\midrule\n(.*?)\n\\bottomrule", text, re.DOTALL)
    for lines in map(str.splitlines, parts):
        assert len(lines) <= latex.PAGE_HEIGHT
        for line in lines:
            assert line.startswith("method ")
            assert len(line.replace(r"$\pm$", "±")) <= latex.PAGE_WIDTH
    cells = re.findall(r"& (\S+) \$\\pm\$ 0.500", text)
    assert sorted(cells) == sorted(cell.text for row in rows for cell in row[1:])
    assert len(set(re.findall(r"\\label\{.*\}", text))) == len(parts)
