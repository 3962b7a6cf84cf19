"""The parsers of the commands that use a saved model."""

import argparse

from skewtune.cli.parsers.common import DATA_HELP, AddCommand, add_json, add_layout, add_trust


def add_commands(add_command: AddCommand) -> None:
    predict = add_command("predict", "label new rows with a saved model")
    _add_model_and_rows(predict)
    predict.add_argument("--out", metavar="FILE", help="a new CSV file (default: standard output)")
    predict.add_argument("--explain", action="store_true", help="add each row's three main reasons")
    predict.add_argument(
        "--explain-class",
        metavar="LABEL",
        help="give the reasons for this class (default: the positive one, or else the predicted)",
    )

    evaluate = add_command("evaluate", "score a saved model on new rows, and find shifted columns")
    _add_model_and_rows(evaluate)
    evaluate.add_argument("--by", metavar="COLUMN", help="break the metrics down by this column")
    add_json(evaluate)

    export = add_command("export", "write a saved model as one ONNX file")
    _add_model(export)
    export.add_argument("--out", metavar="FILE", required=True, help="a new .onnx file")
    add_trust(export)


def _add_model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="DIR", help="a study directory, or a .skewtune file")


def _add_model_and_rows(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    command.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_trust(command)
    add_layout(command)
