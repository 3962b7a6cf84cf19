"""Concurrency, damage, memory, extreme input and edited code: nothing is lost or silently wrong."""

import importlib
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.model_selection import cross_val_score
from tables import make_blobs, make_customers
from threadpoolctl import threadpool_info, threadpool_limits

from skewtune import InputError, SkewTuneClassifier, Study, load_model, refit
from skewtune.atomic import write_atomically
from skewtune.cli.main import main
from skewtune.models.inference.predictors.perceptron import Perceptron
from skewtune.platform.executors.in_process import InProcessExecutor
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.trainables.estimator import EstimatorTrainable

SMALL = {"models": "logistic", "trials": 2, "protocol": "holdout", "baseline": False, "workers": 0}
PLUGIN = """
from sklearn.naive_bayes import GaussianNB
from skewtune import Range, Trainable
from {helper} import transform

class Bayes(Trainable):
    def space(self, preset, dataset):
        return {{"var_smoothing": Range(1e-9, 1e-1, log=True)}}

    def fit(self, members, device):
        return [GaussianNB(**m.settings).fit(transform(m.data.x), m.data.y) for m in members]

bayes = Bayes()
"""


def run_study(path, datasets="haberman", **fields):
    return Study(datasets, **SMALL | fields).run(path, record=False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = tmp_path_factory.mktemp("finished")
    make_customers().to_csv(path / "customers.csv", index=False)
    run_study(path / "study", {"source": path / "customers.csv", "target": "churn"})
    return path / "study"


def test_of_two_writers_of_a_new_file_one_succeeds_whole(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.raises(FileExistsError), write_atomically(path, overwrite=False) as first:
        with write_atomically(path, overwrite=False) as second:
            second.write_text("second")
        first.write_text("first")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "second")]


def test_two_predict_commands_with_one_output_file(finished, tmp_path):
    make_customers(30_000).to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-m", "skewtune", "predict", finished, "rows.csv", "--out", "out"]
    processes = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) for _ in range(2)]
    errors = b"".join(process.communicate()[1] for process in processes)
    assert sorted(process.returncode for process in processes) == [0, 2]
    assert b"change --out" in errors
    assert pd.read_csv(tmp_path / "out").prediction.notna().sum() == 30_000


def test_fits_in_threads_equal_serial_fits_and_restore_the_thread_limits():
    x, y = make_blobs()
    search = SkewTuneClassifier(n_trials=2, params={"max_steps": 18})
    expected = cross_val_score(search, x, y, cv=3, scoring="roc_auc", error_score="raise")
    with threadpool_limits(2), joblib.parallel_config("threading"):
        limits = threadpool_info(), torch.get_num_threads()
        actual = cross_val_score(search, x, y, cv=3, scoring="roc_auc", n_jobs=3)
        assert (threadpool_info(), torch.get_num_threads()) == limits
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    "interrupted", [(StudyDatabase, "set_result"), (StudyDirectory, "replace")]
)
def test_an_interrupted_threshold_refit_can_be_rerun_or_resumed(
    interrupted, finished, tmp_path, monkeypatch
):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    expected = refit(finished, top="10%", out=tmp_path / "expected", record=False)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(*interrupted, interrupt)
        refit(finished, top="10%", out=tmp_path / "out", record=False)
    if StudyDirectory(tmp_path / "out").has_spec():
        actual = Study.open(tmp_path / "out").resume(record=False)
    else:
        actual = refit(finished, top="10%", out=tmp_path / "out", record=False)
    assert actual["test"] == expected["test"]
    assert load_model(tmp_path / "out").threshold_ == load_model(tmp_path / "expected").threshold_


def test_an_interrupted_refit_on_files_resumes(finished, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    make_customers(seed=1).to_csv(tmp_path / "later.csv", index=False)
    files = [finished.parent / "customers.csv", tmp_path / "later.csv"]
    expected = refit(finished, files, out=tmp_path / "expected", record=False)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(InProcessExecutor, "run", interrupt)
        refit(finished, files, out=tmp_path / "out", record=False)
    assert Study.open(tmp_path / "out").resume(record=False)["test"] == expected["test"]


def test_a_study_that_was_killed_before_it_began_can_be_rerun(tmp_path):
    with StudyDirectory(tmp_path).write():
        (tmp_path / ".0123.partial").write_text("")
    with pytest.raises(InputError, match="run the same command again"):
        Study.open(tmp_path)
    assert run_study(tmp_path)["ok"]


def test_resume_is_not_advised_for_a_table_in_memory(tmp_path, monkeypatch):
    def fill_disk(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr(InProcessExecutor, "run", fill_disk)
    with pytest.raises(InputError, match=r"No space left on device$"):
        run_study(tmp_path / "frame", {"source": make_customers(), "target": "churn"})
    with pytest.raises(InputError, match="skewtune resume"):
        run_study(tmp_path / "catalogue")


def flip_byte(database_file, table, column):
    with closing(sqlite3.connect(database_file)) as db, db:
        query = f"SELECT rowid, {column} FROM {table} WHERE length({column}) > 0"
        for row_id, blob in db.execute(query).fetchall():
            damaged = bytearray(blob)
            damaged[len(blob) // 2] ^= 0x10
            db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (damaged, row_id))


@pytest.mark.parametrize(
    "column", [("predictions", "scores"), ("predictions", "test_scores"), ("selections", "arrays")]
)
def test_a_replay_of_a_damaged_table_says_so(column, tmp_path):
    fields = {"models": "logistic", "trials": 2, "seeds": 1, "folds": 2, "workers": 0}
    Study("haberman", tabulate=True, **fields).run(tmp_path / "table", record=False)
    flip_byte(tmp_path / "table/ledger.db", *column)
    with pytest.raises(InputError, match="the study is damaged"):
        Study(replay=tmp_path / "table", trials=2).run(tmp_path / "replay", record=False)


def test_a_truncated_ledger_says_that_the_study_is_damaged(finished, tmp_path, capsys):
    database_file = shutil.copytree(finished, tmp_path / "study") / "ledger.db"
    content = database_file.read_bytes()
    for size in [*range(60, len(content), 2048), len(content) - 4096, len(content) - 1]:
        for command in ("status", "resume", "report"):
            database_file.write_bytes(content[:size])
            assert main([command, str(database_file.parent)]) == 2
            (line,) = capsys.readouterr().err.splitlines()
            assert "the study is damaged" in line


def test_resume_retries_trials_that_ran_out_of_memory(tmp_path, monkeypatch, capsys):
    words = ["tune", "haberman", "--model", "logistic", "--trials", "2", "--workers", "0"]
    with monkeypatch.context() as patch:
        patch.setattr(EstimatorTrainable, "fit", lambda *_: np.empty(2**60, np.uint8))
        assert main([*words, "--protocol", "holdout", "--out", str(tmp_path)]) == 1
    assert "Memory ran out" in capsys.readouterr().err
    summary = Study.open(tmp_path).resume(record=False)
    assert summary["ok"] and not summary["failures"]


def test_running_out_of_memory_while_reading_gives_one_line(monkeypatch, capsys):
    monkeypatch.setattr(pd, "concat", lambda *_, **__: np.empty(2**60, np.uint8))
    assert main(["data", "haberman"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("skewtune: out of memory")


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_the_unit_of_the_weights_does_not_matter(unit, tmp_path):
    table = make_customers()
    weights = np.random.default_rng(0).choice([1.0, 2.0, 4.0], len(table))
    figures = []
    for name, scale in (("plain", 1), ("extreme", unit)):
        table.assign(worth=weights * scale).to_csv(tmp_path / f"{name}.csv", index=False)
        dataset = {"source": tmp_path / f"{name}.csv", "target": "churn", "weight": "worth"}
        figures.append(run_study(tmp_path / name, dataset)["test"])
    assert figures[1] == pytest.approx(figures[0])


def test_a_class_whose_weights_are_all_zero_is_named():
    table = make_customers()
    dataset = {"source": table.assign(worth=1.0 * (table.churn == "no")), "target": "churn"}
    with pytest.raises(InputError, match="every row of the class 'yes' has a weight of zero"):
        Study(dataset | {"weight": "worth"}).check()


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"seeds": 10**12}, "10,000"),
        ({"seeds": range(10**20)}, "10,000"),
        ({"trials": 10**9}, "100000"),
    ],
)
def test_seeds_and_trials_have_limits(fields, limit):
    with pytest.raises(InputError, match=limit):
        Study("haberman", **fields)


def test_an_estimator_whose_conversion_differs_is_stored_as_it_is(tmp_path, monkeypatch):
    run_study(tmp_path / "converted")
    predict_proba = Perceptron.predict_proba
    monkeypatch.setattr(Perceptron, "predict_proba", lambda self, x: predict_proba(self, -x))
    run_study(tmp_path / "unconverted")
    rows = np.random.default_rng(0).uniform(0, 60, (20, 3))
    actual = load_model(tmp_path / "unconverted").predict_proba(rows)
    monkeypatch.undo()
    assert actual == pytest.approx(load_model(tmp_path / "converted").predict_proba(rows))


@pytest.mark.slow
def test_a_forest_with_categorical_splits_is_saved_whole_under_scikit_learn_1_10(tmp_path):
    """That release cannot be a dependency while imbalanced-learn excludes it."""
    install = ["pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", *install, "scikit-learn==1.10.*"], check=True)
    program = Path(__file__).parents[1] / "support/categorical_forest.py"
    subprocess.run([sys.executable, program, tmp_path / "site", tmp_path], check=True)


@pytest.fixture
def write_plugin(tmp_path, monkeypatch):
    """Writes a model whose module imports a helper, as a new process would find them."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(expression):
        (tmp_path / "edited_helper.py").write_text(f"def transform(x):\n    return {expression}\n")
        (tmp_path / "edited_model.py").write_text(PLUGIN.format(helper="edited_helper"))
        for name in ("edited_helper", "edited_model"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    return write


def test_resume_refuses_a_plug_in_whose_code_has_changed(write_plugin, tmp_path):
    write_plugin("x")
    run_study(tmp_path / "study", models="edited_model:bayes")
    write_plugin("x  # only a comment")
    assert Study.open(tmp_path / "study").resume(trials=3, record=False)["ok"]
    write_plugin("-x")
    with pytest.raises(InputError, match="code of the family edited_model:bayes has changed"):
        Study.open(tmp_path / "study").resume(trials=4, record=False)


def test_a_plug_in_that_has_only_failed_may_be_corrected(write_plugin, tmp_path):
    write_plugin("1 / 0")
    assert not run_study(tmp_path / "study", models="edited_model:bayes")["ok"]
    write_plugin("x")
    assert Study.open(tmp_path / "study").resume(retry_failed=True, record=False)["ok"]
