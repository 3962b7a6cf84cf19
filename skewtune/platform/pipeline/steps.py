"""The objects that implement a selection's steps. No step tests which ones it has."""

from dataclasses import dataclass

from skewtune.platform.pipeline.ensemblers import Ensembler
from skewtune.platform.pipeline.evaluators import Evaluator
from skewtune.platform.pipeline.exports import Export


@dataclass(frozen=True)
class PipelineSteps:
    evaluator: Evaluator
    exports: tuple[Export, ...] = ()

    @property
    def ensembler(self) -> Ensembler:
        return self.evaluator.ensembler

    @property
    def needs_model(self) -> bool:
        return self.evaluator.needs_model or any(export.needs_model for export in self.exports)
