"""Derives file names from user-supplied text."""

from itertools import count

from skewtune.storage.directory import sanitize_file_name


class FileNames:
    """Allocates unique stems, even for texts that are equal after sanitizing."""

    def __init__(self) -> None:
        self._used_stems: set[str] = set()

    def allocate_stem(self, directory: str, text: str) -> str:
        first = candidate = f"{directory}/{sanitize_file_name(text).lower()}"
        numbers = count(2)
        while candidate in self._used_stems:
            candidate = f"{first}-{next(numbers)}"
        self._used_stems.add(candidate)
        return candidate
