"""Writes report.html, with its tables under tables/ and its figures under figures/."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from skewtune.reporting import study_details
from skewtune.reporting.blocks import Block, Picture, ReportTable, Section, flatten_blocks
from skewtune.reporting.canvas import apply_style
from skewtune.reporting.contents import build_sections
from skewtune.reporting.exports import export_csv, export_pdf, export_svg
from skewtune.reporting.files import replace_report_files
from skewtune.reporting.latex import export_latex
from skewtune.reporting.overview import build_overview
from skewtune.reporting.styles import GREY
from skewtune.results.conclusion import format_answer
from skewtune.results.file_names import FileNames
from skewtune.results.formatting import REPLAYED
from skewtune.results.study_results import StudyResults
from skewtune.storage.directory import StudyDirectory

MARK_STYLE: dict[str, Any] = {"size": 7.5, "color": GREY, "va": "bottom"}


def write_report(
    study_results: StudyResults, directory: StudyDirectory, predictions: str | None
) -> None:
    """`predictions` names the file or directory of held-out predictions."""
    with apply_style():
        sections = build_sections(study_results)
        blocks = list(flatten_blocks(sections))
        _mark_as_selected_on_test(sections)
        if study_results.is_replayed:
            _mark_as_replayed(blocks)
        stems = _allocate_stems(blocks)
        svgs = {block: export_svg(block) for block in blocks if isinstance(block, Picture)}
        replace_report_files(directory, dict(_export_files(stems, svgs)))
        narrow_svgs = dict(_export_narrow_svgs(svgs))
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    script = (files(__package__) / "templates" / "report.js").read_text("utf-8")
    page = environment.get_template("report.html").render(
        spec=study_results.spec,
        title=study_details.format_title(study_results),
        svgs=svgs,
        narrow_svgs=narrow_svgs,
        stems=stems,
        script=script,
        script_digest=hashlib.sha256(script.encode()).digest(),
        facts=study_details.list_facts(study_results),
        overview=build_overview(study_results),
        predictions=predictions,
        answer=format_answer(study_results),
        sections=sections,
    )
    directory.replace(directory.report_file.name, _encode_text(page))


def _mark_as_selected_on_test(sections: list[Section]) -> None:
    """Mark each figure, since its file has no title and may be shared alone."""
    for block in flatten_blocks(section for section in sections if section.on_test):
        if isinstance(block, Picture):
            block.figure.text(0.995, 0.008, "selected on test", ha="right", **MARK_STYLE)


def _mark_as_replayed(blocks: list[Block]) -> None:
    """Mark each block, since its file may be shared alone. A CSV file is marked by its name."""
    for block in blocks:
        if isinstance(block, Picture):
            block.figure.text(0.005, 0.008, REPLAYED, **MARK_STYLE)
        elif isinstance(block, ReportTable) and block.name != study_details.DATASETS:
            block.name = f"replayed {block.name}"
            block.caption = f"{block.caption} {REPLAYED}"


def _allocate_stems(blocks: list[Block]) -> dict[Picture | ReportTable, str]:
    """The path of each block's files within the study directory, without a suffix."""
    names = FileNames()
    return {
        block: names.allocate_stem(
            "figures" if isinstance(block, Picture) else "tables", block.name
        )
        for block in blocks
        if isinstance(block, Picture | ReportTable)
    }


def _export_files(
    stems: Mapping[Picture | ReportTable, str], svgs: Mapping[Picture, bytes]
) -> Iterator[tuple[str, bytes]]:
    for block, stem in stems.items():
        if isinstance(block, Picture):
            yield f"{stem}.svg", svgs[block]
            yield f"{stem}.pdf", export_pdf(block)
        else:
            yield f"{stem}.csv", _encode_text(export_csv(block))
            yield f"{stem}.tex", _encode_text(export_latex(block, stem.removeprefix("tables/")))


def _export_narrow_svgs(pictures: Iterable[Picture]) -> Iterator[tuple[Picture, bytes]]:
    """This rearranges the figures, so export their files first."""
    for picture in pictures:
        if picture.make_narrow:
            picture.make_narrow()
            yield picture, export_svg(picture)


def _encode_text(text: str) -> bytes:
    return text.encode(errors="replace")  # a file's name can hold bytes that are not text
