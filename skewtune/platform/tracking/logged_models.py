"""Lists a study's final models in MLflow's Models tab."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput

from skewtune.platform.tracking.pagination import iterate_results
from skewtune.platform.tracking.run_builder import make_summary_key
from skewtune.platform.tracking.runs import KEY_TAG, NAME_LENGTH, TAG_LENGTH, to_safe_strings
from skewtune.results.method_results import MethodResult


class LoggedModels:
    """The logged models that skewtune has created in one experiment."""

    def __init__(self, client: MlflowClient, experiment: str) -> None:
        self._client, self._experiment = client, experiment

    def replace(self, result: MethodResult, run_id: str, model_directory: Path) -> None:
        """Log the model, and delete the method's outdated or partly written ones."""
        tags = to_safe_strings({KEY_TAG: make_summary_key(result.key)}, TAG_LENGTH)
        for model in list(self._iterate_models()):
            if model.tags[KEY_TAG] == tags[KEY_TAG]:
                self._client.delete_logged_model(model.model_id)
        name = re.sub(r"""[/:.%"']""", "_", " · ".join(result.key[:3]))[:NAME_LENGTH]
        params = to_safe_strings(result.best_config or {}, TAG_LENGTH)
        model = self._client.create_logged_model(self._experiment, name, run_id, tags, params)
        self._client.log_model_artifacts(model.model_id, str(model_directory))
        self._client.finalize_logged_model(model.model_id, "READY")
        self._client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])

    def list_ids(self) -> list[str]:
        return [model.model_id for model in self._iterate_models()]

    def _iterate_models(self) -> Iterator[LoggedModel]:
        search = partial(self._client.search_logged_models, [self._experiment])
        return (model for model in iterate_results(search) if KEY_TAG in model.tags)
