"""Logs a summary run's dataset, model, trials and report."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput

from skewtune.data.writing import write_csv
from skewtune.platform.tracking import model
from skewtune.platform.tracking.addresses import build_artifact_url, build_model_url
from skewtune.platform.tracking.experiment import StudyExperiment
from skewtune.platform.tracking.logged_models import LoggedModels
from skewtune.platform.tracking.timeline import Timeline
from skewtune.reporting.files import list_report_files
from skewtune.results.method_results import MethodResult
from skewtune.results.methods import Method
from skewtune.results.trials import iterate_trial_frames
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.provenance import build_rerun_files

MODEL, REPORT_TAG = "model", "skewtune.report"
RERUN_DIRECTORY, RERUN_TAG = "study", "skewtune.rerun"


class Artifacts:
    """Logs through MLflow's client, which resolves the server's artifact store."""

    def __init__(
        self,
        client: MlflowClient,
        experiment: StudyExperiment,
        directory: StudyDirectory,
        database: StudyDatabase,
        timeline: Timeline,
    ) -> None:
        self._client, self._directory, self._database = client, directory, database
        self._experiment, self._timeline = experiment, timeline
        self._logged_models = LoggedModels(client, experiment.id)
        self._datasets = database.get_datasets()

    def compute_model_digest(self, result: MethodResult) -> str | None:
        """None if the method saved no model."""
        file = self._find_model_file(result)
        return _compute_digest(file) if file else None

    def attach(self, result: MethodResult, run_id: str, with_trials: bool) -> None:
        name = result.key.dataset
        digest = self._datasets[name]["digest"][:8]  # as long as MLflow's own, to fit its column
        dataset = Dataset(name, digest, source_type="code", source=json.dumps({"tags": {}}))
        self._client.log_inputs(run_id, [DatasetInput(dataset)])
        with tempfile.TemporaryDirectory() as temporary_directory:
            if file := self._find_model_file(result):
                model.save_mlflow_model(
                    file, Path(temporary_directory, MODEL), metadata=result.decision
                )
                self._logged_models.replace(result, run_id, Path(temporary_directory, MODEL))
            if with_trials:
                self._write_trials(result.method, Path(temporary_directory, "trials.csv"))
            if file or with_trials:
                self._client.log_artifacts(run_id, temporary_directory)

    def store_report(self, run_id: str) -> dict[str, str]:
        """Log the report and its files to `run_id`, since an experiment has no artifacts.

        Return their URLs by title.
        """
        directory, experiment = self._directory, self._experiment
        if not directory.report_file.exists():
            return {}
        files = {file.relative_to(directory.path): file for file in list_report_files(directory)}
        stored = f"{run_id} {_compute_digest(*files.values())}"
        if experiment.tags.get(REPORT_TAG) != stored:
            with tempfile.TemporaryDirectory() as temporary_directory:
                for name, file in files.items():
                    Path(temporary_directory, name).parent.mkdir(exist_ok=True)
                    shutil.copyfile(file, Path(temporary_directory, name))
                self._client.log_artifacts(run_id, temporary_directory)
            experiment.set_tags({REPORT_TAG: stored})
        names = {"Report": directory.report_file.name, "Figures": "figures", "Tables": "tables"}
        return {
            title: build_artifact_url(experiment.id, run_id, name)
            for title, name in names.items()
            if any(path.parts[0] == name for path in files)
        }

    def find_model_page(self) -> dict[str, str]:
        """By title, the URL of the only logged model, or of the list of several."""
        match self._logged_models.list_ids():
            case []:
                return {}
            case [model_id]:
                return {"Model": build_model_url(self._experiment.id, model_id)}
            case _:
                return {"Models": build_model_url(self._experiment.id)}

    def store_rerun_files(self, run_id: str) -> None:
        """Log the study file, its provenance and its plug-ins below `RERUN_DIRECTORY`."""
        files, experiment = build_rerun_files(self._database), self._experiment
        stored = f"{run_id} {hashlib.sha256(repr(files).encode()).hexdigest()[:16]}"
        if experiment.tags.get(RERUN_TAG) != stored:
            for name, text in files.items():
                self._client.log_text(run_id, text, f"{RERUN_DIRECTORY}/{name}")
            experiment.set_tags({RERUN_TAG: stored})

    def _write_trials(self, method: Method, file: Path) -> None:
        frames = iterate_trial_frames(self._database, method.selections, self._timeline.executions)
        with file.open("w", newline="", encoding="utf-8") as table:
            write_csv(frames, table)

    def _find_model_file(self, result: MethodResult) -> Path | None:
        """None for a missing or damaged file, which must not stop the rest of the mirror."""
        name = result.model_file
        file = self._directory.path / name if name else None
        return file if file and model.is_readable(file) else None


def _compute_digest(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
