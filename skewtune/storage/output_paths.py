"""Keeps results out of the temporary directory of `ray job submit --working-dir`."""

from itertools import pairwise
from pathlib import Path

from skewtune.errors import InputError

# Ray unpacks a job's `working_dir` below these directories of its session, and later deletes it.
RAY_WORKING_DIRECTORY_PARTS = ("runtime_resources", "working_dir_files")


def get_default_studies_directory() -> Path:
    """`./studies`, or `~/studies` if Ray will delete the current directory."""
    directory = Path("studies")
    return Path.home() / directory if _is_in_ray_working_directory(directory) else directory


def check_output_path(path: Path) -> None:
    """Raise `InputError` if Ray will delete `path`."""
    if _is_in_ray_working_directory(path):
        raise InputError(
            f"cannot write to {path}: it is in the job's copy of --working-dir, which Ray deletes. "
            f"Use a path outside it, such as {Path.home() / path.name}"
        )


def _is_in_ray_working_directory(path: Path) -> bool:
    return RAY_WORKING_DIRECTORY_PARTS in pairwise(path.resolve().parts)
