"""What a selection stores in addition to its metrics. Planning lists them for each selection."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from skewtune.data.columns.schema import Schema
from skewtune.models.inference import explain
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.profile import Profile
from skewtune.platform.pipeline.selection_ensemble import SelectionEnsemble
from skewtune.platform.pipeline.threshold_data import ThresholdData
from skewtune.storage.records import SelectionResult


@dataclass(frozen=True)
class FinalEnsemble:
    """An ensemble after its threshold has been fitted."""

    ensemble: SelectionEnsemble
    decision: Decision
    threshold_data: ThresholdData | None


class Export:
    needs_model: ClassVar[bool] = True

    def extend_result(self, result: SelectionResult, final: FinalEnsemble) -> SelectionResult:
        return result

    def serialize_model(self, final: FinalEnsemble) -> bytes | None:
        return None

    def measure_model(self, model_file: bytes, final: FinalEnsemble) -> dict[str, float]:
        return {}


@dataclass(frozen=True)
class ModelFileExport(Export):
    schema: dict[str, Any]

    def serialize_model(self, final: FinalEnsemble) -> bytes:
        from skewtune.models.inference.archive import serialize_verified

        scores, decision = final.ensemble.plan.scores, final.ensemble.plan.decision
        predicted = None if scores is None else decision.predict_labels(decision.calibrate(scores))
        x = final.ensemble.rows.train_x
        profile = Profile.from_rows(Schema.model_validate(self.schema), x, predicted)
        model = final.ensemble.build_model(final.decision)
        return serialize_verified(model, self.schema, profile, x)

    def measure_model(self, model_file: bytes, final: FinalEnsemble) -> dict[str, float]:
        return {"model_bytes": len(model_file)}


@dataclass(frozen=True)
class LatencyExport(Export):
    """The saved model's time for one record, for the report."""

    schema: dict[str, Any]

    def measure_model(self, model_file: bytes, final: FinalEnsemble) -> dict[str, float]:
        from skewtune.models.inference.archive import load_built_in_model
        from skewtune.models.latency import measure_latency

        model = load_built_in_model(model_file) or final.ensemble.build_model(final.decision)
        schema = Schema.model_validate(self.schema)
        return {"latency_ms": 1000 * measure_latency(model, schema, final.ensemble.rows.train_x)}


@dataclass(frozen=True)
class EffectsExport(Export):
    """Each column's effect on the prediction, for the report."""

    schema: dict[str, Any]

    def extend_result(self, result: SelectionResult, final: FinalEnsemble) -> SelectionResult:
        model, rows = final.ensemble.build_model(final.decision), final.ensemble.rows
        schema = Schema.model_validate(self.schema)
        effects = explain.compute_effects(model, schema, rows.train_x, rows.train_y)
        return replace(result, effects=effects)


class EmbeddingExport(Export):
    """The t-SNE projections of the training rows, for the report."""

    def extend_result(self, result: SelectionResult, final: FinalEnsemble) -> SelectionResult:
        model, rows = final.ensemble.build_model(final.decision), final.ensemble.rows
        projections = explain.project_embedding(model, rows.train_x, rows.train_y)
        return replace(result, arrays=result.arrays | projections)


class ThresholdDataExport(Export):
    """The scores from which `refit` sets another threshold without training."""

    needs_model = False

    def extend_result(self, result: SelectionResult, final: FinalEnsemble) -> SelectionResult:
        if final.threshold_data is None:
            return result
        return replace(result, arrays=result.arrays | final.threshold_data.get_arrays())
