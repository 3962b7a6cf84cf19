"""The stored views and the descriptions' links, resolved as MLflow's pages resolve them."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest
from mlflow_servers import run_mlflow_server
from records import get_mlflow_runs

from skewtune.platform.tracking.process import build_local_uri
from skewtune.platform.tracking.runs import NOTE_TAG
from skewtune.platform.tracking.views import VIEW_TAG
from skewtune.reporting.files import replace_report_files
from skewtune.reporting.styles import assign_searcher_styles

pytestmark = pytest.mark.filterwarnings("ignore:.*An input example was not provided")

MODEL = (
    Path(__file__).parents[2] / "storage/format-3/models/haberman-logistic-portfolio-27.skewtune"
)
# MLflow's pages load this many runs, and this many steps of a metric.
RUN_LIMIT, STEP_LIMIT = 100, 320


@pytest.fixture(scope="module")
def server_address(tmp_path_factory, empty_database):
    directory = tmp_path_factory.mktemp("server")
    file = shutil.copy(empty_database, directory)
    with run_mlflow_server(f"sqlite:///{file}", directory) as address:
        yield address


class Experiment:
    def __init__(self, study, uri=None):
        self.client, self.runs = get_mlflow_runs(study.folder.path, uri)
        (experiment,) = self.client.search_experiments(filter_string="name != 'Default'")
        self.id, self.description = experiment.experiment_id, experiment.tags[NOTE_TAG]
        views = [json.loads(text) for key, text in experiment.tags.items() if VIEW_TAG in key]
        self.views = {view["name"]: json.loads(view["state"]) for view in views}

    def list_runs(self, view_name):
        state = self.views[view_name]
        order = f"{state['orderByKey']} {'ASC' if state['orderByAsc'] else 'DESC'}"
        return self.client.search_runs(
            [self.id], state["searchFilter"], max_results=RUN_LIMIT, order_by=[order]
        )

    def read_chart(self, view_name):
        """The points of the view's first chart, by searcher."""
        chart, series = self.views[view_name]["compareRunCharts"][0], {}
        for run in self.list_runs(view_name):
            y = self.client.get_metric_history(run.info.run_id, chart["metricKey"])
            x = {point.step: point.step for point in y}
            if x_metric := chart["selectedXAxisMetricKey"]:
                history = self.client.get_metric_history(run.info.run_id, x_metric)
                x = {point.step: point.value for point in history}
            assert len(y) <= STEP_LIMIT
            points = [(x[point.step], point.value) for point in y if not math.isnan(point.value)]
            series[run.data.tags["searcher"]] = sorted(points)
        return series

    def list_linked_runs(self, run):
        run_ids = re.findall(r"/runs/(\w{32})\?", run.data.tags[NOTE_TAG])
        return [self.client.get_run(run_id) for run_id in run_ids]

    def list_trial_points(self, searcher):
        trials = [run.data for run in self.runs["trial"] if run.data.tags["searcher"] == searcher]
        return sorted((float(data.params["tau"]), data.metrics["score"]) for data in trials)


def assert_views_show_every_trial(experiment, trial_count):
    methods = experiment.list_runs("Methods")
    assert [run.data.tags["searcher"] for run in methods] == ["ga", "tpe"]
    for searcher, points in experiment.read_chart("τ against score on a").items():
        assert points == experiment.list_trial_points(searcher)
    curves = experiment.read_chart("Curves on a")
    assert [len(curves[searcher]) for searcher in ("ga", "tpe")] == [trial_count] * 2
    for run in [*methods, *experiment.runs["search"]]:
        linked = experiment.list_linked_runs(run)
        assert {trial.data.tags["trial"] for trial in linked} == {str(trial_count - 1)}
        assert {trial.data.tags["searcher"] for trial in linked} == {run.data.tags["searcher"]}
        assert {trial.info.lifecycle_stage for trial in linked} == {"active"}


@pytest.mark.parametrize("is_remote", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_views_during_a_study_at_its_end_and_after_a_resume(staged, request, is_remote):
    study = staged(seeds=2)
    uri = request.getfixturevalue("server_address") if is_remote else build_local_uri(study.folder)
    (study.folder.path / "models").mkdir()
    shutil.copy(MODEL, study.folder.path / "models/model.skewtune")
    with study.mirror(uri) as mirror:
        study.train(0, 1)
        mirror.sync()
        running = Experiment(study, uri)
        assert [run.info.status for run in running.list_runs("Methods")] == ["RUNNING"] * 2
        scores = [run.data.metrics["score"] for run in running.list_runs("Trials")]
        assert len(scores) == 8 and scores == sorted(scores, reverse=True)

        study.train(2, 3)
        study.end_searches()
        study.refit("models/model.skewtune")
        mirror.sync()
        assert_views_show_every_trial(Experiment(study, uri), trial_count=4)
        mirror.finalize()

    study.plan(6)
    study.train(4, 5)
    study.end_searches()
    study.refit("models/model.skewtune")
    study.folder.report_file.write_text("report")
    contents = {"figures/a.pdf": b"figure", "tables/a.tex": b"table"}
    replace_report_files(study.folder, contents)
    (study.folder.path / "tables/private.csv").touch()
    model_uri = study.finalize(uri)["model_uri"]
    resumed = Experiment(study, uri)
    assert_views_show_every_trial(resumed, trial_count=6)

    first_line = resumed.description.splitlines()[0]
    assert first_line.count("viewStateShareKey") == len(resumed.views) == 4
    (model,) = resumed.client.search_logged_models([resumed.id])
    assert model.status == "READY" and model_uri == f"runs:/{model.source_run_id}/model"
    assert f"[Model](#/experiments/{resumed.id}/models/{model.model_id}?" in first_line
    assert "MLmodel" in [
        file.path for file in resumed.client.list_logged_model_artifacts(model.model_id)
    ]
    links = re.findall(r"/runs/(\w+)/artifacts/(figures|tables)\?", first_line)
    stored = [file.path for link in links for file in resumed.client.list_artifacts(*link)]
    assert stored == list(contents)


@pytest.mark.parametrize(("trial_count", "plotted_count"), [(60, 60), (200, 150)])
def test_parameter_chart_is_not_limited_to_a_page_of_runs(staged, trial_count, plotted_count):
    study = staged()
    study.plan(trial_count)
    study.train(*range(trial_count))
    study.end_searches()
    study.refit()
    study.finalize()
    experiment = Experiment(study)
    assert len(experiment.runs["trial"]) > RUN_LIMIT
    chart = experiment.read_chart("τ against score on a")
    for searcher in ("tpe", "ga"):
        assert len(set(chart[searcher])) == plotted_count
        assert set(chart[searcher]) <= set(experiment.list_trial_points(searcher))


def test_method_has_one_chosen_value_and_its_searchers_colour(staged):
    study = staged(seeds=2).finish()
    study.finalize()
    styles = assign_searcher_styles(study.spec.searchers)
    runs = Experiment(study).runs
    for run in (run for level in runs.values() for run in level):
        assert run.data.tags["mlflow.runColor"] == styles[run.data.tags["searcher"]].colour
    for run in runs["summary"]:
        assert "best.tau" not in run.data.tags
        first_values = [run.data.metrics[name] for name in sorted(run.data.metrics)[:3]]
        names = "test.roc_auc", "compute_seconds", "chosen.tau"
        assert first_values == [run.data.metrics[name] for name in names]


def test_links_are_rewritten_and_a_users_note_is_kept(staged):
    study = staged().finish()
    study.finalize()
    experiment = Experiment(study)
    (run, _) = experiment.list_runs("Methods")
    experiment.client.set_tag(run.info.run_id, NOTE_TAG, run.data.tags[NOTE_TAG] + "Checked.")
    study.plan(5)
    study.train(4)
    study.end_searches()
    study.refit()
    study.finalize()
    note = experiment.list_runs("Methods")[0].data.tags[NOTE_TAG]
    assert "[trial 4]" in note and "[trial 3]" not in note and note.endswith("\n\nChecked.")
