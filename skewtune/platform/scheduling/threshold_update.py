"""Sets a finished study's thresholds for another goal from its stored scores, without training."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from skewtune.atomic import write_atomically
from skewtune.metrics import WeightedLabels
from skewtune.models.inference import archive
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.goal import Goal
from skewtune.models.saved import Model
from skewtune.platform.pipeline.assessment import add_test_metrics, compute_bootstrap_sd
from skewtune.platform.pipeline.threshold_data import ThresholdData
from skewtune.platform.planning.goals import resolve_goal
from skewtune.platform.planning.source_study import SourceStudy
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import SelectionResult
from skewtune.storage.spec import StudySpec


@dataclass(frozen=True)
class ThresholdUpdate:
    """Each fold's threshold is fitted on its own training rows, as a search would fit it."""

    spec: StudySpec
    description: dict[str, Any]  # the dataset's, with the class to find
    results: dict[int, SelectionResult]  # by selection
    model: bytes

    @classmethod
    def from_source(
        cls, source: SourceStudy, spec: StudySpec, model: Model
    ) -> "ThresholdUpdate | None":
        """Return None if the stored scores are not sufficient for the goal."""
        description = source.about["description"]
        if positive := spec.datasets[0].positive:
            description |= {"positive": source.find_class(positive)}
        goal, results, file = resolve_goal(spec, description), {}, b""
        for id_, _, result in [*source.method.selections, *source.baseline]:
            assert result
            arrays = source.database.get_arrays(id_)
            threshold_data = ThresholdData.from_arrays(arrays)
            if not (threshold_data and threshold_data.supports(goal)):
                return None
            fitted = threshold_data.fit_decision(goal)
            decision = threshold_data.adjust_for_top_share(fitted, goal)
            results[id_] = _apply_threshold(replace(result, arrays=arrays), decision, goal)
            if result.model:
                file = _serialize_model(
                    model, decision, fitted.predict_labels(fitted.calibrate(threshold_data.scores))
                )
        return cls(spec, description, results, file)

    def write(self, source_database: StudyDatabase, directory: StudyDirectory) -> None:
        """An interrupted update can be rerun if the database is missing, or else resumed."""
        (name,) = [result.model for result in self.results.values() if result.model]
        with write_atomically(directory.database_file) as temporary_path:
            self._write_database(source_database, temporary_path)
        directory.replace(f"models/{Path(name).name}", self.model)

    def _write_database(self, source_database: StudyDatabase, path: Path) -> None:
        dataset = str(self.spec.datasets[0].name)
        source_database.copy(path, dataset, self.results)
        with StudyDatabase(path, write=True) as database, database.transaction():
            database.set_metadata("spec", self.spec.to_stored_fields())
            for key in ("id", "command", "withheld"):
                database.remove_metadata(key)
            database.set_dataset(
                dataset, database.get_datasets()[dataset]["digest"], self.description, None
            )
            for id_, result in self.results.items():
                database.set_result(id_, result)
                for search, *_, state in database.get_searches(id_):
                    assert state
                    # Only the source study resumes a search that a time budget ended.
                    database.end_search(search, replace(state, cut=False))


def _apply_threshold(result: SelectionResult, decision: Decision, goal: Goal) -> SelectionResult:
    result, arrays = replace(result, decision=decision.describe()), result.arrays
    if not result.test:
        return result
    # The calibration is the same at any goal, and the raw scores were stored with less precision.
    truth, calibrated = WeightedLabels(arrays["y"], arrays.get("weights")), arrays["probabilities"]
    result = add_test_metrics(result, [truth], calibrated, replace(decision, calibrator=None), goal)
    arrays = arrays | {"predicted": result.arrays["predicted"]}
    return replace(result, arrays=arrays, bootstrap_sd=compute_bootstrap_sd(arrays, goal))


def _serialize_model(model: Model, decision: Decision, out_of_fold_labels: np.ndarray) -> bytes:
    profile = model.profile and model.profile.with_predicted_shares(
        out_of_fold_labels, model.schema
    )
    tuned = replace(model.tuned, decision=decision)
    return archive.serialize_model(tuned, model.schema.model_dump(mode="json"), profile)
