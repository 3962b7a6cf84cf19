"""Plans the recording of a table, and its replay, which reads no dataset."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from skewtune.data.readers import sources
from skewtune.errors import InputError, make_unknown_name_error
from skewtune.platform.pipeline.protocols import Splitter, Untested
from skewtune.platform.planning.goals import have_equal_scoring, resolve_goal
from skewtune.platform.planning.schedulers import get_scheduler_spec
from skewtune.platform.planning.searches import parse_stored_space, plan_searches
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.schedulers.base import Scheduler
from skewtune.schedulers.registry import NONE
from skewtune.searchers.experience import SearchArchive
from skewtune.searchers.registry import DESIGN
from skewtune.storage.recorded_table import FoldKey, RecordedTable
from skewtune.storage.records import Report, SelectionKey
from skewtune.storage.spec import SearcherSpec, StudySpec

# Searchers are compared one trial at a time, at full length, on the best config alone.
COMPARISON_DEFAULTS: dict[str, Any] = {
    "preset": "tau",
    "trials": 30,
    "in_flight": 1,
    "halving": False,
    "ensemble": False,
    "deliver": False,
}
# Keys that a replay takes from its table.
TABLE_KEYS = ("preset", "set", "protocol", "folds", "inner_folds", "group_copies", "bagging")
TRAINING_ONLY_KEYS = ("deliver", "baseline", "tabulate", "time_budget")


def build_tabulate_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the study keys that train one design at full length on each fold and seed."""
    defaults: dict[str, Any] = {
        "name": "table",
        "trials": 32,
        "seeds": 3,
        "folds": 3,
        "protocol": "nested",
    }
    defaults["preset"] = COMPARISON_DEFAULTS["preset"]
    # No config waits for another's result, and those of one shape train faster together.
    defaults |= {"in_flight": 64, "pack_size": fields.get("in_flight") or 32}
    fixed = {"searchers": [DESIGN], "halving": False, "deliver": False, "baseline": False}
    return defaults | fields | fixed


def build_replay_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Return `fields` with the table's keys. `datasets` and `models` select a subset."""
    path = Path(fields["replay"]).expanduser().absolute()
    table = RecordedTable(path)
    given = StudySpec.parse({"datasets": table.spec.datasets} | fields | {"replay": str(path)})
    for key in TABLE_KEYS:
        if key in fields and getattr(given, key) != getattr(table.spec, key):
            raise InputError(f"a replay cannot change {key}, which the table in {path} settles")
    for key in TRAINING_ONLY_KEYS:
        if fields.get(key):
            raise InputError(f"a replay trains nothing, so it cannot have {key}")
    datasets = {one.name: one for one in table.spec.datasets if one.name in table.protocols}
    models = {one.title: one for one in table.spec.models}
    if "datasets" in fields:
        names = [name for one in given.datasets for name in _expand_names(one.name, one.source)]
        datasets = _select_recorded("dataset", names, datasets)
    if "models" in fields:
        models = _select_recorded("model", [one.title for one in given.models], models)
    defaults = COMPARISON_DEFAULTS | {"name": "replay", "metric": table.spec.metric, "pack_size": 1}
    fixed = {key: getattr(table.spec, key) for key in TABLE_KEYS}
    fixed |= {"deliver": False, "baseline": False, "replay": str(path)}
    chosen = {"datasets": list(datasets.values()), "models": list(models.values())}
    if fields.get("pack_size") and "in_flight" not in fields:
        del defaults["in_flight"]
    return defaults | fields | fixed | chosen


def plan_replay(
    spec: StudySpec, table: RecordedTable, dataset: str, archive: SearchArchive
) -> Iterator[SelectionPlan]:
    """A seed replays one fold, and the seeds take the folds in turn."""
    about = table.datasets[dataset]
    counts = list(about["description"]["classes"].values())
    goal = resolve_goal(spec, about["description"])
    shape = sum(counts), len(about["description"]["features"])
    checksum = zlib.crc32(about["digest"].encode())
    share = 1 - 1 / spec.folds  # of the rows, that a search has
    n_rows, n_rare = round(share * sum(counts)), round(share * min(counts))
    for model, searcher in product(spec.models, spec.searchers):
        if searcher.set:
            raise InputError(f"a replay cannot change the space, as {searcher.title} would")
        if not (folds := table.list_folds(dataset, model.title)):
            continue
        stored = table.plans[FoldKey(dataset, model.title, folds[0])]
        spaces = {family: parse_stored_space(plan) for family, plan in stored.items()}
        reports = table.reports[FoldKey(dataset, model.title, folds[0])]
        fold_count = len(reports[-1].fold_scores) if reports else 1
        searches = plan_searches(spec, model, searcher, spaces, fold_count, shape)
        _check_recorded_reports(spec, searcher, searches[0].scheduler, table, reports)
        fingerprint = table.fingerprints[dataset] or []
        searches = [one.with_experience(archive, fingerprint, n_rows, n_rare) for one in searches]
        for seed in spec.seeds:
            fold, protocol = folds[seed % len(folds)], table.protocols[dataset]
            key = SelectionKey(dataset, model.title, searcher.title, protocol, seed, fold)
            with_seed = tuple(search.with_seed(seed, checksum) for search in searches)
            splitter = Splitter(Untested(), seed, fold)
            yield SelectionPlan(key, splitter, with_seed, 1, len(counts), goal)


def _check_recorded_reports(
    spec: StudySpec,
    searcher: SearcherSpec,
    scheduler: Scheduler,
    table: RecordedTable,
    reports: Sequence[Report],
) -> None:
    named = get_scheduler_spec(spec, searcher)
    if named is None or named.name == NONE:
        return
    if scheduler.adds_stages and len(reports) < 2:
        raise InputError(
            f"the scheduler {named.name} needs scores from before the end of training, which "
            f"{spec.replay} lacks; record it with `tabulate --scheduler {named.name}`"
        )
    if not have_equal_scoring(spec, table.spec):
        raise InputError(
            f"the scheduler {named.name} reads the table's intermediate scores, so the metric and "
            f"the threshold's goal must be the table's ({table.spec.objective}); "
            f"got {spec.objective}"
        )


def _expand_names(name: str | None, source: str) -> list[str]:
    return [name] if name else [sources.get_stem(one) for one in sources.expand_pattern(source)]


def _select_recorded(kind: str, names: list[str], recorded: dict[Any, Any]) -> dict[Any, Any]:
    for name in names:
        if name not in recorded:
            raise InputError(
                f"the table has no such {kind}: {make_unknown_name_error(kind, name, recorded)}"
            )
    return {name: recorded[name] for name in names}
