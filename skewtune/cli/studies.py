"""The commands that run a study."""

import json
import shlex
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from skewtune.api import reproductions
from skewtune.api.progress_bar import ProgressBar
from skewtune.api.study import Study
from skewtune.cli import printing
from skewtune.cli.console import print_notice
from skewtune.cli.options import build_study_fields, build_table_fields
from skewtune.cli.results.study import print_locations, print_results
from skewtune.errors import InputError
from skewtune.platform.planning.replay import COMPARISON_DEFAULTS


def tune(options: Namespace) -> int:
    study = Study(
        datasets=[build_table_fields(options, options.data)], **build_study_fields(options)
    )
    return _start_study(study, options)


def compare(options: Namespace) -> int:
    if not (options.data or options.replay):
        raise InputError("name the datasets to compare on, or a recorded table with --replay")
    fields: dict[str, Any] = COMPARISON_DEFAULTS | build_study_fields(options)
    if options.replay and not options.preset:
        del fields["preset"]  # the table's
    if options.seed is not None and options.seeds:
        fields["seeds"] = range(options.seed, options.seed + options.seeds)
    if not options.models:
        fields = {"searchers": ["tpe", "grid", "random", "ga"], "baseline": False} | fields
    datasets = [build_table_fields(options, source) for source in options.data]
    return _start_study(Study(datasets or None, name="compare", **fields), options)


def tabulate(options: Namespace) -> int:
    datasets = [build_table_fields(options, source) for source in options.data]
    study = Study(datasets, tabulate=True, **build_study_fields(options))
    return _start_study(study, options, shows_cost=True)


def run(options: Namespace) -> int:
    study = Study.from_file(options.file, options.data_path, **build_study_fields(options))
    return _start_study(study, options)


def reproduce(options: Namespace) -> int:
    if options.name is None:
        printing.print_listing(reproductions.list_descriptions())
        return 0
    study = reproductions.build_study(options.name, options.quick, **build_study_fields(options))
    return _start_study(study, options, shows_cost=True)


def resume(options: Namespace) -> int:
    study, changes = Study.open(options.directory), build_study_fields(options)
    if options.datasets:
        changes["datasets"] = [build_table_fields(options, source) for source in options.datasets]
    elif table_options := build_table_fields(options, "").keys() - {"source"}:
        raise InputError(
            f"--{min(table_options).replace('_', '-')} applies to the tables that --datasets adds; "
            "a study's own tables keep their options"
        )
    study.extend(data_path=options.data_path, **changes)
    _print_notices(study)
    if options.dry_run:
        return _print_dry_run(study.estimate_cost(options.retry_failed), options)
    return run_with_progress(
        study, partial(study.resume, retry_failed=options.retry_failed), options
    )


def _start_study(study: Study, options: Namespace, shows_cost: bool = False) -> int:
    study.command = options.line
    _print_notices(study)
    study.check(options.out)
    if len(study.spec.datasets) == 1 and not (options.dry_run and options.json):
        printing.print_dataset_description(next(iter(study.inputs.about.values())).description)
    if options.dry_run:
        return _print_dry_run(study.estimate_cost(), options)
    if shows_cost:
        printing.print_plan(study.estimate_cost(), to_stdout=False)
    return run_with_progress(study, partial(study.run, options.out), options)


def _print_notices(study: Study) -> None:
    """They are printed before the run, and so are not repeated after it."""
    while study.notices:
        print_notice(study.notices.pop(0))


def _print_dry_run(estimate: dict[str, Any], options: Namespace) -> int:
    if options.json:
        print(json.dumps(estimate))
        return 0
    printing.print_plan(estimate, to_stdout=True)
    return 1 if estimate["errors"] else 0


def run_with_progress(
    study: Study, run_study: Callable[..., dict[str, Any]], options: Namespace
) -> int:
    try:
        with ProgressBar(study.spec.objective) as bar:
            summary = run_study(listener=bar.show)
    except KeyboardInterrupt:
        if study.folder and study.folder.has_spec():
            print_notice(
                f"Stopped. Continue with: skewtune resume {shlex.quote(str(study.folder.path))}"
            )
        raise
    if options.json:
        print(json.dumps(summary))
    else:
        assert bar.progress and bar.progress.results
        print_results(bar.progress.results)
        print_locations(summary)
    printing.print_problems(summary)
    return 0 if summary["ok"] else 1
