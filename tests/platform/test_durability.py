"""Interruptions, damage, copies and passwords."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from in_process_studies import run_in_process
from tables import make_blobs, make_loaded_dataset

from skewtune import InputError, Study, load_model
from skewtune.cli.main import main
from skewtune.storage.secrets import remove_secrets

SMALL = {"models": "logistic", "trials": 2, "protocol": "holdout", "baseline": False, "workers": 0}


def run(folder, **fields):
    Study("haberman", **SMALL | fields).run(folder, record=False)
    return folder


def resume(folder, **changes):
    return Study.open(folder).resume(record=False, **changes)


def test_results_stand_while_an_extension_is_interrupted_and_it_goes_on(tmp_path):
    tables, fields = (
        {"table": make_loaded_dataset(*make_blobs())},
        {"models": ["logistic"], "deliver": True},
    )
    before, _ = run_in_process(tmp_path, tables, **fields, folds=2, trials=2)
    for n_tasks in (0, 2, 2):
        during, _ = run_in_process(tmp_path, tables, n_tasks=n_tasks, **fields, folds=2, trials=6)
        assert (during["finished"], during["test_folds"]) == (False, 2)
        assert during["model_file"] == before["model_file"]
    after, trials = run_in_process(tmp_path, tables, **fields, folds=2, trials=6)
    for trial_count in (2, 6):  # An extension keeps the startup settings of its first budget.
        calm, _ = run_in_process(tmp_path / "calm", tables, **fields, folds=2, trials=trial_count)
    assert (after["finished"], len(trials), after["test"]) == (True, 18, calm["test"])


@pytest.mark.parametrize("damage", [os.unlink, lambda file: os.truncate(file, 100)])
def test_a_lost_model_is_made_again(damage, tmp_path):
    (file,) = run(tmp_path).glob("models/*")
    expected = load_model(file).predict_proba([[50, 60, 3]])
    damage(file)
    assert resume(tmp_path)["trials"] == {"ok": 4}
    assert (load_model(file).predict_proba([[50, 60, 3]]) == expected).all()


def test_a_folder_with_brackets_is_uploaded_and_only_its_own_copy_is_replaced(tmp_path):
    first, second = tmp_path / "copy[a]", tmp_path / "copy[b]"
    run(tmp_path / "run[1]", storage_uri=str(first))
    run(tmp_path / "run[2]", storage_uri=str(second))
    kept = (second / "ledger.db").read_bytes()
    with pytest.raises(InputError, match="holds another study"):
        resume(tmp_path / "run[1]", storage_uri=str(second))
    assert (second / "ledger.db").read_bytes() == kept
    resume(tmp_path / "run[1]", trials=3)
    assert len(Study.open(first).trials()) == 6 and load_model(first)
    resume(first, trials=4)
    with pytest.raises(InputError, match="was resumed separately"):
        resume(tmp_path / "run[1]")


def test_a_storage_uri_around_the_studys_folder_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match="holds the study directory"):
        Study("haberman", storage_uri=str(tmp_path)).check(tmp_path / "study")


def test_a_study_moves_between_this_process_and_a_cluster():
    study = Study("haberman", workers=0)
    study.extend(resources={"address": "auto"})
    assert (study.spec.resources.address, study.spec.resources.workers) == ("auto", None)
    study.extend(workers=0)
    assert (study.spec.resources.address, study.spec.resources.workers) == (None, 0)


@pytest.mark.slow
def test_no_password_is_written_anywhere(tmp_path, capsys):
    uris = ["--storage-uri", "memory://someone:hunter2@bucket/study"]
    uris += ["--tracking-uri", f"sqlite:///{tmp_path}/tracked.db?password=hunter2"]
    words = ["--model", "logistic", "--trials", "1", "--protocol", "holdout", "--workers", "0"]
    assert main(["tune", "haberman", *words, *uris, "--out", str(tmp_path / "study")]) == 0
    files = [file for file in (tmp_path / "study").rglob("*") if file.is_file()]
    assert len(files) > 5 and not any(b"hunter2" in file.read_bytes() for file in files)
    assert "hunter2" not in "".join(capsys.readouterr())
    assert len(resume(tmp_path / "study")["notices"]) == 2


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://me:p@ss@db:5432/x", "postgresql://db:5432/x"),
        ("postgresql://me:ab/cd9@db/x", "postgresql://db/x"),
        ("http://host:80/a@b", "http://host:80/a@b"),
        ("https://token@host/x", "https://host/x"),
        ("postgresql://db/x?user=me&password=pw", "postgresql://db/x"),
        ("'https://host/a.csv?X-Amz-Signature=1&b=2' --seed 1", "'https://host/a.csv' --seed 1"),
        ("abfs://container@account/x?mode=ro", "abfs://container@account/x?mode=ro"),
    ],
)
def test_what_counts_as_a_secret(uri, shown):
    assert remove_secrets(uri) == shown


@pytest.mark.parametrize("keep", [0, 50, 5000, -6000])
@pytest.mark.parametrize("command", ["status", "resume", "report"])
def test_a_damaged_ledger_gets_one_line(keep, command, finished, tmp_path, capsys):
    ledger = shutil.copytree(finished, tmp_path / "study") / "ledger.db"
    content = ledger.read_bytes()
    ledger.write_bytes(content[:keep] if keep >= 0 else content[:-keep].ljust(len(content), b"x"))
    assert main([command, str(ledger.parent)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "ledger.db" in line


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("study"))


def test_status_reads_a_crashed_study_in_a_folder_that_it_may_not_write(finished, tmp_path, capsys):
    folder = tmp_path / "study"
    with closing(sqlite3.connect(shutil.copytree(finished, tmp_path / "live") / "ledger.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; DELETE FROM trials WHERE id = 1")
        shutil.copytree(tmp_path / "live", folder, ignore=shutil.ignore_patterns("*-shm", ".lock"))
    folder.chmod(0o555)
    assert main(["status", str(folder)]) == 0
    assert "3 trials done" in capsys.readouterr().out
