"""`skewtune status`, `report` and `ui`, which inspect a study."""

import json
import time
from argparse import Namespace
from typing import Any

from skewtune.cli import printing
from skewtune.cli.console import print_notice, print_table
from skewtune.platform.tracking import server
from skewtune.reporting import outputs
from skewtune.results.formatting import format_count, format_duration
from skewtune.results.status import get_status
from skewtune.storage.directory import StudyDirectory


def status(options: Namespace) -> int:
    state = get_status(StudyDirectory.open(options.directory))
    if options.json:
        print(json.dumps(state))
        return 0
    done = format_count(state["trials_done"], "trial")
    line = f"{state['name']}: {state['state']}; {done} done"
    if state["trials_left"]:
        line += f", {state['trials_left']:,} to go"
    models = format_count(state["selections"], "model")
    line += f"; {state['selections_done']:,} of {models} chosen"
    if state["seconds_left"] is not None:
        line += f"; ETA {format_duration(state['seconds_left'])}"
    printing.output.print(line)
    printing.print_failures(state["failures"], printing.output)
    for heading in ("dataset", "searcher"):
        _print_work_counts(heading, state[f"by_{heading}"])
    _print_nodes(state["by_node"])
    return 0


def _print_work_counts(heading: str, counts_by_name: dict[str, dict[str, int]]) -> None:
    """A single entry would only repeat the totals."""
    if len(counts_by_name) < 2:
        return
    rows = [
        (
            name,
            f"{counts['trials_done']:,}",
            f"{counts['trials_failed']:,}",
            f"{counts['selections_done']:,} of {counts['selections']:,}",
        )
        for name, counts in counts_by_name.items()
    ]
    printing.output.print()
    print_table([heading, "trials", "failed", "models chosen"], rows)


def _print_nodes(nodes: dict[str, dict[str, Any]]) -> None:
    rows = [
        (
            name,
            ", ".join(node["devices"]),
            f"{node['workers']:,}",
            f"{node['trials']:,}",
            format_duration(node["seconds"]),
            f"{format_duration(max(0, time.time() - node['last_result']))} ago",
        )
        for name, node in nodes.items()
    ]
    if rows:
        printing.output.print()
        print_table(["node", "devices", "workers", "trials", "busy", "last result"], rows)


def report(options: Namespace) -> int:
    directory = StudyDirectory.open(options.directory)
    outputs.write_outputs(directory)
    print(directory.report_file)
    return 0


def ui(options: Namespace) -> int:
    server.serve(StudyDirectory.open(options.directory), options.port, print_notice)
    return 0
