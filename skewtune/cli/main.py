"""The `skewtune` command."""

import io
import os
import shlex
import signal
import sys
from collections.abc import Sequence

from skewtune.cli.arguments import build_parser
from skewtune.errors import InputError
from skewtune.plugins import load_object
from skewtune.startup import reduce_garbage_collection
from skewtune.storage.secrets import remove_secrets

EXIT_BAD_INPUT, EXIT_INTERRUPTED = 2, 130
# Each command's module is imported only when it is run.
MODULES = {
    **dict.fromkeys(("tune", "compare", "tabulate", "run", "reproduce", "resume"), "studies"),
    **dict.fromkeys(("status", "report", "ui"), "inspection"),
    "refit": "refitting",
    "data": "datasets",
    "predict": "predicting",
    "export": "exporting",
    "evaluate": "evaluation",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    reduce_garbage_collection()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the files' encoding, whatever the locale
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options = build_parser().parse_args(arguments)
        if options.command is None:
            build_parser().print_help()
            return 0
        options.line = shlex.join(["skewtune", *arguments])
        return load_object(f"skewtune.cli.{MODULES[options.command]}:{options.command}")(options)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        print(f"skewtune: {remove_secrets(str(error))}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except MemoryError as error:
        cause = f" ({error})" if str(error) else ""
        print(f"skewtune: out of memory{cause}; use fewer rows or more memory", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
