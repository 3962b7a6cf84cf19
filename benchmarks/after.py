"""Times reasons, evaluation and refits after a search, as commands and as calls.

python -m benchmarks.after [small] [tall]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.engine import measure_seconds
from benchmarks.processes import time_module
from benchmarks.shapes import TABLES, write_table
from skewtune import evaluate, load_model, refit

N_EXPLAINED = 1000


def measure_table(table: Path) -> None:
    study, sample_file = table.with_name("study"), table.with_name("few.csv")
    rows = pd.read_csv(table)
    rows[:N_EXPLAINED].to_csv(sample_file, index=False)
    time_command = partial(time_module, "skewtune")
    print(
        "  tune --model auto: "
        f"{time_command('tune', table, '--model', 'auto', '--out', study):.0f} s"
    )
    model = load_model(study)
    tasks = {
        "predict": (["predict", study, table], partial(model.predict_table, rows)),
        "explain": (
            ["predict", study, sample_file, "--explain"],
            partial(model.explain, rows[:N_EXPLAINED]),
        ),
        "evaluate": (["evaluate", study, table], partial(evaluate, study, rows)),
        "refit --top": (
            ["refit", study, "--top", "5%", "--out", table.with_name("top-1")],
            partial(refit, study, top="5%", out=table.with_name("top-2")),
        ),
        "refit on the table": (
            ["refit", study, table, "--out", table.with_name("rows-1")],
            partial(refit, study, rows, out=table.with_name("rows-2")),
        ),
    }
    for name, (arguments, call) in tasks.items():
        print(
            f"  {name}: command {time_command(*arguments):.1f} s, "
            f"call {measure_seconds(call):.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("small", "tall"):
        with tempfile.TemporaryDirectory() as temporary_directory:
            write_table(table := Path(temporary_directory, "table.csv"), *TABLES[name])
            print(f"{name} {TABLES[name]}")
            measure_table(table)
