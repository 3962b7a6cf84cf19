"""`skewtune refit`, which builds a new model from a finished study."""

from argparse import Namespace
from functools import partial

from skewtune.api.refitting import plan_refit
from skewtune.cli import printing
from skewtune.cli.options import build_study_fields
from skewtune.cli.studies import run_with_progress


def refit(options: Namespace) -> int:
    fields = build_study_fields(options)
    study = plan_refit(
        options.study, options.data, options.positive, fields, options.trust, options.encoding
    )
    study.command = options.line
    study.check(options.out)
    for description in study.list_dataset_descriptions():
        printing.print_dataset_description(description)
    return run_with_progress(study, partial(study.run, options.out), options)
