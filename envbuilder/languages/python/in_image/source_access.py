"""Noticing a test that reads the project's source as text."""

from __future__ import annotations

import os
import sys
import sysconfig
from types import FrameType
from typing import Any

TESTBED = "/testbed/"
_LIBRARY = sysconfig.get_path("stdlib")
# These read source for their own ends: to import it, or to quote a line of it.
_INNOCENT = ("importlib", "runpy", "pkgutil", "traceback", "warnings", "logging", "unittest")


class Watch:
    def __init__(self, tests: list[str], sources: list[str]) -> None:
        self.tests = {TESTBED + path for path in tests}
        self.sources = {TESTBED + path for path in sources}
        self.read: str | None = None
        if sources:
            sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            path = os.path.realpath(arguments[0])
            if path in self.sources and self._for_the_test(sys._getframe(1)):
                self.read = path[len(TESTBED) :]

    def _for_the_test(self, frame: FrameType | None) -> bool:
        """Whether only the standard library stands between the test and the file."""
        while frame and frame.f_code.co_filename.startswith((_LIBRARY, "<frozen")):
            if frame.f_globals.get("__name__", "").split(".")[0] in _INNOCENT:
                return False
            frame = frame.f_back
        return bool(frame and frame.f_code.co_filename in self.tests)
