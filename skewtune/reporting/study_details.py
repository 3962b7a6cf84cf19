"""Renders the study's title, datasets, failures and command line."""

import shlex

from skewtune.reporting.blocks import Block, Cell, Code, ReportTable, Section, make_number_cell
from skewtune.results.execution import DeviceUsage
from skewtune.results.formatting import (
    compute_imbalance,
    format_count,
    format_duration,
    format_list,
)
from skewtune.results.study_results import StudyResults
from skewtune.storage.provenance import format_study_file
from skewtune.storage.records import NO_SEARCHER
from skewtune.storage.secrets import remove_secrets

MAX_FAILURES, MAX_CAUSE = 200, 400
DATASETS = "datasets"  # the one table that holds no result


def format_title(study_results: StudyResults) -> str:
    """Name the compared models or searchers, and the datasets."""
    spec, datasets = study_results.spec, list(study_results.datasets)
    models = _format_names([model.title for model in spec.models], "model", max_count=4)
    searchers = _format_names(
        [searcher.title for searcher in spec.searchers], "searcher", max_count=6
    )
    dataset_names = _format_names(datasets, "dataset", max_count=2)
    if spec.tabulate:
        text = f"Recorded scores of {models} on {dataset_names}"
    elif spec.refit:
        text = f"{models} refitted on {dataset_names}"
    elif len(spec.searchers) > 1:
        text = f"{searchers} as searchers for {models} on {dataset_names}"
    elif len(spec.models) > 1:
        text = f"{models} compared on {dataset_names}"
    else:
        text = f"{models} tuned by {searchers} on {dataset_names}"
    return f"Replayed: {text}" if study_results.is_replayed else text


def _format_names(names: list[str], noun: str, max_count: int) -> str:
    return (
        format_list(names, max_count)
        if 0 < len(names) <= max_count
        else format_count(len(names), noun)
    )


def list_facts(study_results: StudyResults) -> list[str]:
    """The study's name and size, for the line above its title."""
    spec = study_results.spec
    sizes = {
        "dataset": len(spec.datasets),
        "model": len(spec.models),
        "searcher": len(spec.searchers),
        "seed": len(spec.seeds),
    }
    parts = [
        spec.name or "study",
        *(format_count(size, noun) for noun, size in sizes.items() if size > 1),
        format_count(sum(study_results.trial_counts.values()), "trial"),
    ]
    if study_results.wall_seconds:
        parts.append(format_duration(study_results.wall_seconds))
    return parts


def _describe_execution(study_results: StudyResults) -> list[str]:
    sentences = []
    if refit := study_results.spec.refit:
        reused = "configs" if refit.configs else "trials and models"
        sentences.append(f"Its {reused} are those of the study in {refit.of}.")
    if study_results.wall_seconds:
        subject = "The replay" if study_results.is_replayed else "The study"
        sentences.append(f"{subject} took {format_duration(study_results.wall_seconds)}.")
    if study_results.devices and not study_results.is_replayed:
        sentences.append(f"Its work ran on {_describe_devices(study_results.devices)}.")
    if study_results.hardware:
        sentences.append(f"It was driven from {study_results.hardware['driver']}.")
    return sentences


def _describe_devices(entries: list[DeviceUsage]) -> str:
    parts = []
    for entry in entries:
        name = {"cpu": "the CPU", "cuda": "the GPU"}.get(entry["device"], entry["device"])
        details = [
            f"{format_duration(entry['seconds'])} of work",
            format_count(entry["nodes"], "node"),
        ]
        if entry["gpu_share"] and entry["device"] != "cpu":
            details.append(f"{entry['gpu_share']:g} of a GPU for each worker")
        parts.append(f"{name} ({', '.join(details)})")
    return format_list(parts)


def render_failures(study_results: StudyResults) -> list[Block]:
    entries = sorted(study_results.failures, key=lambda entry: entry["status"] != "failed")
    rows: list[list[Cell | str]] = [
        [
            entry["dataset"],
            entry["model"] or "",
            entry["status"],
            make_number_cell(entry["trials"] or None, ",d"),
            (entry["cause"] or "")[:MAX_CAUSE],
        ]
        for entry in entries[:MAX_FAILURES]
    ]
    caption = "What did not run, and why."
    if len(entries) > MAX_FAILURES:
        caption += f" These are {MAX_FAILURES} of {len(entries):,} causes; summary.json has all."
    header = ["dataset", "model", "status", "trials", "cause"]
    return [ReportTable("failures", caption, header, rows)] if rows else []


def render_datasets(study_results: StudyResults) -> list[Block]:
    described = {name: d for name, d in study_results.datasets.items() if "rows" in d}
    rows: list[list[Cell | str]] = []
    for name, description in described.items():
        counts = description["classes"]
        remarks = [
            f"ignored {column} ({reason})" for column, reason in description["ignored"].items()
        ]
        rows.append(
            [
                name,
                make_number_cell(description["rows"], ",d"),
                make_number_cell(len(description["features"]), ",d"),
                make_number_cell(compute_imbalance(description), ".1f"),
                format_list(
                    [f"{label} ({count:,})" for label, count in counts.items()], max_count=7
                ),
                " ".join([format_list(remarks, max_count=6), *description["notes"]]).strip(),
            ]
        )
    header = ["dataset", "rows", "columns", "imbalance", "classes", "remarks"]
    if not any(row[-1] for row in rows):
        header, rows = header[:-1], [row[:-1] for row in rows]
    caption = "Imbalance is the largest class over the smallest."
    return [ReportTable(DATASETS, caption, header, rows)] if rows else []


def render_rerun_instructions(study_results: StudyResults) -> list[Block]:
    sentences = _describe_execution(study_results)
    in_flight_counts = sorted(
        {result.in_flight for result in study_results.methods if result.key.searcher != NO_SEARCHER}
    )
    if in_flight_counts:
        sentences.append(
            f"Trials that a search ran at once: {format_list(list(map(str, in_flight_counts)))}."
        )
    if any(result.cut_by_time for result in study_results.methods):
        sentences.append("A time budget ended the searches, so another run may get less or more.")
    if study_results.versions:
        versions = [f"{name} {version}" for name, version in study_results.versions.items()]
        sentences.append(f"Versions: {', '.join(versions)}.")
    blocks: list[Block] = [Code(_format_command(study_results.database.get_metadata("command")))]
    if len(study_results.database.get_metadata("runs", [])) > 1:
        blocks.append("It has been resumed since. study.yaml holds whatever that changed.")
    spec = format_study_file(study_results.database)
    return [*blocks, " ".join(sentences), Section("study.yaml", [Code(spec)])]


def _format_command(line: str | None) -> str:
    """Remove `--out`, since its directory now exists."""
    words = shlex.split(remove_secrets(line or "skewtune run study.yaml"))
    return shlex.join(
        word
        for before, word in zip(["", *words], words, strict=False)
        if "--out" not in (before, word.partition("=")[0])
    )
