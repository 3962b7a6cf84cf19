"""Reads ARFF and KEEL's dialect of it, which adds ranges and declares the inputs and output."""

import re

from skewtune.data import limits
from skewtune.data.columns import names
from skewtune.data.columns.inputs import ColumnKind
from skewtune.data.readers import text
from skewtune.data.readers.dialect import Dialect
from skewtune.data.readers.options import ReadOptions
from skewtune.data.readers.row_parser import RowParser
from skewtune.data.readers.table import RawTable, TableMetadata
from skewtune.errors import InputError

_NAME = r"""'(?:\\.|[^'\\])*'|"[^"]*\""""
_ATTRIBUTE = re.compile(rf"({_NAME}|[^\s{{]+)\s*(\{{|[a-z]+)", re.I)
_KINDS: dict[str, ColumnKind | None] = {
    "{": "categorical",
    "real": "numeric",
    "integer": "numeric",
    "numeric": "numeric",
    "string": None,
    "date": None,  # The kind of these two is inferred from their values.
}


def is_arff(head: str) -> bool:
    nonblank_lines = filter(None, map(str.strip, text.iterate_lines(head)))
    first = next((line for line in nonblank_lines if not line.startswith("%")), "")
    return re.match(r"\s*@(relation|attribute)\s", first, re.I) is not None


def read_arff(file: text.TextFile, options: ReadOptions) -> RawTable:
    attributes: list[tuple[str, ColumnKind | None]] = []
    declared_names: dict[str, list[str]] = {}
    lines = text.iterate_lines(file.head)
    for line_number, line in enumerate(lines, 1):
        keyword, _, rest = line.strip().replace("\t", " ").partition(" ")
        keyword = keyword.lower().removesuffix("s")
        if keyword == "@data":
            break
        if keyword == "@attribute":
            attributes.append(_parse_attribute(rest.lstrip(), line_number))
        elif keyword in ("@input", "@output"):
            quoted_names = re.findall(rf"{_NAME}|[^,\s][^,]*", rest)
            declared_names[keyword] = [_unquote(name) for name in quoted_names]
    else:
        raise InputError("the ARFF file has no @data line")
    if not attributes:
        raise InputError("the ARFF file has no @attribute line")
    limits.check_limit("columns", len(attributes))

    columns = names.deduplicate_names(name for name, _ in attributes)
    kinds = {columns[i]: kind for i, (_, kind) in enumerate(attributes) if kind}
    outputs = declared_names.get("@output", [])
    if len(outputs) > 1:
        raise InputError(f"@outputs must name one column; got {', '.join(outputs)}")
    target = names.resolve_name(outputs[0], columns, "@outputs") if outputs else None
    inputs = set(names.match_names(declared_names.get("@input") or columns, columns).values())
    # Some KEEL files misspell a name in @inputs, which must not drop a column.
    are_all_inputs_found = len(inputs) == len(declared_names.get("@input", ()))
    unused_columns = [
        name for i, name in enumerate(columns) if are_all_inputs_found and i not in inputs
    ]

    rows = "".join(line for line in lines if not line.startswith("%"))
    if rows.lstrip().startswith("{"):
        raise InputError("sparse ARFF is not supported; save the file as dense ARFF")
    quote = '"' if re.search(r'(?:^|,) *"', rows, re.M) else "'"
    numeric_indices = {i for i, name in enumerate(columns) if kinds.get(name) == "numeric"}
    parser = RowParser(
        file,
        Dialect(",", quote, "\\"),
        line_number,
        columns,
        numeric_indices,
        comment_prefix="%",
        skips_blank_lines=True,
    )
    metadata = TableMetadata(
        encoding=file.encoding,
        kinds=kinds,
        target=target,
        unused_columns=tuple(unused_columns),
        notes=list(file.notes),
    )
    return RawTable(parser.parse_chunks(), metadata, options.resolve_columns(columns).inputs)


def _parse_attribute(declaration: str, line_number: int) -> tuple[str, ColumnKind | None]:
    match = _ATTRIBUTE.match(declaration)
    if match is None or match[2].lower() not in _KINDS:
        raise InputError(
            f"line {line_number}: expected a numeric, nominal, string or date attribute; "
            f"got {declaration[:60]!r}"
        )
    return _unquote(match[1]), _KINDS[match[2].lower()]


def _unquote(name: str) -> str:
    name = name.strip()
    return re.sub(r"\\(.)", r"\1", name[1:-1]) if re.fullmatch(_NAME, name) else name
