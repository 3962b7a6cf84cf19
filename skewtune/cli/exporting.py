"""`skewtune export`."""

import sys
from argparse import Namespace
from pathlib import Path

from skewtune.errors import InputError
from skewtune.models.saved import load_model
from skewtune.storage.output_paths import check_output_path


def export(options: Namespace) -> int:
    output_path = Path(options.out).expanduser()
    check_output_path(output_path)
    if output_path.exists():
        raise InputError(f"{output_path} exists; remove it, or change --out")
    model = load_model(options.model, options.trust)
    for note in model.export(output_path):
        print(f"skewtune: {note}", file=sys.stderr)
    print(
        f"Wrote {output_path} ({output_path.stat().st_size / 1e6:.2f} MB): "
        f"{len(model.schema.inputs)} input(s), and the outputs `probabilities` and `label` for the "
        f"classes {', '.join(map(str, model.classes))}"
    )
    return 0
