"""MLflow's own pages, from the address that `skewtune ui` prints."""

import math
import re
import socket

import pytest
from playwright.sync_api import expect
from processes import find_free_port, start_module, wait_until
from records import get_mlflow_runs

from skewtune import Study
from skewtune.reporting.styles import SEARCHER_COLOURS

pytestmark = pytest.mark.browser

DATASETS, SEARCHERS = ["glass0", "ecoli3", "glass4"], ["tpe", "grid", "random", "ga"]
SEEDS, TRIALS = 3, 14


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its folder and its summary."""
    folder = tmp_path_factory.mktemp("mlflow") / "searchers"
    study = Study(
        name="searchers",
        datasets=DATASETS,
        searchers=SEARCHERS,
        seeds=SEEDS,
        trials=TRIALS,
        protocol="holdout",
        preset="tau",
        set={"steps": 10, "head_steps": 10},
        deliver=False,
        baseline=False,
        workers=0,
    )
    summary = study.run(folder)
    assert sum(map(len, get_mlflow_runs(folder)[1].values())) > 500
    return folder, summary


@pytest.fixture(scope="module")
def address(study):
    port = find_free_port()

    def listens():
        assert ui.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    log = study[0].with_name("ui.log")
    with (
        log.open("w") as file,
        start_module("skewtune", "ui", study[0], "--port", port, stdout=file, stderr=file) as ui,
    ):
        wait_until(listens)
        yield re.search(r"http://\S+", log.read_text())[0]


@pytest.fixture
def opened(page, address):
    root = address.partition("#")[0]
    page.context.route(lambda asked: not asked.startswith(root), lambda route: route.abort())
    page.goto(address)
    return page


def cells(page, column):
    """A column of the table, from the top."""
    found = page.locator(f"[role=gridcell][col-id='{column}']")
    found.nth(len(DATASETS) * len(SEARCHERS) - 1).wait_for()
    by_row = found.evaluate_all(
        "cells => cells.map(cell => [+cell.parentNode.getAttribute('row-index'), cell.innerText])"
    )
    return [text.splitlines()[-1] for _, text in sorted(by_row)]  # a name follows its colour


def get_link(page, view_name, dataset):
    """The link in the description's first line, which has one link for each dataset."""
    return page.locator(f"a[href*='viewStateShareKey={view_name}']", has_text=dataset).first


def follow_link(page, link):
    """MLflow opens a description's link in a new tab."""
    with page.expect_popup() as popup:
        link.click()
    return popup.value


def plotted(page, n_charts, n_traces):
    """Each chart's traces, once all are drawn, as lists of (x, y)."""
    # MLflow draws each line twice under one name, once for its smoothing.
    read = """() => [...document.querySelectorAll('.js-plotly-plot')].map(
        chart => [...new Map((chart.data || []).map(trace => [trace.name, trace])).values()].map(
            trace => trace.x.map((x, i) => [+x, +trace.y[i]])))"""
    drawn = f"""() => {{
        const charts = ({read})();
        return charts.length == {n_charts} && charts.every(
            traces => traces.length == {n_traces} && traces.every(points => points.length > 1));
    }}"""
    page.wait_for_function(drawn)
    return page.evaluate(read)


def test_the_address_opens_on_the_scores_best_first(opened, study):
    scores = cells(opened, "metrics.`test.roc_auc`")
    names = cells(opened, "attributes.`Run Name`")
    results = study[1]["results"]
    results.sort(key=lambda row: (DATASETS.index(row["dataset"]), -row["test"]["roc_auc"]))
    assert names == [f"{row['dataset']} · scl · {row['searcher']}" for row in results]
    assert list(map(float, scores)) == [row["test"]["roc_auc"] for row in results]
    score = opened.get_by_role("columnheader", name="test.roc_auc").first
    assert score.bounding_box()["x"] < opened.viewport_size["width"] / 2
    opened.get_by_text(study[1]["answer"].splitlines()[0]).wait_for(state="attached")

    for metric in ("compute_seconds", "chosen.tau"):
        assert all(float(text) > 0 for text in cells(opened, f"metrics.`{metric}`"))
    assert any(text.isdigit() for text in cells(opened, "metrics.`trials_to_target`"))
    for tag in ("dataset", "searcher"):
        assert cells(opened, f"tags.`{tag}`") == [row[tag] for row in results]


def test_curves_are_one_click_away(opened, tmp_path):
    tab = follow_link(opened, get_link(opened, "curves", "ecoli3"))
    by_trials, by_seconds = plotted(tab, n_charts=2, n_traces=len(SEARCHERS))
    tab.screenshot(path=tmp_path / "curves.png")
    for curve in by_trials:
        assert [x for x, _ in curve] == list(range(1, TRIALS + 1))
    assert [curve[-1][1] for curve in by_seconds] == pytest.approx(
        [curve[-1][1] for curve in by_trials]
    )


def test_tau_against_score_has_a_log_axis_and_a_colour_for_each_searcher(opened, study, tmp_path):
    tab = follow_link(opened, get_link(opened, "trials", "ecoli3"))
    [traces] = plotted(tab, n_charts=1, n_traces=len(SEARCHERS))
    tab.screenshot(path=tmp_path / "trials.png")
    trials = [
        (float(run.data.params["tau"]), run.data.metrics["score"])
        for run in get_mlflow_runs(study[0])[1]["trial"]
        if run.data.tags["dataset"] == "ecoli3"
    ]
    points = [(x, y) for trace in traces for x, y in trace if not math.isnan(y)]
    assert len(points) > 100 and sorted(points) == sorted(trials)
    chart = tab.locator(".js-plotly-plot")
    assert chart.evaluate("chart => chart.layout.xaxis.type") == "log"
    colours = chart.evaluate("chart => chart.data.map(trace => trace.marker.color)")
    assert {SEARCHER_COLOURS[searcher] for searcher in SEARCHERS} <= set(colours)


def test_method_links_to_its_best_trial(opened, study):
    opened.get_by_role("link", name="glass0 · scl · tpe").click()
    link = opened.get_by_role("link", name=re.compile(r"^trial \d+$")).first
    name = link.inner_text()
    follow_link(opened, link).get_by_text(re.compile(rf"^{name} · 0\.\d+")).first.wait_for()


def test_section_links_work_in_the_report_artifact(opened):
    tab = follow_link(opened, opened.get_by_role("link", name="Report", exact=True))
    report = tab.frame_locator("iframe.mlflow-html-iframe")
    report.get_by_role("link", name="Repeat it").click()
    expect(report.get_by_role("heading", name="Repeat it")).to_be_in_viewport()


def test_chosen_tau_against_imbalance_is_one_click_away(opened, study, tmp_path):
    tab = follow_link(opened, opened.get_by_role("link", name="Chosen τ against imbalance"))
    [[points]] = plotted(tab, n_charts=1, n_traces=1)
    tab.screenshot(path=tmp_path / "imbalance.png")
    counts = [dataset["classes"].values() for dataset in study[1]["datasets"].values()]
    assert len(points) == len(DATASETS) * len(SEARCHERS)
    assert {x for x, _ in points} == {max(n) / min(n) for n in counts}


def test_comparison_of_runs_begins_with_score_runtime_and_tau(opened):
    for row in range(len(SEARCHERS)):
        opened.locator(f"[row-index='{row}'] input[type=checkbox]").first.check()
    opened.get_by_role("button", name="Compare", exact=True).click()
    expect(opened.locator(".pcp-plot .axis-title")).to_have_text(
        ["searcher", "1. test.roc_auc"], timeout=60_000
    )
    first_metrics = opened.locator("a[href*='/metric']").all_inner_texts()[:3]
    assert first_metrics == ["1. test.roc_auc", "2. compute_seconds", "3. chosen.tau"]


def open_view_from_menu(page, name):
    page.get_by_test_id("saved-views-trigger").click()
    page.get_by_role("menu").get_by_text(name, exact=True).click()


def reload_page(page):
    page.reload()


def open_run_and_go_back(page):
    page.get_by_role("link", name="ecoli3 · scl · tpe").first.click()
    page.get_by_text("About this run").wait_for()
    page.go_back()


@pytest.mark.parametrize("leave_and_return", [reload_page, open_run_and_go_back])
def test_table_and_menus_chart_survive_reload_and_back(opened, leave_and_return):
    scores = cells(opened, "metrics.`test.roc_auc`")
    leave_and_return(opened)
    assert cells(opened, "metrics.`test.roc_auc`") == scores

    open_view_from_menu(opened, "Curves on ecoli3")
    charts = plotted(opened, n_charts=2, n_traces=len(SEARCHERS))
    leave_and_return(opened)
    assert plotted(opened, n_charts=2, n_traces=len(SEARCHERS)) == charts

    open_view_from_menu(opened, "Methods")
    assert cells(opened, "metrics.`test.roc_auc`") == scores


def test_edited_filter_survives_a_reload(opened):
    search_box = opened.get_by_test_id("search-box")
    search_box.fill("tags.level = 'summary' and tags.searcher = 'ga'")
    search_box.press("Enter")
    scores = opened.locator("[role=gridcell][col-id='metrics.`test.roc_auc`']")
    expect(scores).to_have_count(len(DATASETS), timeout=60_000)
    opened.reload()
    expect(scores).to_have_count(len(DATASETS), timeout=60_000)
