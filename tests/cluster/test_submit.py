"""How submit.py reports a failed study. test_ssh.py tests successful ones."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "clusters" / "submit.py"


def run_submit_script(*arguments, cwd):
    return subprocess.run(
        [sys.executable, SCRIPT, *arguments], cwd=cwd, capture_output=True, text=True
    )


def test_a_study_file_that_is_not_on_the_head_is_rejected(tmp_path):
    completed = run_submit_script("absent.yaml", "--out", "out", cwd=tmp_path)
    assert completed.returncode == 2
    assert "there is no absent.yaml on the head" in completed.stderr
    assert not list(tmp_path.iterdir())


def test_a_study_that_was_killed_before_it_stored_its_spec_is_run_and_not_resumed(tmp_path):
    (tmp_path / "study.yaml").write_text("datasets: [glass0]")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/ledger.db").touch()
    completed = run_submit_script(
        "study.yaml", "--out", "out", "--foreground", "--dry-run", cwd=tmp_path
    )
    assert completed.returncode == 0, completed.stderr


def test_a_failure_reaches_the_caller_the_log_and_the_exit_file(tmp_path):
    (tmp_path / "a b.yaml").write_text("datasets: [glass0]")
    for _ in range(2):
        completed = run_submit_script("a b.yaml", "--out", "v1.0", "--trails", "3", cwd=tmp_path)
        assert completed.returncode == 2
        assert completed.stdout.count("unrecognized arguments: --trails 3") == 1
        assert (tmp_path / "v1.0.exit").read_text() == "2\n"
    assert (tmp_path / "v1.0.log").read_text() == completed.stdout * 2
    assert not (tmp_path / "v1.0.pid").exists()
