"""Running one target's tests under the ids that the task gave them, wherever they lie now."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from envbuilder.languages.rust.in_image.choosing import run_tests
from envbuilder.languages.rust.in_image.moved_doctests import (
    Carriers,
    DocComment,
    doc_comments,
    same_examples,
)
from envbuilder.languages.rust.in_image.moved_tests import MovedTests
from envbuilder.languages.rust.in_image.moves import Moves
from envbuilder.languages.rust.in_image.packages import Package, cargo_test
from envbuilder.languages.rust.in_image.placing import Versions, read, write
from envbuilder.languages.rust.in_image.targets import Docs, Program, Unloaded, Verdict
from envbuilder.runner.in_image.hidden import TESTBED


class Result(NamedTuple):
    tests: dict[str, Verdict]
    failure: Verdict | None = None
    """Why the target gave no tests."""


class TargetRun:
    def __init__(
        self,
        test_spec: dict[str, Any],
        label: str,
        folder: Path,
        package: Package | None,
        sources: Mapping[str, Versions],
        here: Path,
    ) -> None:
        self.label = label
        self._job = test_spec
        self._folder = folder
        self._sources = sources
        self._here = here
        self._cargo = cargo_test(label, package)
        target = label.partition("/")[2]
        self._is_docs = target == "doc"
        self._root = package.roots.get("lib" if self._is_docs else target) if package else None
        graded = (unquote(test).partition("::") for test in test_spec["only"] or [])
        self._graded = [name for start, _, name in graded if start == label and name]

    def run(self) -> Result:
        """Build the target and run its tests."""
        try:
            if self._is_docs:
                return Result(self._run_doctests())
            return Result(run_tests(self._job, self.label, self._program()))
        except Unloaded as failure:
            return Result({}, failure.verdict)
        except OSError as error:
            return Result({}, {"status": "skipped", "kind": "compile", "message": str(error)})

    def follow_moved_code(self, result: Result) -> Result:
        """Return a better result if graded unit tests did not run because their code has moved."""
        is_whole = all(f"{self.label}::{name}" in result.tests for name in self._graded)
        if is_whole or self._is_docs or not self._root or TESTBED not in self._root.parents:
            return result
        files = {name: each for name, each in self._sources.items() if name.endswith(".rs")}
        moves = Moves(
            root=str(self._root.relative_to(TESTBED)),
            before={name: each.reference for name, each in files.items()},
            after={name: each.patched for name, each in files.items()},
        )
        if not moves.moved_anything():
            return result
        moved = MovedTests(moves, self._graded, TESTBED)
        with _rewritten({TESTBED / name: text for name, text in moved.texts().items()}):
            try:
                program = self._program()
            except Unloaded as failure:
                return Result(result.tests, result.failure or failure.verdict)
            program.rename({name: moved.new_name(name, program.names) for name in self._graded})
            return Result(run_tests(self._job, self.label, program))

    def _program(self) -> Program:
        return Program(self._cargo, self._folder, self._here, self._job["test_timeout"])

    def _run_doctests(self) -> dict[str, Verdict]:
        docs = Docs(self._cargo, self._folder, self._job["test_timeout"])
        displaced = self._displaced_comments(docs.names)
        if not displaced or not self._root:
            return run_tests(self._job, self.label, docs)
        carriers = Carriers(displaced)
        with _rewritten({self._root: read(self._root) + carriers.text}):
            docs = Docs(self._cargo, self._folder, self._job["test_timeout"])
            docs.add(carriers.doctests(docs.listed))
            return run_tests(self._job, self.label, docs)

    def _displaced_comments(self, listed: list[str]) -> dict[str, list[DocComment]]:
        """Return the task's doc comments for the graded doctests that are gone or have changed."""
        displaced = {}
        for file in dict.fromkeys(_item_of(name).partition("::")[0] for name in self._graded):
            path = self._folder / file
            source = str(path).removeprefix(f"{TESTBED}/")
            text = read(path)
            reference = self._sources[source].reference if source in self._sources else text
            present = doc_comments(file, text)
            for item, comments in doc_comments(file, reference).items():
                graded = [name for name in self._graded if _item_of(name) == item]
                is_gone = any(name not in listed for name in graded)
                differs = not same_examples(comments, present.get(item, []))
                if graded and (is_gone or (differs and source not in self._job["spared"])):
                    displaced[item] = comments
        return displaced


def _item_of(doctest: str) -> str:
    """Return a doctest's name without its number."""
    return re.sub(r"\[\d+\]$", "", doctest)


@contextmanager
def _rewritten(texts: Mapping[Path, str]) -> Iterator[None]:
    """Give files other texts for a while."""
    originals = {path: read(path) for path in texts}
    try:
        for path, text in texts.items():
            write(path, text)
        yield
    finally:
        for path, text in originals.items():
            write(path, text)
