"""The keys of every run that a study has created, so that a purged run is not created again.

`mlflow gc` leaves no trace of a run. The index is stored in the experiment's tags, so it is backed
up and restored together with the runs.
"""

import hashlib
from collections.abc import Iterable, Mapping
from itertools import batched

# MLflow's pages hide tags with the prefix `mlflow.`.
TAG_PREFIX = "mlflow.skewtune.runIndex."
# With separators that is 4,939 characters, and every backend accepts a tag of 5,000.
DIGEST_LENGTH, DIGESTS_PER_TAG = 12, 380


class RunIndex:
    """An append-only set of run keys. Adding a key changes only the last tag."""

    def __init__(self, study_id: str, experiment_tags: Mapping[str, str]) -> None:
        self._study_id = study_id
        self._digests = dict.fromkeys(
            digest
            for name, value in sorted(experiment_tags.items())
            if name.startswith(TAG_PREFIX)
            for digest in value.split()
        )

    def __contains__(self, key: str) -> bool:
        return self._hash_key(key) in self._digests

    def add(self, key: str) -> None:
        self._digests[self._hash_key(key)] = None

    def to_tags(self, excluded_keys: Iterable[str] = ()) -> dict[str, str]:
        excluded = set(map(self._hash_key, excluded_keys))
        digests = (digest for digest in self._digests if digest not in excluded)
        return {
            f"{TAG_PREFIX}{number:04}": " ".join(batch)
            for number, batch in enumerate(batched(digests, DIGESTS_PER_TAG))
        }

    def _hash_key(self, key: str) -> str:
        return hashlib.sha256(f"{self._study_id}/{key}".encode()).hexdigest()[:DIGEST_LENGTH]
