"""A study's MLflow experiment. It is found by tag, so a user may rename it."""

from functools import partial

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType

from skewtune.platform.tracking.markdown import merge_description
from skewtune.platform.tracking.pagination import iterate_pages
from skewtune.platform.tracking.runs import NOTE_TAG, STUDY_TAG, get_study_id
from skewtune.storage.database import StudyDatabase

# So that MLflow's list of experiments opens this one on its runs.
KIND_TAG = {"mlflow.experimentKind": "custom_model_development"}


class StudyExperiment:
    """Opens the experiment: restores it if it is deleted, and creates it if it is missing.

    Parameters
    ----------
    client : MlflowClient
    database : StudyDatabase
    shared : bool
        Whether other studies may use the same tracking store.
    artifacts : str or None
        Where a new experiment keeps its artifacts. None leaves it to the server.

    Attributes
    ----------
    id : str
    tags : dict
    artifact_location : str
    created : int
        Milliseconds since 1970.
    """

    def __init__(
        self, client: MlflowClient, database: StudyDatabase, shared: bool, artifacts: str | None
    ) -> None:
        self._client = client
        study, name = get_study_id(database), str(database.get_spec().name)
        if shared:
            name = f"{name}-{study[:8]}"
        elif name == "Default":  # MLflow's own
            name = "Default study"
        tags = {STUDY_TAG: study} | KIND_TAG
        tag_filter = f"tags.`{STUDY_TAG}` = '{study}'"
        tagged = client.search_experiments(ViewType.ALL, 1, tag_filter)
        experiment = tagged[0] if tagged else client.get_experiment_by_name(name)
        if not experiment and database.count_trials():
            experiment = _find_by_runs(client, tag_filter)
        if not experiment:
            experiment = client.get_experiment(client.create_experiment(name, artifacts, tags))
        self.id, self.tags = experiment.experiment_id, dict(experiment.tags)
        self.artifact_location = experiment.artifact_location
        self.created = experiment.creation_time or 0
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(self.id)
        self.set_tags(tags)

    def set_tags(self, tags: dict[str, str]) -> None:
        for name, value in tags.items():
            if self.tags.get(name) != value:
                self._client.set_experiment_tag(self.id, name, value)
                self.tags[name] = value

    def set_description(self, markdown: str) -> None:
        """Keep the text that a user has appended."""
        self.tags = dict(self._client.get_experiment(self.id).tags)
        self.set_tags({NOTE_TAG: merge_description(markdown, self.tags.get(NOTE_TAG, ""))})


def _find_by_runs(client: MlflowClient, run_filter: str) -> Experiment | None:
    """Find an experiment that has neither the study's tag nor its name."""
    for page in iterate_pages(partial(client.search_experiments, ViewType.ALL)):
        experiments = {experiment.experiment_id: experiment for experiment in page}
        if runs := client.search_runs(list(experiments), run_filter, ViewType.ALL, max_results=1):
            return experiments[runs[0].info.experiment_id]
    return None
