"""The values that the two papers publish. They are their authors' work, kept as printed."""

import csv
from dataclasses import dataclass
from importlib import resources

SCL_TPE = (
    "Tao, Peng, Li and Wang, “Supervised Contrastive Learning with Tree-Structured Parzen "
    "Estimator Bayesian Optimization for Imbalanced Tabular Data”, arXiv 2210.10824"
)
DFSVM = (
    "“Deep Learning-Based Imbalanced Classification With Fuzzy Support Vector Machine”, "
    "doi 10.3389/fbioe.2021.802712"
)
SOURCES = {
    "scl-temperature": f"Tables 3-4 of {SCL_TPE}",
    "scl-hpo": f"Table 9 and the running times of {SCL_TPE}",
    "scl-samplers": f"Tables 5-8 of {SCL_TPE}",
    "scl-ablation": f"Table 9 of {SCL_TPE}",
    "dfsvm-comparison": f"Table 2 of {DFSVM}",
    "dfsvm-classifier": f"Table 4 of {DFSVM}",
    "dfsvm-sampler": f"Table 5 of {DFSVM}",
    "dfsvm-width": f"Tables 6-8 of {DFSVM}",
}
SECONDS = "seconds"  # a pseudo-metric: a search's running time


@dataclass(frozen=True)
class PublishedValue:
    text: str  # with as many digits as were printed
    sd: float | None
    misprint_note: str | None  # why it seems to be a misprint

    @property
    def value(self) -> float:
        return float(self.text)


@dataclass(frozen=True)
class PublishedTable:
    source: str
    # By dataset and label, then by metric.
    cells: dict[tuple[str, str], dict[str, PublishedValue]]

    def get_values(self, dataset: str, model: str, searcher: str) -> dict[str, PublishedValue]:
        return self.cells.get((dataset, model)) or self.cells.get((dataset, searcher), {})


def load_published_table(name: str | None) -> PublishedTable | None:
    """The table that a spec's `published` names, if there is one."""
    if name not in SOURCES:
        return None
    prefix = f"paper_{name.partition('-')[0]}_"
    misprints = [row for row in _read_rows("misprints") if row["table"] == name]
    cells: dict[tuple[str, str], dict[str, PublishedValue]] = {}
    for row in _read_rows(name):
        dataset, method = row.pop("dataset"), row.pop("method")
        notes = [
            m for m in misprints if m["dataset"] == dataset and _is_listed(m["methods"], method)
        ]
        values = cells[dataset, method] = {}
        for metric, text in row.items():
            if text and not metric.endswith("_sd"):
                sd = row.get(f"{metric}_sd")
                misprint_note = next(
                    (m["note"] for m in notes if _is_listed(m["metrics"], metric)), None
                )
                key = metric if metric == SECONDS else prefix + metric
                values[key] = PublishedValue(text, float(sd) if sd else None, misprint_note)
    return PublishedTable(SOURCES[name], cells)


def _is_listed(words: str, word: str) -> bool:
    return words == "*" or word in words.split()


def _read_rows(name: str) -> list[dict[str, str]]:
    text = resources.files(__name__).joinpath(f"{name}.csv").read_text("utf-8")
    return list(csv.DictReader(text.splitlines()))
