"""Renders a paper's published values next to the study's results."""

import math
from collections.abc import Sequence

import numpy as np

from skewtune.reporting.blocks import MISSING, Block, Cell, ReportTable, Section, make_number_cell
from skewtune.reporting.ranking import describe_friedman_test
from skewtune.reporting.results import make_metric_cell
from skewtune.results.comparison import Comparison
from skewtune.results.formatting import format_count, format_metric_name, format_significant
from skewtune.results.method_results import MethodResult
from skewtune.results.protocol_results import ProtocolResults
from skewtune.results.published import SECONDS, PublishedValue, load_published_table
from skewtune.results.study_results import StudyResults

PUBLISHED = "published"
# With more datasets than this, their tables are collapsed.
MAX_EXPANDED_TABLES = 2


def get_column_title(protocol_results: ProtocolResults) -> str:
    return "ours, selected on test" if protocol_results.on_test else "ours, held out"


class PaperComparison:
    """Three columns: published, ours under the paper's protocol, and ours held out."""

    def __init__(self, study_results: StudyResults) -> None:
        self._study_results, self._paper = (
            study_results,
            load_published_table(study_results.spec.published),
        )
        tested = [
            protocol_results
            for protocol_results in study_results.protocols
            if protocol_results.metrics
        ]
        self.protocols = sorted(tested, key=lambda protocol_results: not protocol_results.on_test)
        self._headings = [PUBLISHED, *map(get_column_title, self.protocols)]

    def get_published_values(self, dataset: str, name: str) -> dict[str, PublishedValue]:
        if not self._paper or not (result := self.protocols[0].by_method.get((dataset, name))):
            return {}
        return self._paper.get_values(dataset, result.key.model, result.key.searcher)

    def render(self) -> list[Block]:
        if not self._paper or not self.protocols:
            return []
        datasets, names = self.protocols[0].datasets, self.protocols[0].names
        published_metrics = {
            d: {m for name in names for m in self.get_published_values(d, name)} for d in datasets
        }
        tables = {
            dataset: self._render_dataset(dataset, metrics)
            for dataset in datasets
            if (
                metrics := [m for m in self.protocols[0].metrics if m in published_metrics[dataset]]
            )
        }
        if not tables:
            return []
        blocks: list[Block] = [
            f"The published figures are from {self._paper.source}. “Selected on test” is the "
            "paper's protocol, where the test rows also choose the trial. “Held out” keeps the "
            "test rows out of every choice. A raised number marks a doubtful printed figure."
        ]
        if len(tables) > MAX_EXPANDED_TABLES:
            blocks += self._render_overview(list(tables), names)
            blocks += [Section(dataset, [table]) for dataset, table in tables.items()]
        else:
            blocks += tables.values()
        if any(SECONDS in metrics for metrics in published_metrics.values()):
            blocks.append(self._render_times(self.protocols[0]))
        return blocks

    def _render_dataset(self, dataset: str, metrics: Sequence[str]) -> ReportTable:
        rows: list[list[Cell | str]] = []
        for name in self.protocols[0].names:
            row: list[Cell | str] = [name]
            for metric in metrics:
                published = self.get_published_values(dataset, name).get(metric)
                row.append(_make_published_cell(published))
                row += [
                    make_metric_cell(t.by_method.get((dataset, name)), metric, False)
                    for t in self.protocols
                ]
            rows.append(row)
        groups = [format_metric_name(metric) for metric in metrics for _ in self._headings]
        header = ["method", *self._headings * len(metrics)]
        caption = f"{dataset}: the paper's figures and ours."
        return ReportTable(f"published {dataset}", caption, header, rows, ["", *groups])

    def _render_overview(self, datasets: list[str], names: list[str]) -> list[Block]:
        """Means and ranks on the datasets that have finished, each column ranked by itself."""
        metric = self._study_results.metric
        datasets = [
            dataset
            for dataset in datasets
            if not any(
                entry.awaits_folds
                for protocol_results in self.protocols
                for entry in protocol_results.list_ranked_results(dataset)
            )
        ]
        if not datasets:
            return []
        published = [
            [self.get_published_values(d, name).get(metric) for name in names] for d in datasets
        ]
        values = [[[entry.value if entry else math.nan for entry in row] for row in published]]
        values += [
            [
                [_get_score(protocol_results.by_method.get((d, name)), metric) for name in names]
                for d in datasets
            ]
            for protocol_results in self.protocols
        ]
        # A method's three means must be over the same datasets.
        shared = np.asarray(~np.isnan(values).any(0))
        n_shared = shared.sum(0)
        means = np.where(shared, values, 0).sum(1) / np.where(n_shared, n_shared, np.nan)
        comparison = [Comparison.from_scores(names, source, "dataset", metric) for source in values]
        ranks = [dict(zip(r.names, r.mean_ranks, strict=True)) if r else {} for r in comparison]
        rows: list[list[Cell | str]] = []
        for name in sorted(names, key=lambda name: ranks[0].get(name, math.inf)):
            index = names.index(name)
            scores = [make_number_cell(m[index], best=m[index] == np.fmax.reduce(m)) for m in means]
            rank_cells = [_make_rank_cell(by_name, name) for by_name in ranks]
            rows.append([name, make_number_cell(int(n_shared[index]), "d"), *scores, *rank_cells])
        titles = [f"mean {format_metric_name(metric)}", "mean rank"]
        groups = ["", "", *(title for title in titles for _ in self._headings)]
        caption = (
            f"Over {format_count(len(datasets), 'dataset')}. Each "
            "column is ranked by itself, with ties "
            "averaged and gaps last. A method's means are all over the same datasets."
        )
        table = ReportTable(
            PUBLISHED, caption, ["method", "datasets", *self._headings * 2], rows, groups
        )
        tests = comparison[0] and describe_friedman_test(comparison[0])
        return [table, f"On the published figures, {tests}"] if tests else [table]

    def _render_times(self, protocol_results: ProtocolResults) -> ReportTable:
        rows: list[list[Cell | str]] = []
        for (dataset, name), result in protocol_results.by_method.items():
            published_seconds = self.get_published_values(dataset, name).get(SECONDS)
            histories = self._study_results.get_histories(result.method)
            done = histories and result.status == "ok"
            seconds = (
                float(np.mean([history.curve.seconds[-1] for history in histories]))
                if done
                else None
            )
            times = [
                make_number_cell(published_seconds.value if published_seconds else None, ",.0f"),
                make_number_cell(None)
                if seconds is None
                else Cell(format_significant(seconds), seconds),
            ]
            rows.append([dataset, result.key.searcher, *times])
        caption = (
            "Seconds for one search. The published ones are running times on the authors' machine, "
            "and ours are CPU time at this study's budget."
        )
        header = ["dataset", "searcher", PUBLISHED, get_column_title(protocol_results)]
        return ReportTable("published seconds", caption, header, rows)


def _make_published_cell(published: PublishedValue | None) -> Cell:
    return (
        Cell(published.text, published.value, published.sd, note=published.misprint_note)
        if published
        else Cell(MISSING)
    )


def _get_score(result: MethodResult | None, metric: str) -> float:
    return result.get_score(metric) if result else math.nan


def _make_rank_cell(ranks: dict[str, float], name: str) -> Cell:
    return make_number_cell(
        ranks.get(name), ".2f", best=name in ranks and ranks[name] == min(ranks.values())
    )
