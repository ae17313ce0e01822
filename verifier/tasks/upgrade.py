"""Bringing a stored task up to date: today's runner, and today's rules for its statement."""

import hashlib
import re

from bugquarry.patches import measure
from bugquarry.records import Task
from bugquarry.text import resource
from envbuilder.languages.registry import language_named, languages
from envbuilder.runner.script import eval_script, spec_in
from envbuilder.runner.spec import TestSpec
from verifier.audit.statements import with_final_statement
from verifier.triage.paths import is_code


def up_to_date(task: Task) -> Task:
    """Return the task as this version releases it. Doing so twice changes nothing more."""
    driver = language_named(task.language).driver
    script = eval_script(spec_in(task.eval_script), driver)
    if task.variants_tried is None and _code_hunks(task.patch) < 2:
        task = task.but(test_strength=None)
    return with_final_statement(task.but(eval_script=script))


def _code_hunks(patch: str) -> int:
    """Count the hunks outside docs and the like. With only one, 0.1.0 measured no strength."""
    sections = re.split(r"(?m)^(?=diff --git )", patch)
    hunks_by_path = {}
    for section in filter(None, sections):
        header = section.partition("\n")[0]
        path = header.rpartition(" b/")[2]
        hunks_by_path[path] = max(1, measure(section).hunks)
    return sum(hunks for path, hunks in hunks_by_path.items() if is_code(path))


def upgrade_version() -> str:
    """Return a digest that changes whenever `up_to_date` may give another result."""
    empty = TestSpec(base_commit="", suites=[], test_timeout=1)
    parts = [eval_script(empty, language.driver) for language in languages()]
    parts += [resource("verifier.audit", "statements.py"), resource("verifier.tasks", "upgrade.py")]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
