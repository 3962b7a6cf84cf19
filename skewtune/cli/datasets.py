"""`skewtune data`, which lists the catalogue or shows how one table is read."""

import json
from argparse import Namespace

from skewtune.cli import printing
from skewtune.cli.console import print_table
from skewtune.cli.options import build_table_fields
from skewtune.data import catalogue
from skewtune.data.loading import load_dataset
from skewtune.storage.spec import StudySpec


def data(options: Namespace) -> int:
    if options.data is None:
        names = [
            *catalogue.list_dataset_names(),
            *(f"suite:{name}" for name in catalogue.SUITE_NAMES),
        ]
        print(json.dumps(names) if options.json else "\n".join(names))
        return 0
    loaded = load_dataset(
        *StudySpec.parse({"datasets": [build_table_fields(options, options.data)]}).datasets
    )
    description = loaded.description
    if options.json:
        print(json.dumps({"dataset": description}))
        return 0
    printing.print_dataset_description(description, printing.output)
    kinds = {column.name: column.kind for column in loaded.schema.inputs}
    roles = {**kinds, description["target"]: "target"}
    roles |= {name: f"ignored: {reason}" for name, reason in description["ignored"].items()}
    printing.output.print()
    print_table(["column", "read as"], ((name, roles[name]) for name in loaded.schema.columns))
    return 0
