"""Resolves a study's modes into the objects that run its steps.

This is the last code that tests for a paper's protocol, the baseline, bagging, a replay or a refit.
"""

from dataclasses import replace

from skewtune.platform.pipeline.ensemblers import BaggingEnsembler, RefitEnsembler
from skewtune.platform.pipeline.evaluators import (
    Evaluator,
    HeldOutEvaluator,
    PaperEvaluator,
    RecordingEvaluator,
)
from skewtune.platform.pipeline.exports import (
    EffectsExport,
    EmbeddingExport,
    Export,
    LatencyExport,
    ModelFileExport,
    ThresholdDataExport,
)
from skewtune.platform.pipeline.protocols import Protocol
from skewtune.platform.pipeline.steps import PipelineSteps
from skewtune.platform.pipeline.trace import NullTrace, Trace
from skewtune.platform.planning.searches import FINALIST_SHARE, SearchPlan
from skewtune.platform.planning.selections import Priority, SelectionPlan
from skewtune.storage.records import BASELINES
from skewtune.storage.spec import StudySpec


def resolve_steps(plan: SelectionPlan, spec: StudySpec) -> SelectionPlan:
    is_searched = plan.searches[0].trials > 0
    evaluator = _resolve_evaluator(spec, plan.splitter.protocol, is_searched)
    return replace(
        plan,
        searches=_resolve_finalists(plan, spec),
        steps=PipelineSteps(evaluator, _resolve_exports(plan, spec, is_searched)),
        priority=Priority.LOW if plan.key.model in BASELINES else Priority.NORMAL,
    )


def _resolve_exports(plan: SelectionPlan, spec: StudySpec, is_searched: bool) -> tuple[Export, ...]:
    exports: list[Export] = []
    if plan.schema:
        exports.append(ModelFileExport(plan.schema))
        if spec.explain and is_searched:
            exports += [EffectsExport(plan.schema), LatencyExport(plan.schema)]
    if plan.projects_embedding:
        exports.append(EmbeddingExport())
    if spec.deliver:
        exports.append(ThresholdDataExport())
    return tuple(exports)


def _resolve_finalists(plan: SelectionPlan, spec: StudySpec) -> tuple[SearchPlan, ...]:
    """Return the searches with their rule for choosing finalists, and the trace of that choice."""
    searches, is_ensemble = plan.searches, spec.ensemble and not plan.key.on_test
    # Among several families the ensemble's weights do the choosing, and the trials of a refit are
    # finalists already.
    keeps_all = len(searches) > 1 or spec.refit is not None
    return tuple(
        replace(
            search,
            max_finalists=search.trainable.n_refitted if is_ensemble else 1,
            keeps_portfolio=search.keeps_portfolio and is_ensemble,
            finalist_share=1 if keeps_all else FINALIST_SHARE,
            trace_type=Trace if spec.replay else NullTrace,
        )
        for search in searches
    )


def _resolve_evaluator(spec: StudySpec, protocol: Protocol, is_searched: bool) -> Evaluator:
    ensembler = BaggingEnsembler() if protocol.bagged else RefitEnsembler()
    if protocol.selects_on_test:
        return PaperEvaluator(ensembler)
    if spec.tabulate and is_searched:
        return RecordingEvaluator(ensembler)
    explains = spec.explain and spec.deliver
    return HeldOutEvaluator(ensembler, explains and is_searched, always_probes=explains)
