"""Start-up helpers for the processes of this package."""

import atexit
import gc
import os
from pathlib import Path


def reduce_garbage_collection() -> None:
    """Raise the GC threshold: scanning the long-lived objects takes a fifth of import time."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def count_usable_cpus() -> int:
    """Return the CPU count within this process's affinity and its container's quota."""
    from joblib import cpu_count

    return cpu_count()


def get_cache_directory() -> Path:
    """Return the directory for files that can be rebuilt or downloaded. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "skewtune").absolute()
