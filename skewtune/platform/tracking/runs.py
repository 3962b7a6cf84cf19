"""Writes MLflow runs idempotently, however often the mirror is restarted.

Each run is tagged with a key and a digest of its content. Existing runs are read from MLflow, and
`RunIndex` tells a purged run from one that was never created. MLflow cannot change a run's start or
params, nor remove a metric's values, so an outdated run is deleted and created again.
"""

import hashlib
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from skewtune.platform.tracking.markdown import merge_description
from skewtune.platform.tracking.run_index import RunIndex
from skewtune.platform.tracking.stores.base import PARENT_TAG, MetricPoint, RunTermination, Store
from skewtune.storage.database import StudyDatabase
from skewtune.storage.secrets import remove_secrets

STUDY_TAG, KEY_TAG, DIGEST_TAG = "skewtune.study", "skewtune.key", "skewtune.stamp"
NOTE_TAG = "mlflow.note.content"
REPLACED = "replaced"  # the key of a run that has been replaced

# The largest lengths that every MLflow backend accepts.
NAME_LENGTH, PARAM_LENGTH, TAG_LENGTH = 250, 6000, 5000


def get_study_id(database: StudyDatabase) -> str:
    """The value of `STUDY_TAG`."""
    return database.get_metadata("id", "unnamed")


@dataclass(frozen=True)
class RunHeader:
    """What is known of a run when it starts."""

    key: str
    name: str
    started: float  # seconds since 1970
    tags: Mapping[str, Any]
    parent: "RunHeader | None" = None


@dataclass(frozen=True)
class RunContent:
    """What is known of a run when it has ended. None and NaN are left out of `metrics`."""

    status: str  # MLflow's: FINISHED, FAILED or KILLED
    seconds: float
    metrics: Mapping[str, float | None]
    params: Mapping[str, Any]
    tags: Mapping[str, Any]
    curves: list[MetricPoint] = field(default_factory=list)  # NaN is a gap in the line

    def compute_digest(self) -> str:
        """The value of `DIGEST_TAG`.

        The hashed text is a stored format: a change would replace every existing run, and its id.
        """
        points = ", ".join(
            f"Point(name={name!r}, value={value!r}, step={step!r})"
            for name, value, step in self.curves
        )
        text = (
            f"Content(status={self.status!r}, seconds={self.seconds!r}, figures={self.metrics!r}, "
            f"params={self.params!r}, tags={self.tags!r}, curves=[{points}])"
        )
        return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass
class _RunState:
    id: str
    start: int
    parent: str | None
    digest: str | None = None
    running: bool = True
    deleted: bool = False  # by a user, so it is not written again
    note: str | None = None  # its description


class RunWriter:
    """A study's runs in a store."""

    def __init__(self, store: Store, study: str, index: RunIndex) -> None:
        self._store, self._study, self._index = store, study, index
        self.written_count = 0
        self._states: dict[str, _RunState] = {}
        stored_runs = store.iterate_runs((STUDY_TAG, KEY_TAG, DIGEST_TAG, PARENT_TAG, NOTE_TAG))
        # An interrupted replacement leaves two runs with one key. The one with a digest is kept.
        for run in sorted(stored_runs, key=lambda run: DIGEST_TAG not in run.tags):
            tags = run.tags
            if tags.get(STUDY_TAG) != study:
                continue
            key = tags[KEY_TAG]
            if key != REPLACED and key not in self._states:
                index.add(key)
                self._states[key] = _RunState(
                    run.id,
                    run.start,
                    parent=tags.get(PARENT_TAG),
                    digest=tags.get(DIGEST_TAG),
                    running=run.running,
                    deleted=run.deleted,
                    note=tags.get(NOTE_TAG),
                )
            elif not run.deleted:  # restoring an experiment restores all its runs
                self._delete_replaced_run(run.id)

    def get_run_id(self, key: str) -> str | None:
        """None if there is no such run, or a user has deleted it."""
        state = self._states.get(key)
        return state.id if state and not state.deleted else None

    def write(
        self, header: RunHeader, content: RunContent, attach: Callable[[str], None] | None = None
    ) -> None:
        """Create or update the run. If it is written, `attach` is called with its id."""
        state = self._open(header)
        if state is None or state.deleted:
            return
        digest = content.compute_digest()
        if state.digest not in (None, digest) or state.start != _to_milliseconds(header.started):
            state = self._replace(header)
        elif (parent := self._open_parent(header)) and state.parent != parent:
            self._set_parent(state, parent)
        if not state.running and state.digest:
            return
        if attach:
            self._store.commit()
            attach(state.id)
        self._store.end(state.id, _build_termination(header, content, digest))
        state.digest, state.running = digest, False
        self.written_count += 1

    def set_description(self, key: str, markdown: str | None) -> None:
        """Keep the text that a user has appended, even if `markdown` must then be left out."""
        state = self._states.get(key)
        if markdown and state and not state.deleted:
            note = merge_description(remove_secrets(markdown), state.note or "")
            if note != state.note and len(note) <= TAG_LENGTH:
                self._store.set_tag(state.id, NOTE_TAG, note)
                state.note = note

    def _open(self, header: RunHeader) -> _RunState | None:
        """Return the run, which is created if it has never existed. None if it has been purged."""
        if header.key not in self._index:
            return self._create_run(header)
        return self._states.get(header.key)

    def _open_parent(self, header: RunHeader) -> str | None:
        """Return the parent's id. None if there is no parent, or it has been purged."""
        parent = self._open(header.parent) if header.parent else None
        return parent.id if parent else None

    def _create_run(self, header: RunHeader) -> _RunState:
        parent = self._open_parent(header)
        links = {STUDY_TAG: self._study, KEY_TAG: header.key, PARENT_TAG: parent}
        tags = to_safe_strings({**header.tags, **links}, TAG_LENGTH)
        start = _to_milliseconds(header.started)
        run = self._store.create(header.name[:NAME_LENGTH], start, tags)
        self._index.add(header.key)
        self._states[header.key] = _RunState(run, start, parent)
        return self._states[header.key]

    def _delete_replaced_run(self, run_id: str) -> None:
        self._store.set_tag(run_id, KEY_TAG, REPLACED)
        self._store.delete(run_id)

    def _replace(self, header: RunHeader) -> _RunState:
        """The new run is created first, so that a failure cannot make the key appear purged."""
        old = self._states[header.key]
        new = self._create_run(header)
        if old.note:
            self._store.set_tag(new.id, NOTE_TAG, old.note)
            new.note = old.note
        self._delete_replaced_run(old.id)
        if not header.key.startswith("trial/"):
            for child in self._states.values():
                if child.parent == old.id and not child.deleted:
                    self._set_parent(child, new.id)
        return new

    def _set_parent(self, child: _RunState, parent: str) -> None:
        self._store.set_tag(child.id, PARENT_TAG, parent)
        child.parent = parent


def _build_termination(header: RunHeader, content: RunContent, digest: str) -> RunTermination:
    metrics = [
        MetricPoint(name, value)
        for name, value in content.metrics.items()
        if value is not None and not math.isnan(value)
    ]
    points = [
        MetricPoint(sanitize_name(name), float(value), step)
        for name, value, step in [*metrics, *content.curves]
        if not math.isinf(value)
    ]
    # None is a valid parameter value.
    params = to_safe_strings(
        {name: str(value) for name, value in content.params.items()}, PARAM_LENGTH
    )
    tags = to_safe_strings({**content.tags, DIGEST_TAG: digest}, TAG_LENGTH)
    end = _to_milliseconds(header.started) + _to_milliseconds(content.seconds)
    return RunTermination(content.status, end, points, params, tags)


def sanitize_name(name: str) -> str:
    """Convert `name` to a valid key of a metric, param or tag."""
    return re.sub(r"[^\w\-.: ]", "_", name)[:NAME_LENGTH]


def to_safe_strings(values: Mapping[str, Any], length: int) -> dict[str, str]:
    """Remove credentials, since an error or a parameter may quote a URI and servers are shared."""
    return {
        sanitize_name(name): remove_secrets(str(value))[:length]
        for name, value in values.items()
        if value is not None
    }


def _to_milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
