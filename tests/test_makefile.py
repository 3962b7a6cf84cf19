"""The Makefile's choice of the interpreter that creates .venv."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
VERSION = (ROOT / ".python-version").read_text().strip()
INTERPRETER = Path(sys.executable).resolve()
FAILING_SHIM = 'echo "pyenv: command not found" >&2; exit 127'
# Runs the code given with -c, as an interpreter of another version would.
OTHER_VERSION = f"""exec {INTERPRETER} -c "import sys; sys.version_info = (3, 99, 0)
$2" "$3" """


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    """Its PATH is `bin` and then `later-bin`, and `python3` there has another version."""
    (tmp_path / "clusters").mkdir()
    for name in ("Makefile", ".python-version", "clusters/find_python.sh"):
        shutil.copy(ROOT / name, tmp_path / name)
    write_script(tmp_path / "bin/python3", OTHER_VERSION)
    write_script(tmp_path / f"bin/python{VERSION}", FAILING_SHIM)
    for tool in ("make", "bash", "cat", "test"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    return tmp_path


def link_interpreter(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(INTERPRETER)


def run_make(checkout, *variables):
    return subprocess.run(
        ["make", ".venv/pyvenv.cfg", *variables],
        cwd=checkout,
        env={"PATH": f"{checkout}/bin:{checkout}/later-bin", "HOME": str(checkout)},
        capture_output=True,
        text=True,
    )


def get_error_lines(result):
    return [line for line in result.stderr.splitlines() if not line.startswith("make:")]


@pytest.mark.parametrize(
    "location", [f"later-bin/python{VERSION}", f".pyenv/versions/{VERSION}.1/bin/python"]
)
@pytest.mark.slow
def test_make_skips_a_failing_shim_and_another_version(checkout, location):
    link_interpreter(checkout / location)
    result = run_make(checkout)
    assert (result.returncode, result.stderr) == (0, "")
    assert (checkout / ".venv/bin/python").resolve() == INTERPRETER


def test_a_missing_interpreter_is_one_error_line_and_keeps_the_old_venv(checkout):
    write_script(checkout / ".venv/bin/python", OTHER_VERSION)
    result = run_make(checkout)
    [line] = get_error_lines(result)
    assert result.returncode != 0
    assert f"uv python install {VERSION}" in line
    assert (checkout / ".venv/bin/python").exists()


def test_a_python_variable_of_another_version_is_an_error(checkout):
    link_interpreter(checkout / f"later-bin/python{VERSION}")
    result = run_make(checkout, "PYTHON=python3")
    [line] = get_error_lines(result)
    assert result.returncode != 0
    assert line.startswith(f"PYTHON=python3 is not Python {VERSION}")


def test_a_venv_is_rebuilt_only_if_it_has_another_version(checkout):
    write_script(checkout / ".venv/bin/python", OTHER_VERSION)
    write_script(checkout / ".venv/bin/pip", "")
    (checkout / ".venv/pyvenv.cfg").touch()
    marker = checkout / ".venv/installed"
    marker.touch()
    assert run_make(checkout, f"PYTHON={INTERPRETER}").returncode == 0
    assert (checkout / ".venv/bin/python").resolve() == INTERPRETER
    assert not marker.exists()

    marker.touch()
    assert run_make(checkout).returncode == 0
    assert marker.exists()
