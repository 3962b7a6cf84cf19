"""What MLflow adds to the end of a large study.

    python -m benchmarks.mirror [DATASETS] [TRACKING_URI]

Tunes each of DATASETS (default `suite:keel`) with two trials. Run it on an idle machine.
"""

import sys
import tempfile
import time
from pathlib import Path

from skewtune import Study
from skewtune.storage.directory import StudyDirectory


def main(datasets: str = "suite:keel", tracking_uri: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as output_directory:
        summary = Study(datasets=[datasets], trials=2, tracking_uri=tracking_uri).run(
            output_directory
        )
        end_time = time.time()
        directory = StudyDirectory.open(output_directory)
        with directory.read() as database:
            executions = list(database.iterate_executions())
        last_refit = max(execution.started + execution.seconds for execution in executions)
        search_seconds = last_refit - min(execution.started for execution in executions)
        report_time = directory.report_file.stat().st_mtime
        artifacts = [
            file for file in Path(output_directory).glob("artifacts/**/*") if file.is_file()
        ]
        megabytes = sum(file.stat().st_size for file in artifacts) / 1e6
    if summary["mlflow"]["error"]:
        sys.exit(f"MLflow is behind: {summary['mlflow']['error']}")
    final_seconds = end_time - last_refit
    print(
        f"{len(summary['datasets'])} datasets, "
        f"{search_seconds:.1f} s from first trial to last refit"
    )
    print(f"{final_seconds:.1f} s after that, which is {final_seconds / search_seconds:.1%} of it:")
    print(
        f"  {report_time - last_refit:.1f} s to the report, "
        f"{end_time - report_time:.1f} s more for MLflow"
    )
    if not tracking_uri:
        reports = sum(file.name == "report.html" for file in artifacts)
        print(f"artifacts: {megabytes:.0f} MB, with the report {reports} time(s)")


if __name__ == "__main__":
    main(*sys.argv[1:])
