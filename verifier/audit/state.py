"""An audit under way: the task as it now stands, and all that has been found."""

from contextlib import ExitStack

from bugquarry.progress import AttemptLog
from bugquarry.records import Finding, Task
from bugquarry.text import storable
from verifier.audit.flags import DECIDED_BY_EACH_AUDIT
from verifier.audit.proved_task import ProvedTask
from verifier.audit.statements import with_final_statement
from verifier.audit.variants import Budget, VariantRunner
from verifier.validation.first_run import RunTests


class Audit(ExitStack):
    """Each step reads and changes it. Until it is closed, it holds an added test's git objects."""

    def __init__(
        self, proved: ProvedTask, run: RunTests, budget: Budget, attempt_log: AttemptLog
    ) -> None:
        super().__init__()
        self.proved = proved
        self.run = run
        self.budget = budget
        self.attempt_log = attempt_log
        self.runner = VariantRunner(run, proved, budget)
        self.interface: list[str] = []
        self.findings: list[Finding] = []

    def change_to(self, proved: ProvedTask) -> None:
        """Go on with another version of the task, which has been proved."""
        self.proved = proved
        self.runner = VariantRunner(self.run, proved, self.budget)

    def task(self) -> Task:
        """Return the task with the statement, flags and repairs that follow from the findings."""
        task = self.proved.task
        findings = list({repr(finding): finding for finding in self.findings}.values())
        found = {finding.flag for finding in findings}
        flags = [finding.flag for finding in findings if not finding.cured]
        flags += [flag for flag in task.flags if flag not in found | DECIDED_BY_EACH_AUDIT]
        repairs = [finding.flag for finding in findings if finding.flag not in flags]
        audited = task.but(
            interface=self.interface,
            flags=list(dict.fromkeys(flags)),
            repairs=list(dict.fromkeys(repairs)),
            findings=[_storable(finding) for finding in findings],
        )
        return with_final_statement(audited)


def _storable(finding: Finding) -> Finding:
    requirement = finding.requirement and storable(finding.requirement)
    return finding.but(reason=storable(finding.reason), requirement=requirement)
