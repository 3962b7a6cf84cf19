"""The files that accompany the report: its figures, tables, scores and curves."""

from pathlib import Path

from skewtune.storage.directory import StudyDirectory

# Lists what the last report wrote, so that the next can remove those files and no others.
MANIFEST_NAME = ".report-files"
FOLD_SCORES, CURVES = "fold-scores.csv", "curves"


def replace_report_files(directory: StudyDirectory, contents: dict[str, bytes]) -> None:
    """`contents` has every figure and table, by its path within `directory`."""
    for file in _list_figures_and_tables(directory):
        if file.relative_to(directory.path).as_posix() not in contents:
            file.unlink()
    for name, content in contents.items():
        directory.replace(name, content)
    directory.replace(MANIFEST_NAME, "\n".join(contents).encode())


def list_report_files(directory: StudyDirectory) -> list[Path]:
    """The report and the files that it names, if they exist."""
    patterns = directory.report_file.name, FOLD_SCORES, f"{CURVES}/*.csv"
    files = [file for pattern in patterns for file in directory.path.glob(pattern)]
    return sorted([*files, *_list_figures_and_tables(directory)])


def _list_figures_and_tables(directory: StudyDirectory) -> list[Path]:
    """Those in the manifest, so that a user's own files are excluded."""
    manifest = directory.path / MANIFEST_NAME
    names = set(manifest.read_text("utf-8").split() if manifest.exists() else [])
    return [
        file
        for subdirectory in ("tables", "figures")
        for file in directory.path.glob(f"{subdirectory}/*")
        if f"{subdirectory}/{file.name}" in names
    ]
