"""Argument parsers. They import no large library, so `--help` and usage errors are fast."""
