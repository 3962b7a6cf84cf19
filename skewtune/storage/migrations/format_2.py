"""Migrates a database of format 2 to format 3.

The defaults that have changed since are written into the spec, so that searches which are added
later are comparable with the stored ones.
"""

import sqlite3
from collections.abc import Callable
from typing import Any

import numpy as np

from skewtune.metrics import is_minimized, make_result_key
from skewtune.storage.serialization import compute_checksum, decode_json, encode_json

AUTO_SHARES = {"scl": 12, "dfsvm": 2, "extra-trees": 2, "boosted-trees": 1, "weighted-svm": 7}
# By the searcher's short name.
SEARCHER_OPTIONS: dict[str, dict[str, Any]] = {
    "tpe": {"n_startup_trials": 10, "ordered_steps": False, "paired": False},
    "gp": {"n_startup_trials": 10, "ordered_steps": False, "paired": False},
    "random": {"paired": False},
    "hyperoptsearch": {"n_initial_points": 20},
    "qmc": {"scramble": False},
    "nsgaii": {"population_size": 50},
    "nsgaiii": {"population_size": 50},
    "ga": {"allow_duplicates": True},
}
# Their initial weights depended on the config.
NETWORK_FAMILIES = ("scl", "dfsvm")
SEEDING = {"seeding": "config"}
INVALID_CHECKSUM = -1


def migrate_database(connection: sqlite3.Connection) -> None:
    """Migrate in one transaction."""
    connection.create_function("verified_checksum", 2, _compute_verified_checksum)
    with connection:
        connection.execute("BEGIN")
        connection.execute("ALTER TABLE trials ADD COLUMN chosen_by TEXT")
        connection.execute("ALTER TABLE trials ADD COLUMN details TEXT DEFAULT '{}'")
        connection.execute("ALTER TABLE predictions ADD COLUMN checksum INTEGER")
        connection.execute(
            "UPDATE predictions SET checksum = verified_checksum(scores, test_scores)"
        )
        for (text,) in connection.execute("SELECT value FROM notes WHERE name = 'spec'").fetchall():
            spec = _pin_defaults(decode_json(text))
            _label_portfolios(connection, spec)
            _pin_seeding_in_spec(spec)
            connection.execute(
                "UPDATE notes SET value = ? WHERE name = 'spec'", (encode_json(spec),)
            )
        _pin_seeding_in_searches(connection)
        connection.execute("INSERT OR IGNORE INTO notes VALUES ('began_in_format', '2')")
        connection.execute("PRAGMA user_version = 3")


def _compute_verified_checksum(*blobs: bytes | None) -> int:
    """Format 2 has no checksums, so only values that are not probabilities are detected."""
    for blob in filter(None, blobs):
        scores = np.frombuffer(blob, "<f8", count=len(blob) // 8)
        if len(blob) % 8 or not ((scores >= 0) & (scores < 1.001)).all():
            return INVALID_CHECKSUM
    return compute_checksum(*blobs)


def _pin_defaults(spec: dict[str, Any]) -> dict[str, Any]:
    if "bagging" not in spec:  # It refitted its best configs, and `auto` had five families.
        spec["bagging"] = False
        for model in spec["models"]:
            if model["name"] == "auto":
                model["shares"] = AUTO_SHARES
    spec["portfolio"] = "plain"
    spec["baseline"] = spec.get("baseline", True) and "forest"
    for dataset in spec["datasets"]:
        dataset["duplicates_by_class"] = dataset["detects_text"] = False
        if not (dataset.get("group") or dataset.get("time")):
            dataset["split"] = "random"
        if dataset.get("group") and spec.get("group_copies", True):
            spec["group_copies"] = "merge"
    if metric := spec.get("metric"):  # Its name gave its direction.
        spec["metric_mode"] = "min" if is_minimized(make_result_key(metric)) else "max"
    for searcher in spec["searchers"]:
        short_name = searcher["name"].replace(":", ".").rpartition(".")[2]
        options = SEARCHER_OPTIONS.get(short_name.removesuffix("Sampler").lower(), {})
        if not searcher.get("given_as_object"):
            searcher["options"] = options | searcher["options"]
    return spec


def _pin_seeding_in_spec(spec: dict[str, Any]) -> None:
    models = {model["name"] for model in spec["models"]}
    for family in NETWORK_FAMILIES:
        if models & {family, "auto"}:
            spec["set"] |= {f"{family}.{name}": value for name, value in SEEDING.items()}
        for searches in (spec.get("refit") or {}).get("configs", {}).values():
            if family in searches:
                searches[family]["space"] |= SEEDING


def _pin_seeding_in_searches(connection: sqlite3.Connection) -> None:
    """A refit trains a stored config, and finds its trial by the ensemble's copy of it."""

    def update_column(
        table: str, column: str, condition: str, update: Callable[[Any], None]
    ) -> None:
        query = f"SELECT id, {column} FROM {table} WHERE {condition}"
        for row_id, text in connection.execute(query).fetchall():
            update(value := decode_json(text))
            connection.execute(
                f"UPDATE {table} SET {column} = ? WHERE id = ?", (encode_json(value), row_id)
            )

    def update_ensemble(result: dict[str, Any]) -> None:
        for part in result["ensemble"]:
            if part["family"] in NETWORK_FAMILIES:
                part["configs"] = [config | SEEDING for config in part["configs"]]

    is_network = f"family IN {NETWORK_FAMILIES}"
    update_column("searches", "plan", is_network, lambda plan: plan["space"].update(SEEDING))
    is_network_trial = f"search IN (SELECT id FROM searches WHERE {is_network})"
    update_column("trials", "config", is_network_trial, lambda config: config.update(SEEDING))
    update_column("selections", "result", "result NOTNULL", update_ensemble)


def _label_portfolios(connection: sqlite3.Connection, spec: dict[str, Any]) -> None:
    """Format 2 labelled a search that began with initial configs by its searcher alone."""
    rows = connection.execute(
        "SELECT searches.id, searcher, plan FROM searches "
        "JOIN selections ON selections.id = selection"
    ).fetchall()
    titles = set()
    for search_id, title, text in rows:
        plan = decode_json(text)
        plan = {"opening": None, "evens_packs": False, "portfolio": plan.pop("openers", [])} | plan
        # The size of a generation followed from the budget.
        plan["options"] = {}
        if _find_searcher(spec, title).get("name") == "ga":
            plan["options"] = {"population": 15 if plan["size"] >= 60 else 8}
        connection.execute(
            "UPDATE searches SET plan = ? WHERE id = ?", (encode_json(plan), search_id)
        )
        if plan["portfolio"]:
            titles.add(title)
    for title in titles:
        searcher = _find_searcher(spec, title)
        for key in ("name", "label"):
            searcher[key] = searcher[key] and f"portfolio+{searcher[key]}".removesuffix("+tpe")
        new_title = searcher["label"] or searcher["name"]
        connection.execute(
            "UPDATE selections SET searcher = ? WHERE searcher = ?", (new_title, title)
        )


def _find_searcher(spec: dict[str, Any], title: str) -> dict[str, Any]:
    return next(
        (
            searcher
            for searcher in spec["searchers"]
            if title == (searcher["label"] or searcher["name"])
        ),
        {},
    )
