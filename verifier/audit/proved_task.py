"""What an audit starts from: a task that has just been proved, and its fix's files."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from bugquarry.edits import Edit
from bugquarry.records import Task
from envbuilder.runner.report import TestResult
from envbuilder.runner.script import eval_script
from envbuilder.runner.spec import TestSpec
from verifier.audit.statements import without_pointers
from verifier.triage.rules import Fix, code_paths
from verifier.triage.splitting import source_edits


@dataclass(frozen=True)
class ProvedTask:
    """A task's row, with what its latest proof has shown."""

    task: Task
    fix: Fix
    test_spec: TestSpec
    """The spec in its `eval_script`."""
    failures: dict[str, TestResult]
    """How each fail-to-pass test fails before the fix."""
    slowest: float
    """Seconds that the slowest graded test takes after the fix."""
    warm_seed: int | None
    """A seed under which its tests hold, for warm runs. None where every run must be fresh."""

    @cached_property
    def statement(self) -> str:
        """What a solver would be told if the audit added nothing."""
        return without_pointers(self.task)

    @property
    def failure_log(self) -> str:
        """What the fail-to-pass tests say before the fix."""
        return "\n".join(dict.fromkeys(result.message for result in self.failures.values()))

    @cached_property
    def edits(self) -> list[Edit]:
        """The fix's changes to the files that can alter what the project does."""
        code = code_paths(self.fix.split)
        return [edit for edit in source_edits(self.fix.split) if edit.path in code]

    @property
    def code_edits(self) -> list[Edit]:
        """Those of `edits` that are in the task's language. The others count as data."""
        return [edit for edit in self.edits if self.fix.language.owns(edit.path)]

    def without(self, tests: set[str]) -> Self:
        """Return the task as it is when these tests are neither run nor graded."""
        fail_to_pass = [test for test in self.task.FAIL_TO_PASS if test not in tests]
        pass_to_pass = [test for test in self.task.PASS_TO_PASS if test not in tests]
        test_spec = self.test_spec.narrowed(fail_to_pass + pass_to_pass)
        task = self.task.but(
            FAIL_TO_PASS=fail_to_pass,
            PASS_TO_PASS=pass_to_pass,
            eval_script=eval_script(test_spec, self.fix.language.driver),
        )
        failures = {test: result for test, result in self.failures.items() if test not in tests}
        return replace(self, task=task, test_spec=test_spec, failures=failures)
