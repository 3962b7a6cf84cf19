"""The papers' experiments, and the comparison of searchers, on real Ray at a tiny budget."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from skewtune import Study
from skewtune.api import reproductions
from skewtune.reporting import outputs
from skewtune.results.conclusion import compose_answer
from skewtune.results.published import SOURCES, load_published_table

NAMES = list(reproductions.list_descriptions())
LENGTHS = {"mlp": "max_iter", "forest": "n_estimators"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Forty rows, since t-SNE and some samplers cost by the row however small the budget."""
    y = (np.arange(40) % 5 < 2).astype(int)
    x = np.random.default_rng(0).normal(y[:, None], size=(40, 3))
    path = tmp_path_factory.mktemp("data") / "table.csv"
    pd.DataFrame(x, columns=list("abc")).assign(label=y).to_csv(path, index=False)
    return str(path)


def tiny(name, table):
    """Every model and searcher under both protocols. The table stands in for the first dataset."""
    spec = reproductions.build_study(name, quick=True).spec
    if name.startswith("dfsvm"):
        small = {"dfsvm.steps": 2, "C": 1, "sigma": 1}
    else:
        small = dict.fromkeys(spec.set, 2) | {"scl.head_epochs": 1}
        for model, (family, length) in product(spec.models, LENGTHS.items()):
            small |= {f"{model.name}.{length}": 3} if model.name.endswith(family) else {}
    return {
        "datasets": [{"source": table, "name": spec.datasets[0].name}],
        "searchers": [searcher.model_dump() | {"trials": 2} for searcher in spec.searchers],
        "set": small,
        "folds": 2,
        "resources": {"workers": 1},
    }


@pytest.mark.parametrize("protocol", ["paper-scl", "holdout"])
@pytest.mark.slow
def test_the_comparison_of_searchers_replays_under_either_protocol(protocol, tmp_path):
    fields = {"preset": "paper", "set": {"epochs": 40}, "metric": "paper_scl_auc", "workers": 0}
    table = Study(
        ["glass0", "glass"], tabulate=True, protocol=protocol, trials=4, seeds=1, **fields
    )
    table.run(tmp_path / "table", record=False)
    replay = reproductions.build_study("scl-hpo", quick=True, replay=tmp_path / "table", seeds=2)
    summary = replay.run(tmp_path / "replay", record=False)
    assert summary["ok"] and summary["replayed"] and len(summary["results"]) == 8
    for row in summary["results"]:
        assert row["selected_on_test"] == (protocol == "paper-scl")
        if row["selected_on_test"]:
            recorded = table.trials().query(f"dataset == '{row['dataset']}'").score
            assert row["test"]["paper_scl_auc"] == pytest.approx(recorded.max())


def test_all_eleven_are_there():
    assert len(NAMES) == 11
    assert {reproductions.build_study(name).spec.published for name in NAMES} == {None, *SOURCES}


@pytest.mark.parametrize("name", NAMES)
def test_quick_keeps_the_datasets_and_methods_and_states_its_budget(name):
    full, quick = (reproductions.build_study(name, quick).spec for quick in (False, True))
    for kept in ("datasets", "models", "protocol", "objective"):
        assert getattr(quick, kept) == getattr(full, kept)
    assert "in place of" in quick.description


@pytest.mark.parametrize("source", SOURCES)
def test_every_published_figure_has_a_method_and_a_dataset_of_ours(source):
    specs = [reproductions.build_study(name).spec for name in NAMES]
    ours = {
        (dataset.name, entry.title)
        for spec in specs
        for dataset in spec.datasets
        for entry in (*spec.models, *spec.searchers)
        if spec.published == source
    }
    assert load_published_table(source).cells.keys() <= ours


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_it_runs_under_both_protocols(name, table, ray_cluster, tmp_path):
    study = reproductions.build_study(name, quick=True, **tiny(name, table))
    summary = study.run(tmp_path / "study", record=False)
    assert summary["ok"] and summary["finished"], summary["failures"]
    assert len(summary["results"]) == 2 * len(study.spec.models) * len(study.spec.searchers)
    scored = [row for row in summary["results"] if row["test"]]
    assert {row["selected_on_test"] for row in scored} == {True, False}
    assert len(scored) >= 0.8 * len(summary["results"])  # a sampler may not apply

    outputs.write_outputs(study.folder)
    beside = [file.read_text() for file in study.folder.path.glob("tables/published_*.csv")]
    assert bool(beside) == bool(study.spec.published)
    assert all("ours, selected on test" in text for text in beside)


@pytest.mark.slow
def test_one_searcher_under_two_labels_is_indistinguishable(ray_cluster, tmp_path):
    searchers = [{"name": "random", "label": label} for label in ("heads", "tails")]
    fields = {"models": ["svm"], "trials": 3, "seeds": 10, "protocol": "holdout"}
    plain = {"ensemble": False, "deliver": False, "baseline": False}
    study = Study(datasets=["glass0"], searchers=searchers, **fields, **plain)
    heads, tails = study.run(tmp_path / "study", record=False)["results"]
    assert heads["best_config"] != tails["best_config"]
    with study.folder.read() as ledger:
        text = compose_answer(ledger)
    assert "indistinguishable" in text
    assert "(Wilcoxon, 10 seeds" in text
