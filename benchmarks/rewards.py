"""Grading many patches for one task: `python -m benchmarks.rewards HOME ID`."""

import re
from pathlib import Path

from benchmarks.measure import Ratio, machine_cpu_seconds, run, show
from bugquarry.errors import BugquarryError
from bugquarry.settings import load_settings
from envbuilder.docker.resident import close_parked
from envbuilder.languages.registry import language_named
from flows.rewards import reward
from warehouse.dataset import Dataset

_COMMENTS = {"python": "#", "rust": "//"}
_START_OF_A_FILE = re.compile(r"(?m)^\+\+\+ b/(\S+)\n@@ -(\d+).*\n( .*\n)( .*\n)")
"""A changed file's path, the line at which its first hunk starts, and two lines of context."""


def main(home: Path, instance_id: str, patches: int = 16) -> None:
    """Grade the patches in one call, and then each in a call of its own.

    Every second patch is a right fix, and the others only add a comment to the code.
    """
    settings = load_settings(home=home)
    dataset = Dataset(settings.home)
    (task,) = dataset.tasks(dataset.chosen([instance_id]))
    texts = [_commented(task.patch, task.language, number) for number in range(patches)]

    started = machine_cpu_seconds()
    together = reward(instance_id, texts, warm=True, settings=settings)
    close_parked()
    halfway = machine_cpu_seconds()
    alone = [reward(instance_id, [text], settings=settings)[0] for text in texts]
    ended = machine_cpu_seconds()

    if [grade.failed_tests for grade in together] != [grade.failed_tests for grade in alone]:
        raise BugquarryError("The patches fail other tests together than alone.")
    resolved = sum(grade.status == "resolved" for grade in together)
    ratio = Ratio(f"{patches} patches", halfway - started, ended - halfway, "CPU s")
    show([ratio], {"Resolved": resolved})


def _commented(real_fix: str, language: str, number: int) -> str:
    """Return the real fix or no change, with a comment above the first lines that the fix edits."""
    for path, line, first, second in _START_OF_A_FILE.findall(real_fix):
        if language_named(language).owns(path):
            header = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n"
            comment = f"+{_COMMENTS[language]} Attempt {number}.\n"
            diff = f"{header}@@ -{line},2 +{line},3 @@\n{first}{comment}{second}"
            return diff if number % 2 else real_fix + diff
    raise BugquarryError("This task's fix has no place for a comment. Choose another.")


if __name__ == "__main__":
    run(main)
