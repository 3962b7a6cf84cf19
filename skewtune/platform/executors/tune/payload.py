"""What every Ray worker receives once: the families, and the plug-in files that it may lack."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ray import cloudpickle

from skewtune import plugins
from skewtune.trainables.base import Trainable


@dataclass(frozen=True)
class WorkerPayload:
    plugin_files: dict[str, str]
    pickled_families: bytes  # Unpickling may import `plugin_files`.

    @classmethod
    def from_families(cls, families: Sequence[Trainable]) -> "WorkerPayload":
        return cls(plugins.read_added_source_files(), cloudpickle.dumps(families))

    def load_families(self, plugin_directory: Path) -> Sequence[Trainable]:
        for name, source in self.plugin_files.items():
            (plugin_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (plugin_directory / name).write_text(source, encoding="utf-8")
        if self.plugin_files:
            plugins.add_import_directory(plugin_directory)
        return cloudpickle.loads(self.pickled_families)
