"""Prints a study's results in about one screen, and where its outputs are."""

import os
import shlex
from typing import Any

from skewtune.cli.console import output
from skewtune.cli.results.comparison import print_comparison
from skewtune.cli.results.single_method import print_single_method
from skewtune.results.study_results import StudyResults


def print_results(study_results: StudyResults) -> None:
    if len(study_results.tuned_methods) == 1:
        print_single_method(study_results.tuned_methods[0], study_results)
    else:
        print_comparison(study_results)


def print_locations(summary: dict[str, Any]) -> None:
    """Print where the study's outputs are. `summary` is the return value of `Study.run`."""
    directory = os.path.relpath(summary["folder"])
    if directory.startswith(".."):
        directory = summary["folder"]
    locations = {}
    if summary.get("model_file"):
        locations["model"] = f"{directory}/{summary['model_file']}"
        locations["predict"] = f"skewtune predict {shlex.quote(directory)} DATA"
    if summary["tabulated"]:
        locations["replay"] = f"skewtune compare --replay {shlex.quote(directory)}"
    if summary.get("predictions_file"):
        locations["held out"] = f"{directory}/{summary['predictions_file']}"
    locations["report"] = f"{directory}/report.html"
    mlflow = summary.get("mlflow") or {}
    locations["MLflow"] = mlflow.get("address") or f"skewtune ui {shlex.quote(directory)}"
    output.print()
    for name, location in locations.items():
        output.print(f"{name:8} {location}")
    if uri := mlflow.get("model_uri"):
        store = mlflow.get("tracking_uri")
        suffix = f", with MLFLOW_TRACKING_URI={shlex.quote(store)}" if store else ""
        output.print(f"{'':8} its model is {uri}{suffix}")
