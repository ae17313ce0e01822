"""Bringing a stored task up to date: today's runner, and today's rules for its statement."""

import hashlib

from bugquarry.records import Task
from bugquarry.text import resource
from envbuilder.language import language_named, languages
from envbuilder.testrun import Job, eval_script, job_in
from reproducer.statements import with_final_statement


def up_to_date(task: Task) -> Task:
    """Return the task as this version releases it. Doing so twice changes nothing more."""
    driver = language_named(task.language).driver
    script = eval_script(job_in(task.eval_script), driver)
    return with_final_statement(task.but(eval_script=script))


def upgrade_version() -> str:
    """Return a digest that changes whenever `up_to_date` may give another result."""
    empty = Job(base_commit="", suites=[], test_timeout=1)
    parts = [eval_script(empty, language.driver) for language in languages()]
    parts.append(resource("reproducer", "statements.py"))
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
