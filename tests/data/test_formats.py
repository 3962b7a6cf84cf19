"""Every variant of a file gives the clean file's features, in training and in prediction."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from skewtune import Study
from skewtune.cli.main import main
from skewtune.data import limits
from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.data.readers import text
from skewtune.data.readers.dialect import Dialect, detect_dialect
from skewtune.data.readers.reading import read_chunks
from skewtune.errors import InputError


def to_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def to_excel(sheets, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, **options)
    return buffer.getvalue()


def to_zip(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return buffer.getvalue()


def to_arff(frame):
    kinds = ["string", "date yyyy-MM-dd", "{Zürich, Paris, 'New York'}", "REAL", "integer[0,30]"]
    declared = zip(frame.columns, [*kinds, "{yes, no, unused}"], strict=True)
    header = "".join(f"@attribute '{name}' {kind}\n" for name, kind in declared)
    rows = to_csv(frame, header=False, quotechar="'", quoting=2).replace(",", ", ")
    return f"% A comment\n\n@RELATION t\n{header}@data\n% Another\n{rows}"


def format_dates(frame, style=None):
    joined = pd.to_datetime(frame["joined"])
    return frame.assign(joined=joined.dt.strftime(style) if style else joined)


def format_amounts(frame, format_amount):
    return frame.assign(amount=frame["amount"].map(format_amount))


def format_german(amount):
    return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))


def to_full_width(text):
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


def format_accounting(amount):
    return f"${amount:,.2f}" if amount > 0 else f"(${-amount:,.2f})"


VARIANTS = {
    "semicolons": lambda table: to_csv(table, sep=";"),
    "tabs": lambda table: to_csv(table, sep="\t"),
    "pipes": lambda table: to_csv(table, sep="|"),
    "runs of spaces": lambda table: to_csv(table, sep="|", quoting=2).replace("|", "   "),
    "spaces after commas": lambda table: to_csv(table, quoting=2).replace(",", ", "),
    "decimal commas": lambda table: to_csv(table, sep=";", decimal=","),
    "quoted decimal commas": lambda table: to_csv(table, decimal=","),
    "thousands points": lambda table: to_csv(format_amounts(table, format_german), sep=";"),
    "accounting": lambda table: to_csv(format_amounts(table, format_accounting)),
    "typeset minus signs": lambda table: to_csv(
        format_amounts(table, lambda a: str(a).replace("-", "−"))
    ),
    "full widths": lambda table: to_csv(
        format_amounts(table, lambda a: to_full_width(str(a))).replace(
            "Paris", to_full_width("Paris")
        )
    ),
    "units in cells": lambda table: to_csv(format_amounts(table, "{} kg".format)),
    "bom": lambda table: to_csv(table).encode("utf-8-sig"),
    "utf-16": lambda table: to_csv(table, sep="\t").encode("utf-16"),
    "windows-1252": lambda table: to_csv(table).encode("cp1252"),
    "crlf": lambda table: to_csv(table, lineterminator="\r\n"),
    "cr": lambda table: to_csv(table, lineterminator="\r"),
    "title": lambda table: "Customers, spring\nExported,2024-05-01\n\n" + to_csv(table),
    "title with commas": lambda table: "# a, b, c, d, e, f, g, h\n" + to_csv(table),
    "padded title": lambda table: "Customers,,,,,\n,,,,,\n" + to_csv(table),
    "sep line": lambda table: "sep=;\n" + to_csv(table, sep=";"),
    "group names": lambda table: "Who,,,Usage,,Outcome\n" + to_csv(table),
    "units row": lambda table: to_csv(table).replace("\n", "\n,,,EUR,-,\n", 1),
    "total row": lambda table: to_csv(table) + "Total,,,81234.5,600,10\n",
    "empty rows": lambda table: to_csv(table).replace("\n", "\n\n,,,,,\n  \n", 3),
    "empty columns": lambda table: "".join(f",{line},,\n" for line in to_csv(table).splitlines()),
    "row numbers": lambda table: table.to_csv(),
    "row names as R writes them": lambda table: table.to_csv(index_label=False),
    "no header": lambda table: to_csv(
        table.assign(**{"customer id": "C" + table["customer id"]}), header=False
    ),
    "header case": lambda table: to_csv(table.rename(columns=lambda name: f" {name.upper()} ")),
    "label case": lambda table: (
        to_csv(table).replace(",yes", ",YES ", 2).replace("Paris", " paris", 3)
    ),
    "day first": lambda table: to_csv(format_dates(table, "%d/%m/%Y")),
    "month first": lambda table: to_csv(format_dates(table, "%m/%d/%y")),
    "month names": lambda table: to_csv(format_dates(table, "%d %b %Y")),
    "gzip": lambda table: gzip.compress(to_csv(table).encode()),
    "bzip2": lambda table: bz2.compress(to_csv(table).encode()),
    "xz": lambda table: lzma.compress(to_csv(table).encode()),
    "zip": lambda table: to_zip(to_csv(table)),
    "excel": lambda table: to_excel({"data": format_dates(table), "blank": pd.DataFrame()}),
    "excel with a margin": lambda table: to_excel({"data": table}, startrow=3, startcol=2),
    "parquet": lambda table: format_dates(table).to_parquet(),
    "parquet with an index": lambda table: table.set_index("customer id").to_parquet(),
    "arff": to_arff,
    "single quotes": lambda table: to_csv(table, quotechar="'", quoting=2),
    "two headers": lambda table: ",X1,X2,X3,X4,Y\n" + to_csv(table),
}
SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zip": ".zip"}
# 01/02/2024 is ambiguous for a model that was trained on ISO dates only.
AMBIGUOUS_DATE_VARIANTS = ("day first", "month first")


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(variant, customers, read, save):
    clean = read(customers)
    source = save(VARIANTS[variant](customers), "other" + SUFFIXES.get(variant, ""))
    loaded = load_dataset(DataOptions(source=source))
    assert loaded.dataset.digest == clean.dataset.digest
    for schema in (loaded.schema, clean.schema):
        (chunk,) = read_chunks(source, schema)
        rows = schema.read(chunk)
        assert bool(rows.problems) == (
            variant in AMBIGUOUS_DATE_VARIANTS and schema is clean.schema
        )
        read_rows = [row for row in range(len(rows.x)) if row not in rows.problems]
        x = rows.x[read_rows][~rows.blank[read_rows]]
        np.testing.assert_array_equal(x, np.delete(clean.dataset.x, list(rows.problems), axis=0))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "label", ["€", "3 €", "−2", "≥5", "°", "10²", "“a”", "™", "ß", "日本", "✓", "±±±"]
)
def test_symbols_survive_decoding(label, encoding, read):
    label = label.encode(encoding, "replace").decode(encoding).replace("?", "é")
    rows = "".join(f"{row % 7};{'no' if row % 4 else label}\n" for row in range(40))
    assert read(f"size;label\n{rows}".encode(encoding)).dataset.classes == ("no", label)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("head_bytes", [100, 604, 605, 606, 607])
def test_symbols_survive_at_and_past_the_end_of_the_head(head_bytes, encoding, read, monkeypatch):
    monkeypatch.setattr(text, "HEAD_BYTES", head_bytes)
    content = "size;label\n" + "1;no\n2;no\n" * 59 + "3;€\n" * 9
    assert read(content.encode(encoding), header=True).dataset.classes == ("no", "€")


@pytest.mark.slow
def test_every_variant_is_tuned_and_predicted_as_the_clean_file(customers, save, tmp_path, capsys):
    clean = save(customers, "clean.csv")
    files = [
        save(serialize(customers), f"{n}{SUFFIXES.get(variant, '.data')}")
        for n, (variant, serialize) in enumerate(VARIANTS.items())
    ]
    # One study has all the files, since a study for each would take minutes.
    fields = {"models": ["logistic"], "trials": 2, "protocol": "none", "baseline": False}
    study = Study(datasets=[clean, *files], resources={"workers": 0}, **fields)
    summary = study.run(tmp_path / "study", record=False)
    models = [str(tmp_path / "study" / row["model_file"]) for row in summary["results"]]

    def predict_file(model, file):
        assert main(["predict", model, file]) == 0
        return (
            pd.read_csv(io.StringIO(capsys.readouterr().out))["probability_yes"].dropna().tolist()
        )

    expected = predict_file(models[0], clean)
    for variant, file, model in zip(VARIANTS, files, models[1:], strict=True):
        assert predict_file(model, file) == expected, variant
        assert variant in AMBIGUOUS_DATE_VARIANTS or predict_file(models[0], file) == expected, (
            variant
        )
        assert main(["tune", file, "--dry-run"]) == 0
        assert "40 rows" in capsys.readouterr().err


@pytest.mark.parametrize("missing_text", ["", " ", "?", "NA", "n/a", "<null>", "#DIV/0!", "-"])
def test_missing_texts_in_a_numeric_column_are_nan(missing_text, read):
    x = read(f"a,b,y\n1.5,1,p\n{missing_text},2,q\n3,2,q\n").dataset.x
    np.testing.assert_array_equal(x[:, 0], [1.5, np.nan, 3])


def test_keel_declares_the_output_and_the_inputs(read):
    loaded = read(
        "@relation unknow\r\n@attribute Class{positive,negative}\r\n@attribute a real[0.0, 1.0]\r\n"
        "@attribute b {1, 2}\r\n@attribute c integer [0, 9]\r\n@input a, b\r\n@output Class\r\n"
        "@data\r\nnegative , .400, 2, 1\r\npositive, <null>, 1, 2\r\nnegative, 1, ?, 3"
    )
    np.testing.assert_array_equal(loaded.dataset.x, [[0.4, 1], [np.nan, 0], [1, np.nan]])
    assert loaded.dataset.y.tolist() == [0, 1, 0]
    assert loaded.description["ignored"] == {"c": "not among the file's @inputs"}


def test_a_numeric_header_requires_the_header_option(customers, read):
    table = customers[["amount", "visits", "churn"]].set_axis([2023, 2024, "left"], axis=1)
    with pytest.raises(InputError, match="--header or --no-header"):
        read(table)
    assert read(table, header=True).description["numeric"] == ["2023", "2024"]
    assert read(table, header=False).description["rows"] == 41


def test_header_is_detected_in_a_text_only_table(read):
    rows = "red,big,yes\nblue,small,no\nred,small,no\n" * 3
    assert read(rows).description["rows"] == read("hue,size,y\n" + rows).description["rows"] == 9


def test_a_first_row_with_missing_values_is_not_a_title(read):
    assert read("x,2,\n" + "x,2,p\nz,1,q\n" * 9).description["unlabelled_rows"] == 1


def test_quoted_text_may_contain_separators_and_line_breaks(read):
    rows = (f'"it was {n} very, very; good and so on\nmore",{n % 5},{n % 2}\n' for n in range(50))
    x = read("review,stars,y\n" + "".join(rows)).dataset.x
    word_counts, stars = x[:, 0].tolist(), x[:, -1].tolist()
    assert (word_counts, stars) == ([10] * 50, [0, 1, 2, 3, 4] * 10)


def test_decimal_comma_conversion_preserves_missing_values(read):
    amounts = ["1.234,5 €", "", "7,25 €", "7,25 €"] * 10
    rows = "".join(f"{amount};{row % 5 == 0}\n" for row, amount in enumerate(amounts))
    x = read(f"amount;label\n{rows}").dataset.x
    np.testing.assert_array_equal(x[:, 0], [1234.5, np.nan, 7.25, 7.25] * 10)


def test_times_of_day_are_hours(read):
    assert read("at,y\n9:30,p\n14:00:36,q\n").dataset.x[:, 0].tolist() == [9.5, 14.01]


def test_several_sheets_require_the_sheet_option(customers, read):
    book = to_excel({"Notes": customers.head(2), "All rows": customers})
    with pytest.raises(InputError, match=r"'Notes', 'All rows'.*--sheet"):
        read(book)
    assert read(book, sheet="all rows").description["rows"] == 40
    with pytest.raises(InputError, match="--sheet: unknown sheet"):
        read(book, sheet="Other")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("a,b,y\n", "no rows"),
        ("a,b,y\n1,2,p\n1,2,q\n1,2,3,p\n1,2,q\n", "line 4 has 4 fields.* 3 fields"),
        ("a,b,y\n1,2,p\n1,2,q\n1,2,3,4,p\n1,2,q\n", "line 4 has 5 fields.* 3 fields"),
        ("a,b,y\n1,2,3,4,p\n1,2,p\n1,2,q\n1,2,q\n", "line 2 has 5 fields.* 3 fields"),
        ('Title\n\na,b,y\n1,"x\ny",p\n\n1,2,q\n1,2,q\n1,2,3,4,p\n', "line 9 has 5 fields"),
        ("a b y\n1  2 p\n1 2 q\n1 2 3 p\n1 2 q\n", "line 4 has 4 fields"),
        ("@attribute a real\n@data\n% x, y, z\n1\n2,3\n", "line 5 has 2 fields"),
        ("a,y\n" + "1,p\n" * 600 + '1,"q\n' + "1,p\n" * 50_000, "line 602: unterminated quoted"),
        ('a,b,y\n1,2,p\n3,4,q\n5,6,p\n1,2,"q\n', "line 5: unterminated quoted field"),
        ('[{"a": 1}]', "JSON"),
        (bytes(range(256)), "not text"),
        (gzip.compress(b"a,y\n1,p\n" * 99, mtime=0), "its name must end in .gz"),
        (b"PK\x03\x04 truncated", "cannot read the file"),
        (b"PAR1\0 truncated", "cannot read the file"),
        ("@relation r\n@attribute a real\n", "no @data"),
        ("@relation r\n@attribute a relational\n@data\n", "line 2"),
        ("@relation r\n@attribute a real\n@data\n{0 1}\n", "sparse"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_malformed_file_is_rejected_with_the_cause(content, message, read):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read(content)


def test_a_truncated_compressed_file_is_rejected(read):
    with pytest.raises(InputError, match="cannot read the file"):
        read(gzip.compress(b"a,y\n1,p\n" * 99)[:-9], "table.csv.gz")


def test_single_quotes_around_numbers_and_apostrophes_in_words(read):
    assert read("0.5,'1'\n1.5,'-1'\n2.5,'-1'\n").schema.labels == (-1, 1)
    towns = read("town,y\n" + "'s-Hertogenbosch,p\nL'Aquila,q\n't Zand,q\n" * 3).schema.inputs[0]
    assert towns.categories == ("'s-hertogenbosch", "'t zand", "l'aquila")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1,5;2,5\n", Dialect(";")),
        ("a,b\nx;y;z;w,1\nz;y;x;w,2\n", Dialect(",")),
        ("a,b\n1,x|y|z\n2,z|y|x\n", Dialect(",")),
        ("Sales, spring\n\na\tb\n1.5\t2,5\n", Dialect("\t")),
        ("at,a\n2024-01-31 10:30,New York\n", Dialect(",")),
        ("a  b\n1\t2\n3 4\n", Dialect(" ")),
        ("town\n's-Hertogenbosch\nO'Neil\n", Dialect(",")),
        ("a,b\n1,'x'\n2,y\n3,z\n", Dialect(",")),
        ("a,b\n1,'x, y'\n2,y\n3,z\n", Dialect(",", "'")),
        ('a,b\n1,"say \\"hi\\", twice"\n', Dialect(",", '"', "\\")),
        ("a,b\n1,C:\\new\n2,\\N\n", Dialect(",")),
    ],
)
def test_dialect_is_detected_from_few_rows(content, expected):
    assert detect_dialect(content) == expected


def test_a_placeholder_header_is_skipped(read):
    table = ",X1,X2,Y\nID,limit,age,late\n" + "".join(
        f"{n},{n % 7},{n % 5},{n % 2}\n" for n in range(30)
    )
    assert read(table).schema.columns == ("ID", "limit", "age", "late")
    assert read(table, target="Y").dataset.digest == read(table, target="late").dataset.digest


def test_an_archive_of_several_files_is_rejected(save):
    with pytest.raises(InputError, match="has 2 files"):
        load_dataset(DataOptions(source=save(to_zip("a", "b"), "both.zip")))


@pytest.mark.parametrize("variant", ["gzip", "excel", "parquet"])
@pytest.mark.parametrize(
    ("limit_name", "limit"),
    [("rows", 39), ("columns", 5), ("cells", 200), ("classes", 1), ("unpacked bytes", 1000)],
)
def test_size_limits_are_enforced(variant, limit_name, limit, customers, read, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, limit_name, limit)
    with pytest.raises(InputError, match=f"too many {limit_name}"):
        read(VARIANTS[variant](customers), "table" + SUFFIXES.get(variant, ""))
