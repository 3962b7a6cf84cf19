"""Reads and writes the zip container of a model file."""

import io
import zipfile
from collections.abc import Mapping

import numpy as np

from skewtune.models.inference.checks import require

# The decompressed size is limited to `BASE_BUDGET_BYTES` plus `MAX_COMPRESSION_RATIO` times the
# zip's size. An array of zeros has a ratio of about 230.
BASE_BUDGET_BYTES, MAX_COMPRESSION_RATIO = 2**28, 300


class ZipReader:
    """Reads at most `budget` decompressed bytes, so that a zip bomb cannot exhaust memory."""

    def __init__(self, content: bytes, budget: int | None = None) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self.budget = (
            BASE_BUDGET_BYTES + MAX_COMPRESSION_RATIO * len(content) if budget is None else budget
        )

    def read(self, name: str) -> bytes:
        entry = self._zip.getinfo(name)
        self.budget -= entry.file_size
        require(self.budget >= 0, "it exceeds the decompressed size limit")
        # With other methods, zipfile does not limit how much it decompresses at once.
        methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        require(entry.compress_type in methods, f"{name} has an unsupported compression method")
        with self._zip.open(entry) as file:
            return file.read(entry.file_size)

    def read_array(self, name: str) -> np.ndarray:
        array = np.lib.format.read_array(io.BytesIO(self.read(name)), allow_pickle=False)
        # An empty array of any width has no bytes, but a sum along its empty axis allocates them.
        require(array.nbytes > 0 or max(array.shape, default=0) < 10**6, f"{name} is too wide")
        return array


def build_zip(files: Mapping[str, bytes], compressed: bool = True) -> bytes:
    """Build a zip without timestamps, so that equal `files` give equal bytes."""
    method = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    return buffer.getvalue()
