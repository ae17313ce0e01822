"""The files under the home that an attempt reads and writes. They travel with its job."""

from contextlib import suppress
from pathlib import Path

from bugquarry.files import write_whole
from bugquarry.records import Candidate
from flows.crew import Item
from reproducer.kept import note_patterns


class Notes:
    def __init__(self, home: Path, item: Item) -> None:
        self.home = home
        self.patterns = note_patterns(item) if isinstance(item, Candidate) else []
        self._seen: dict[Path, tuple[int, int]] = {}

    def changes(self) -> dict[str, str]:
        """By path, each that is new or changed since the last call."""
        changed = {}
        for file in (each for pattern in self.patterns for each in self.home.glob(pattern)):
            with suppress(FileNotFoundError, IsADirectoryError):
                if not file.name.startswith(".") and self._is_news(file):
                    changed[str(file.relative_to(self.home))] = file.read_text(encoding="utf-8")
        return changed

    def write(self, texts: dict[str, str]) -> None:
        for name, text in texts.items():
            file = self.home / name
            if not file.is_file() or file.read_text(encoding="utf-8") != text:
                write_whole(file, text)
            self._is_news(file)

    def _is_news(self, file: Path) -> bool:
        status, before = file.stat(), self._seen.get(file)
        self._seen[file] = status.st_ino, status.st_mtime_ns
        return self._seen[file] != before
