"""Running one target's tests under the ids that the task gave them, wherever they lie now."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from envbuilder.languages.rust.in_image import built_programs
from envbuilder.languages.rust.in_image.budgeted_run import TargetResult, run_tests
from envbuilder.languages.rust.in_image.doctests import item_name_of
from envbuilder.languages.rust.in_image.json_types import TestSpecJson
from envbuilder.languages.rust.in_image.moved_doctests import (
    Carriers,
    DocComment,
    doc_comments,
    same_examples,
)
from envbuilder.languages.rust.in_image.moved_tests import MovedTests
from envbuilder.languages.rust.in_image.moves import CodeMoves
from envbuilder.languages.rust.in_image.packages import PackageMetadata, cargo_test_command
from envbuilder.languages.rust.in_image.sources import SourceVersions, read_source, write_source
from envbuilder.languages.rust.in_image.targets import (
    DoctestTarget,
    TargetBuildError,
    TestBinary,
    build_test_binary,
    list_doctests,
)
from envbuilder.runner.in_image.hidden import TESTBED


class TargetRun:
    """One Cargo target of a test spec. Its label is like `calc/test/api` or `calc/doc`."""

    def __init__(
        self,
        test_spec: TestSpecJson,
        label: str,
        folder: Path,
        package: PackageMetadata | None,
        sources: Mapping[str, SourceVersions],
        scratch: Path,
    ) -> None:
        self.label = label
        self._test_spec = test_spec
        self._folder = folder
        self._sources = sources
        self._scratch = scratch
        self._command = cargo_test_command(label, package)
        self._graded = _graded_names(test_spec, label)
        target = label.partition("/")[2]
        self._is_doc_target = target == "doc"
        self._root_file = None
        if package:
            self._root_file = package.roots.get("lib" if self._is_doc_target else target)

    def run(self) -> TargetResult:
        """Build the target and run its tests."""
        try:
            if self._is_doc_target:
                return self._run_doctests()
            return run_tests(self._test_spec, self.label, self._build())
        except TargetBuildError as error:
            return TargetResult({}, error.result)
        except OSError as error:
            return TargetResult({}, {"status": "skipped", "kind": "compile", "message": str(error)})

    def follow_moved_code(self, result: TargetResult) -> TargetResult:
        """Run again if graded unit tests did not run because their code has moved.

        Return the new result, or else the given one.
        """
        all_ran = all(f"{self.label}::{name}" in result.tests for name in self._graded)
        root_file = self._root_file
        if all_ran or self._is_doc_target or not root_file or TESTBED not in root_file.parents:
            return result
        files = {name: versions for name, versions in self._sources.items() if name.endswith(".rs")}
        moves = CodeMoves(
            root=str(root_file.relative_to(TESTBED)),
            before={name: versions.reference for name, versions in files.items()},
            after={name: versions.patched for name, versions in files.items()},
        )
        if not moves.moved_anything():
            return result
        moved_tests = MovedTests(moves, self._graded, TESTBED)
        texts = moved_tests.relocate()
        with _temporarily_rewritten({TESTBED / name: text for name, text in texts.items()}):
            try:
                binary = self._build()
            except TargetBuildError as error:
                return TargetResult(result.tests, result.collection_error or error.result)
            binary.rename({name: moved_tests.new_name(name, binary.names) for name in self._graded})
            return run_tests(self._test_spec, self.label, binary)

    def _build(self) -> TestBinary:
        timeout = self._test_spec["test_timeout"]
        binary = build_test_binary(self._command, self._folder, self._scratch, timeout)
        if self._root_file and "--test" in self._command:
            built_programs.provide(self._command, self._folder, self._root_file.parent)
        return binary

    def _list_doctests(self) -> DoctestTarget:
        return list_doctests(self._command, self._folder, self._test_spec["test_timeout"])

    def _run_doctests(self) -> TargetResult:
        target = self._list_doctests()
        displaced = self._displaced_comments(target.names)
        if not displaced or not self._root_file:
            return run_tests(self._test_spec, self.label, target)
        carriers = Carriers(displaced)
        root_text = read_source(self._root_file) + carriers.text
        with _temporarily_rewritten({self._root_file: root_text}):
            target = self._list_doctests()
            target.add_aliases(carriers.doctests(target.listed))
            return run_tests(self._test_spec, self.label, target)

    def _displaced_comments(self, listed: list[str]) -> dict[str, list[DocComment]]:
        """Return the task's doc comments for the graded doctests that are gone or have changed."""
        displaced = {}
        for file in dict.fromkeys(item_name_of(name).partition("::")[0] for name in self._graded):
            path = self._folder / file
            source_name = str(path).removeprefix(f"{TESTBED}/")
            is_spared = source_name in self._test_spec["spared"]
            text = read_source(path)
            reference = text
            if source_name in self._sources:
                reference = self._sources[source_name].reference
            present = doc_comments(file, text)
            for item, comments in doc_comments(file, reference).items():
                graded = [name for name in self._graded if item_name_of(name) == item]
                is_gone = any(name not in listed for name in graded)
                differs = not same_examples(comments, present.get(item, []))
                if graded and (is_gone or (differs and not is_spared)):
                    displaced[item] = comments
        return displaced


def _graded_names(test_spec: TestSpecJson, label: str) -> list[str]:
    """Return the names of a target's graded tests, without the label."""
    names = []
    for test_id in test_spec["only"] or []:
        test_label, _, name = unquote(test_id).partition("::")
        if test_label == label and name:
            names.append(name)
    return names


@contextmanager
def _temporarily_rewritten(texts: Mapping[Path, str]) -> Iterator[None]:
    originals = {path: read_source(path) for path in texts}
    try:
        for path, text in texts.items():
            write_source(path, text)
        yield
    finally:
        for path, text in originals.items():
            write_source(path, text)
