"""The files under the home that an attempt reads and writes. They travel with its job."""

import time
from contextlib import suppress
from pathlib import Path

from bugquarry.files import atomic_write
from bugquarry.records import Candidate
from flows.runtime.executor import Item
from solvers.runs import transcripts_of
from verifier.synthesis.cache import note_patterns

_ON_ITS_WAY = 60


class Notes:
    def __init__(self, home: Path, item: Item) -> None:
        self.home = home
        self.patterns = note_patterns(item) if isinstance(item, Candidate) else transcripts_of(item)
        self._seen: dict[Path, tuple[int, int]] = {}

    def changes(self) -> dict[str, str]:
        """By path, each that is new or changed since the last call."""
        changed = {}
        for name, file in self._files().items():
            with suppress(FileNotFoundError):
                if self._is_news(file):
                    changed[name] = file.read_text(encoding="utf-8")
        return changed

    def mirror(self, texts: dict[str, str]) -> None:
        """What the coordinator lacks was deleted there, unless another job has just made it."""
        for name, file in self._files().items():
            with suppress(FileNotFoundError):
                if name not in texts and time.time() - file.stat().st_mtime > _ON_ITS_WAY:
                    file.unlink()
        self.write(texts)

    def write(self, texts: dict[str, str]) -> None:
        for name, text in texts.items():
            file = self.home / name
            if not file.is_file() or file.read_text(encoding="utf-8") != text:
                atomic_write(file, text)
            self._is_news(file)

    def _files(self) -> dict[str, Path]:
        found = (each for pattern in self.patterns for each in self.home.glob(pattern))
        whole = (file for file in found if file.is_file() and not file.name.startswith("."))
        return {str(file.relative_to(self.home)): file for file in whole}

    def _is_news(self, file: Path) -> bool:
        status, before = file.stat(), self._seen.get(file)
        self._seen[file] = status.st_ino, status.st_mtime_ns
        return self._seen[file] != before
