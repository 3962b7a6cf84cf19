"""Latency, throughput, export and serving of default `auto`, beside an earlier release.

    python -m benchmarks.inference CACHE TABLE.csv... --baseline CHECKOUT

A table's last column is its label. Each release trains once on each table, and its models stay in
the directory CACHE. CHECKOUT holds the earlier release's package. All measurements use one core.
"""

import argparse
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

CURRENT = Path(__file__).parents[1]
RECORD_COUNT, COMMAND_ROWS, REQUEST_COUNT = 200, 1000, 400
WARM_UP_ROWS, BULK_ROWS = 300, 4000
# The command line and the servers are slow to start, so they are measured on fewer tables.
COMMAND_TABLE_COUNT, COMMAND_REPEATS = 3, 3


def get_model_file(cache: Path, release: str, table: Path) -> Path:
    return cache / release / f"{table.name.partition('.')[0]}.skewtune"


def read_features(table: Path, row_count: int) -> pd.DataFrame:
    """No row is repeated, since the CPU's branch predictor would learn it."""
    return pd.read_csv(table).iloc[:, :-1].sample(frac=1, random_state=0)[:row_count]


def time_calls(function: Callable[[Any], Any], arguments: Sequence[Any]) -> np.ndarray:
    """Return each call's milliseconds, after one call to warm up."""
    function(arguments[-1])
    durations = []
    for argument in arguments:
        start = time.perf_counter()
        function(argument)
        durations.append(1000 * (time.perf_counter() - start))
    return np.array(durations)


def run_python(checkout: Path, *arguments: Any) -> str:
    command = [sys.executable, "-P", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    return subprocess.check_output(command, env=environment, text=True)


def run_step(checkout: Path, step: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function of this file with the skewtune of `checkout`."""
    code = (
        f"import json, runpy, sys; step = runpy.run_path({__file__!r})[{step.__name__!r}]; "
        "import warnings; warnings.simplefilter('ignore'); print(json.dumps(step(*sys.argv[1:])))"
    )
    return json.loads(run_python(checkout, "-c", code, *arguments).splitlines()[-1])


def train_model(table: str, file: str) -> None:
    from skewtune import SkewTuneClassifier

    rows = pd.read_csv(table)
    search = SkewTuneClassifier("auto", workers=0, verbose=False)
    search.fit(rows.iloc[:, :-1], rows.iloc[:, -1]).save(file)


def measure_bulk(*tables_and_files: str) -> list[dict[str, Any]]:
    from skewtune import load_model

    results = []
    for table, file in zip(tables_and_files[::2], tables_and_files[1::2], strict=True):
        model, rows = load_model(file), read_features(Path(table), BULK_ROWS)
        probabilities = model.predict_proba(rows[:WARM_UP_ROWS])
        start = time.process_time()
        model.predict_proba(rows)
        microseconds = 1e6 * (time.process_time() - start) / len(rows)
        results.append({"microseconds": microseconds, "probabilities": probabilities.tolist()})
    return results


def measure_records(table: Path, file: Path, directory: Path) -> dict[str, float]:
    import onnxruntime

    from skewtune import load_model

    model, rows = load_model(file), read_features(table, RECORD_COUNT)
    record_durations = time_calls(model.predict_proba, rows.to_dict("records"))
    model.export(exported := directory / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options)
    columns = {
        column.name: rows[column.name].astype("string").fillna("").to_numpy(object)
        if column.kind == "categorical"
        else column.read(rows[column.name]).values
        for column in model.schema.inputs
    }
    single_rows = [
        {name: values[index : index + 1] for name, values in columns.items()}
        for index in range(len(rows))
    ]
    probabilities, labels = session.run(None, columns)
    return {
        "record ms": np.median(record_durations),
        "onnx ms": np.median(time_calls(lambda row: session.run(None, row), single_rows)),
        "onnx MB": exported.stat().st_size / 1e6,
        "onnx error": np.abs(probabilities - model.predict_proba(rows)).max(),
        "other labels": (labels != model.predict(rows)).sum(),
    }


def measure_command(checkouts: dict[str, Path], cache: Path, table: Path, directory: Path) -> dict:
    """Return the fastest time of `skewtune predict`, with each release's own model."""
    read_features(table, COMMAND_ROWS).to_csv(rows := directory / "rows.csv", index=False)
    seconds = dict.fromkeys(checkouts, np.inf)
    for _ in range(COMMAND_REPEATS):
        for release, checkout in checkouts.items():
            start = time.perf_counter()
            run_python(
                checkout, "-m", "skewtune", "predict", get_model_file(cache, release, table), rows
            )
            seconds[release] = min(seconds[release], time.perf_counter() - start)
    return seconds


@contextmanager
def serve_model(model_directory: Path) -> Iterator[http.client.HTTPConnection]:
    """Start the server that `mlflow models serve` starts, and connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "--port", str(port), "--log-level", "error"]
    command += ["mlflow.pyfunc.scoring_server.app:app"]
    environment = os.environ | {"__pyfunc_model_path__": str(model_directory)}
    with subprocess.Popen(command, env=environment) as server:
        try:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            while connection.sock is None:
                if server.poll() is not None:
                    raise RuntimeError(f"the server of {model_directory} did not start")
                try:
                    connection.connect()
                except ConnectionRefusedError:
                    time.sleep(0.2)
            yield connection
        finally:
            server.terminate()


def time_requests(model_directory: Path, rows: pd.DataFrame) -> dict[str, float]:
    records = json.loads(rows.to_json(orient="records", double_precision=15))
    bodies = [json.dumps({"dataframe_records": [record]}).encode() for record in records]
    with serve_model(model_directory) as connection:

        def post_request(body: bytes) -> None:
            connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            content = response.read()
            assert response.status == 200, content

        durations = time_calls(post_request, bodies)
    return {"median ms": np.median(durations), "p99 ms": np.quantile(durations, 0.99)}


def measure_serving(table: Path, file: Path, directory: Path) -> pd.DataFrame:
    """LightGBM has its default settings and a signature, and gets categories as numbers."""
    import lightgbm
    import mlflow.lightgbm

    from skewtune.platform.tracking.model import save_mlflow_model

    rows = pd.read_csv(table).sample(frac=1, random_state=0)
    y = pd.factorize(rows.pop(rows.columns[-1]))[0]
    codes = {name: pd.factorize(rows[name])[0] for name in rows.select_dtypes(exclude="number")}
    numbers = rows.assign(**codes).astype(float)
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(numbers, y))
    signature = mlflow.models.infer_signature(numbers, booster.predict(numbers))
    mlflow.lightgbm.save_model(
        booster, str(directory / "lightgbm"), signature=signature, pip_requirements=["lightgbm"]
    )
    save_mlflow_model(file, directory / "skewtune", {})
    requests = {"skewtune": rows[:REQUEST_COUNT], "lightgbm": numbers[:REQUEST_COUNT]}
    results = pd.DataFrame(
        {name: time_requests(directory / name, requests[name]) for name in requests}
    )
    return results.assign(ratio=results.skewtune / results.lightgbm)


def compare_bulk(checkouts: dict[str, Path], cache: Path, tables: list[Path]) -> pd.DataFrame:
    """Both releases run the baseline's models, so their predictions must be equal."""
    arguments = [
        one for table in tables for one in (table, get_model_file(cache, "baseline", table))
    ]
    old, new = (
        pd.DataFrame(run_step(path, measure_bulk, *arguments)) for path in checkouts.values()
    )
    pairs = zip(old.probabilities, new.probabilities, strict=True)
    columns = {
        "baseline us/row": old.microseconds,
        "us/row": new.microseconds,
        "speed-up": old.microseconds / new.microseconds,
        "change": [np.abs(np.subtract(*pair)).max() for pair in pairs],
    }
    return pd.DataFrame(columns)


def print_section(title: str, results: pd.DataFrame) -> None:
    print(f"\n{title}\n{results.to_string(float_format='{:.3g}'.format)}", flush=True)


def run_benchmark(cache: Path, tables: list[Path], baseline: Path, directory: Path) -> None:
    checkouts = {"baseline": baseline, "current": CURRENT}
    for release, checkout in checkouts.items():
        (cache / release).mkdir(parents=True, exist_ok=True)
        for table in tables:
            if not (file := get_model_file(cache, release, table)).exists():
                run_step(checkout, train_model, table, file)

    files = {table: get_model_file(cache, "current", table) for table in tables}
    results = pd.DataFrame([measure_records(*pair, directory) for pair in files.items()])
    results = results.join(compare_bulk(checkouts, cache, tables))
    results.index = [file.stem for file in files.values()]
    summary = results.agg(["median", "max"])
    print_section("One record, the exported file, and many rows", pd.concat([results, summary]))

    by_latency = [tables[index] for index in np.argsort(results["record ms"].to_numpy())]
    indices = np.unique(np.linspace(0, len(tables) - 1, COMMAND_TABLE_COUNT).round().astype(int))
    seconds = {
        files[table].stem: measure_command(checkouts, cache, table, directory)
        for table in (by_latency[index] for index in indices)
    }
    print_section(f"Seconds of `predict` for {COMMAND_ROWS:,} rows", pd.DataFrame(seconds).T)

    table = by_latency[len(tables) // 2]
    serving = measure_serving(table, files[table], directory)
    print_section(f"One record over HTTP, on the median table ({files[table].stem})", serving)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--baseline", type=Path, required=True)
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        # Both releases get cached bytecode, as an installed package has.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(
            PYTHONPYCACHEPREFIX=str(options.cache.absolute() / "bytecode"),
            OMP_NUM_THREADS="1",
            ORT_DISABLE_TELEMETRY="1",
            MLFLOW_DISABLE_TELEMETRY="true",
        )
        run_benchmark(options.cache, options.tables, options.baseline, Path(directory))


if __name__ == "__main__":
    main()
