"""Finds the data of a study that is resumed or rerun where its paths no longer exist."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skewtune.data.readers.sources import compute_file_checksum
from skewtune.errors import InputError
from skewtune.storage.spec import RefitSpec

type Paths = str | Path | Sequence[str | Path]


def list_nearby_directories(study_directory: Path) -> list[Path]:
    """By default a study is `PROJECT/studies/NAME`, and its data is within `PROJECT`."""
    directory = study_directory.expanduser().absolute()
    return [Path.cwd(), directory, *directory.parents[:2]]


def parse_data_paths(data_path: Paths) -> list[Path]:
    given = [data_path] if isinstance(data_path, str | Path) else data_path
    paths = [Path(path).expanduser().absolute() for path in given]
    for path in paths:
        if not path.exists():
            raise InputError(f"--data-path must be an existing file or directory; got {path}")
    return paths


@dataclass
class DataLocator:
    """Replaces each absolute path that does not exist by one from `search_paths`."""

    search_paths: Sequence[Path]  # files and directories, by descending priority
    checksums: Mapping[str, str]  # by former path
    moves: dict[str, str] = field(default_factory=dict)  # the new path, by former path

    def relocate_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return the study keys that hold paths, with their new values."""
        updates: dict[str, Any] = {}
        if fields.get("learn_from"):
            updates["learn_from"] = tuple(map(self._locate, fields["learn_from"]))
        if fields.get("replay"):
            return updates | {"replay": self._locate(fields["replay"])}
        updates["datasets"] = tuple(
            options.model_copy(
                update={
                    "source": self._locate(options.source),
                    "test": options.test and self._locate(options.test),
                }
            )
            for options in fields["datasets"]
        )
        if fields.get("refit"):
            refit = RefitSpec.model_validate(fields["refit"])
            files = tuple(map(self._locate, refit.files))
            updates["refit"] = refit.model_copy(update={"files": files})
        return updates

    def describe_moves(self) -> list[str]:
        return [f"{old} does not exist; reading {new}." for old, new in self.moves.items()]

    def _locate(self, source: str) -> str:
        """Prefer a file with the recorded checksum to one that only has the same name."""
        path = Path(source)
        if not path.is_absolute() or path.exists():
            return source
        candidates, checksum = list(self._iterate_candidates(path)), self.checksums.get(source)
        identical = (one for one in candidates if compute_file_checksum(str(one)) == checksum)
        same_name = (one for one in candidates if one.name == path.name)
        if found := (checksum and next(identical, None)) or next(same_name, None):
            self.moves[source] = str(found)
        elif checksum:
            raise InputError(f"{source} does not exist; if it has moved, name it with --data-path")
        return self.moves.get(source, source)

    def _iterate_candidates(self, path: Path) -> Iterator[Path]:
        """For `/a/b/c.csv`, a directory is searched for `a/b/c.csv`, `b/c.csv` and `c.csv`."""
        for search_path in self.search_paths:
            if search_path.is_file():
                yield search_path
            for start in range(1, len(path.parts)):
                if (candidate := search_path.joinpath(*path.parts[start:])).exists():
                    yield candidate
