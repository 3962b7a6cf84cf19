"""Trainables for a logical GPU."""

import os
from pathlib import Path

from plugins import Toy

from skewtune.errors import InputError

ILLEGAL_ACCESS = "CUDA error: an illegal memory access was encountered"


class StickyErrorToy(Toy):
    """The first process to fit one fails in every later CUDA call, as after an illegal access.

    `marker` is a file that holds that process's id.
    """

    def __init__(self, marker):
        super().__init__(stacked=True)
        self.marker = Path(marker)

    def check_device(self, device):
        if self._has_failed():
            raise InputError(f"cannot train on {device}: {ILLEGAL_ACCESS}")

    def fit(self, members, device):
        if not self.marker.exists():
            self.marker.write_text(str(os.getpid()))
        if self._has_failed():
            raise RuntimeError(ILLEGAL_ACCESS)
        return super().fit(members, device)

    def _has_failed(self):
        return self.marker.exists() and self.marker.read_text() == str(os.getpid())


class NodeRecordingToy(Toy):
    """Writes the node and the visible GPUs of each worker to a file in `directory`."""

    def __init__(self, directory, uses_gpu):
        super().__init__()
        self.directory, self.uses_gpu = Path(directory), uses_gpu

    def fit(self, members, device):
        import ray

        node_type = ray.get_runtime_context().get_node_labels()["type"]
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        (self.directory / f"{os.getpid()}.txt").write_text(f"{device} on {node_type}: {visible!r}")
        return super().fit(members, device)
