"""What a migrated study cannot share with results that are computed today."""

from collections.abc import Collection

import numpy as np

from skewtune.data.dataset import Dataset
from skewtune.data.encoding import MAX_LEVELS
from skewtune.errors import InputError
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import BASELINE, SelectionKey

ORIGINAL_FORMAT = "began_in_format"
# Format 1 fitted SVMs on more rows than this with another solver.
FORMAT_1_SVM_ROWS = 5000


def is_migrated(database: StudyDatabase) -> bool:
    return bool(database.get_metadata(ORIGINAL_FORMAT))


def check_scores_are_comparable(
    database: StudyDatabase, dataset: Dataset, families: Collection[str]
) -> None:
    """Raise `InputError` if the stored scores on `dataset` came from another implementation."""
    if database.get_metadata(ORIGINAL_FORMAT) != 1:
        return
    has_large_svm = len(dataset.y) > FORMAT_1_SVM_ROWS and any("svm" in name for name in families)
    categories = np.nan_to_num(dataset.x[:, dataset.categorical])
    if has_large_svm or categories.max(initial=0) >= MAX_LEVELS:
        raise InputError(
            f"0.1.0 scored {dataset.name} by another implementation (it has a column of over "
            f"{MAX_LEVELS} categories, or SVMs on over {FORMAT_1_SVM_ROWS:,} rows), and their "
            "scores cannot be mixed; start a new study"
        )


def find_outdated_results(
    database: StudyDatabase, planned: Collection[SelectionKey]
) -> set[SelectionKey]:
    """Return the selections to run again if `planned` is to be completed.

    Format 1's baseline was uncalibrated, so its folds must not be averaged with new ones.
    """
    if database.get_metadata(ORIGINAL_FORMAT) != 1:
        return set()
    results = {key: result for _, key, result in database.iterate_selections() if result}
    baselines = [key for key in planned if key.model == BASELINE]
    if all(key in results for key in baselines):
        return set()
    return {
        key for key in baselines if key in results and not results[key].decision.get("calibrated")
    }
