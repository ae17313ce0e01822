"""Detecting a test that reads the project's source code as text."""

import os
import sys
import sysconfig
from types import FrameType
from typing import List, Optional, Tuple

TESTBED = "/testbed/"
_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), "<frozen")
_ALLOWED_READERS = (
    "importlib",
    "runpy",
    "pkgutil",
    "traceback",
    "warnings",
    "logging",
    "unittest",
)
"""These modules read source code for their own ends: to import it, or to quote a line of it."""


class SourceAccessMonitor:
    """Notices, through an audit hook, when a test file opens one of the given source files."""

    def __init__(self, test_files: List[str], source_files: List[str]) -> None:
        self._test_files = {TESTBED + path for path in test_files}
        self._source_files = {TESTBED + path for path in source_files}
        self.file_read: Optional[str] = None
        """The last source file that a test file has opened."""
        if source_files and hasattr(sys, "addaudithook"):  # Python 3.8 brought it.
            sys.addaudithook(self._on_audit_event)

    def _on_audit_event(self, event: str, arguments: Tuple[object, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            path = os.path.realpath(arguments[0])
            if path in self._source_files and self._is_called_by_a_test(sys._getframe(1)):
                self.file_read = path[len(TESTBED) :]

    def _is_called_by_a_test(self, frame: Optional[FrameType]) -> bool:
        """Return whether the stack has only the standard library between this frame and a test."""
        while frame and frame.f_code.co_filename.startswith(_STANDARD_LIBRARY):
            package = frame.f_globals.get("__name__", "").split(".")[0]
            if package in _ALLOWED_READERS:
                return False
            frame = frame.f_back
        return frame is not None and frame.f_code.co_filename in self._test_files
