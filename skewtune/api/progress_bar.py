"""The progress bar and its breakdown by dataset, searcher and node, on standard error."""

import time
from collections.abc import Iterator
from typing import Self

from rich import progress as rich
from rich.console import Console, RenderableType
from rich.text import Text

from skewtune.platform.scheduling.progress import Progress
from skewtune.results.formatting import format_count, format_duration
from skewtune.results.status import WorkCounts

# A log file cannot be redrawn, so it gets a line this often.
LOG_SECONDS = 30
MAX_NAMED = 6


def format_breakdown(progress: Progress) -> list[str]:
    """A line each for the datasets, the searchers and the nodes, where there are several."""
    # Copies, since the bar is drawn by another thread than the one that counts.
    entries_by_heading = {
        "datasets": _format_work_counts(dict(progress.by_dataset)),
        "searchers": _format_work_counts(dict(progress.by_searcher)),
        "nodes": [
            f"{node} {format_count(count, 'trial')}"
            for node, count in dict(progress.by_node).items()
        ],
    }
    return [
        f"{heading}: {', '.join(entries[:MAX_NAMED])}"
        + (f" and {len(entries) - MAX_NAMED:,} more" if len(entries) > MAX_NAMED else "")
        for heading, entries in entries_by_heading.items()
        if len(entries) > 1
    ]


def _format_work_counts(counts_by_name: dict[str, WorkCounts]) -> list[str]:
    """Those in progress come first, and finished ones last."""

    def get_rank(name: str) -> tuple[bool, bool]:
        counts = counts_by_name[name]
        return counts.selections_done == counts.selections, not counts.trials_done

    entries = []
    for name in sorted(counts_by_name, key=get_rank):
        counts = counts_by_name[name]
        failed = (
            f" ({format_count(counts.trials_failed, 'failed trial')})"
            if counts.trials_failed
            else ""
        )
        entries.append(f"{name} {counts.selections_done:,}/{counts.selections:,} models{failed}")
    return entries


class _BreakdownBar(rich.Progress):
    progress: Progress | None = None

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from super().get_renderables()
        for line in format_breakdown(self.progress) if self.progress else ():
            yield Text(line, no_wrap=True, overflow="ellipsis")


class ProgressBar:
    """Drawn in a terminal or a notebook. Elsewhere, if it `logs`, it writes a line now and then."""

    def __init__(self, metric: str, logs: bool = True) -> None:
        self._metric = metric
        self.progress: Progress | None = None  # the latest
        self._console = Console(markup=False, highlight=False, emoji=False, stderr=True)
        self._is_drawn = self._console.is_terminal or self._console.is_jupyter
        self._logs = logs and not self._is_drawn
        self._bar = _BreakdownBar(
            rich.BarColumn(bar_width=24),
            rich.TaskProgressColumn(),
            rich.TimeElapsedColumn(),
            rich.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not self._is_drawn,
        )
        self._task = self._bar.add_task("reading", total=None)
        self._logged, self._waiting_for = time.monotonic(), ""

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_drawn:
            self._bar.stop()

    def show(self, progress: Progress) -> None:
        self.progress = self._bar.progress = progress
        parts = [progress.waiting_for] if progress.waiting_for else []
        if not parts and progress.seconds_left is not None:
            parts.append(f"ETA {format_duration(progress.seconds_left)}")
        if progress.best is not None:
            parts.append(f"best {self._metric} so far {progress.best:.3f} ({progress.dataset})")
        if progress.n_failed:
            parts.append(f"{progress.n_failed} failed")
        text = ", ".join(parts)
        self._bar.update(self._task, total=1, completed=progress.share, description=text)
        started_waiting = text.startswith("waiting") and progress.waiting_for != self._waiting_for
        if self._logs and (started_waiting or time.monotonic() - self._logged > LOG_SECONDS):
            self._logged, self._waiting_for = time.monotonic(), progress.waiting_for or ""
            lines = [f"{progress.share:.0%} {text}", *format_breakdown(progress)]
            self._console.print("\n    ".join(lines), soft_wrap=True)
