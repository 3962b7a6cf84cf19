"""Prints dataset descriptions, plans and failures."""

import shlex
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from skewtune.cli.console import errors, output, print_notice, print_table
from skewtune.errors import is_out_of_memory
from skewtune.results.formatting import format_count, format_duration, format_significant

MAX_LISTED = 10


def print_listing(entries: Mapping[str, str]) -> None:
    print_table(["", ""], entries.items())


def print_dataset_description(description: dict[str, Any], console: Console = errors) -> None:
    classes = _format_truncated_list(
        [f"{label} {count:,}" for label, count in description["classes"].items()]
    )
    kinds = [
        f"{len(description[kind])} {kind}"
        for kind in ("numeric", "categorical", "text")
        if description.get(kind)
    ]
    if description["dates"]:
        kinds.append(format_count(len(description["dates"]), "date"))
    console.print(
        f"{description['name']}: {description['rows']:,} rows; columns: {', '.join(kinds)}"
    )
    positive = f"; positive: {description['positive']}" if description["positive"] else ""
    console.print(f"target {description['target']}: {classes}{positive}")
    if description.get("weight"):
        total = format_significant(description["total_weight"])
        console.print(f"weights: {description['weight']}, {total} in all")
    if description.get("folds"):
        console.print(f"test folds: {_format_truncated_list(description['folds'])}")
    if description["ignored"]:
        console.print(
            "ignored: "
            + _format_truncated_list(
                [f"{name} ({reason})" for name, reason in description["ignored"].items()]
            )
        )
    if description["unlabelled_rows"]:
        console.print(
            f"left out: {format_count(description['unlabelled_rows'], 'row')} with no label"
        )
    for note in description["notes"]:
        console.print(note)


def print_plan(estimate: dict[str, Any], to_stdout: bool) -> None:
    console = output if to_stdout else errors
    if not (estimate["methods"] or estimate["errors"]):
        console.print("the study is finished; nothing would run")
        return
    if to_stdout:
        keys = ["dataset", "model", "searcher", "protocol", "searches", "trials"]
        rows = [[*(row[key] for key in keys), row["in_flight"]] for row in estimate["methods"]]
        print_table([*keys, "trials at once"], rows)
    for name, error in estimate["errors"].items():
        console.print(f"{name} cannot be used: {error}")
    searches, trials = (
        format_count(estimate["searches"], "search"),
        format_count(estimate["trials"], "trial"),
    )
    console.print(f"{searches}, {trials}; {estimate['resources']}")
    console.print(
        f"roughly {format_duration(estimate['core_seconds'])} on one core, "
        f"or {format_duration(estimate['wall_seconds'])} on "
        f"{format_count(estimate['workers'], 'worker')}"
    )


def print_problems(summary: dict[str, Any]) -> None:
    for notice in summary.get("notices", []):
        print_notice(notice)
    print_failures(summary["failures"])
    resume = f"skewtune resume {shlex.quote(summary['folder'])}"
    if any(is_out_of_memory(entry["cause"]) for entry in summary["failures"]):
        print_notice(f"Memory ran out. `{resume} --workers 1` retries that work with one worker.")
    if any(row["cut_by_time"] for row in summary["results"]) or not summary["finished"]:
        not_started = "" if summary["finished"] else ", and some were never started"
        print_notice(f"The time budget ended the searches{not_started}. `{resume}` continues them.")
    if (mlflow := summary.get("mlflow")) and mlflow["error"]:
        print_notice(f"MLflow is behind: {mlflow['error']}")
        print_notice(_format_mlflow_advice(shlex.quote(summary["folder"]), mlflow["local"]))


def _format_mlflow_advice(directory: str, is_local: bool) -> str:
    if is_local:
        return f"`skewtune ui {directory}` writes the missing runs."
    # The study does not store a URI that has a password, or one from MLFLOW_TRACKING_URI.
    command = f"skewtune resume {directory} --tracking-uri URI"
    return f"Once the server accepts requests, `{command}` with the same URI writes the rest."


def print_failures(entries: list[dict[str, Any]], console: Console = errors) -> None:
    for entry in entries[:MAX_LISTED]:
        location = ", ".join(filter(None, (entry["dataset"], entry["model"])))
        count = f" ({format_count(entry['trials'], 'trial')})" if entry["trials"] else ""
        console.print(f"{location}: {entry['status']}{count}: {entry['cause']}")
    if len(entries) > MAX_LISTED:
        console.print(
            f"... and {format_count(len(entries) - MAX_LISTED, 'more cause')}, in summary.json"
        )


def _format_truncated_list(items: list[str]) -> str:
    more = f" and {len(items) - MAX_LISTED} more" if len(items) > MAX_LISTED else ""
    return ", ".join(items[:MAX_LISTED]) + more
