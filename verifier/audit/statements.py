"""The statement that every solver gets: no pointer to the fix, and all that the tests demand."""

import re

from bugquarry.records import Task
from verifier.audit.details import as_code
from verifier.audit.flags import NEEDS_NEW_NAMES

_NAMES_HEADING = "The tests rely on these names, so your change must provide them:"
_REQUIREMENTS_HEADING = "The tests also require these details:"
_SHORTEST_HASH = 7
_TRAILER = re.compile(
    r"(?im)^(\(cherry picked from commit \w+\)|Merge pull request #\d+ from \S+"
    r"|(PR-URL|Pull-Request|Reviewed-on|Change-Id|Differential Revision): .*)[ \t\r]*$\n?"
)
_NUMBER_AFTER_TITLE = re.compile(r"(?m)([ \t]*\((GH-|#)\d+\))+(?=[ \t\r]*$)")
_CHANGE_PATH = r"/(?:pulls?|merge_requests|commits?|compare)/"


def with_final_statement(task: Task) -> Task:
    """Return the task with `problem_statement` derived anew from its other columns."""
    statement = without_pointers(task)
    flags = [flag for flag in task.flags if flag != NEEDS_NEW_NAMES]
    repairs = [flag for flag in task.repairs if flag != NEEDS_NEW_NAMES]
    if task.interface:
        repairs.append(NEEDS_NEW_NAMES)
    names = [as_code(name) for name in task.interface]
    requirements = [each.requirement for each in task.findings if each.requirement]
    for heading, demands in ((_NAMES_HEADING, names), (_REQUIREMENTS_HEADING, requirements)):
        # A person who edits the final statement may have kept them in it.
        untold = [each for each in demands if each not in (task.reviewed_statement or "")]
        if untold:
            listed = "".join(f"- {demand}\n" for demand in dict.fromkeys(untold))
            statement = f"{statement.rstrip()}\n\n{heading}\n\n{listed}"
    return task.but(problem_statement=statement, flags=flags, repairs=repairs)


def without_pointers(task: Task) -> str:
    """Return a person's text, the rewrite or the original, less all that names the fix."""
    whole = task.reviewed_statement or task.rewritten_statement or task.original_statement
    text = whole
    if task.statement_source != "issue":
        text = _TRAILER.sub("", text)
        text = _NUMBER_AFTER_TITLE.sub("", text)
    pointer = "|".join(_pointers(task))
    text = re.sub(rf"(?i)\[([^\]\n]{{0,200}})\]\((?:{pointer})\)", r"\1", text)
    text = re.sub(rf"(?i)[ \t]?(?:\((?:{pointer})\)|<(?:{pointer})>|{pointer})", "", text)
    return text if text == whole else text.strip()


def _pointers(task: Task) -> list[str]:
    """Return a pattern for each way in which people name this fix."""
    start, rest = task.fix_commit[:_SHORTEST_HASH], task.fix_commit[_SHORTEST_HASH:]
    commit = rf"{re.escape(start)}[0-9a-f]{{0,{len(rest)}}}\b"
    address, tail = r"https?://[^\s()<>\[\]]{0,200}?", r"(?:[^\s()<>\[\]]*[\w/])?"
    pointers = [rf"{address}{_CHANGE_PATH}(?:\S{{0,100}}?[./])?{commit}{tail}"]
    pointers.append(rf"(?:\b[\w.-]{{1,100}}/[\w.-]{{1,100}}@|\b){commit}")
    if task.pull_number:
        number, name = rf"{task.pull_number}\b", re.escape(task.repo.partition("/")[2])
        pointers.insert(0, rf"{address}/{name}(?:/-)?(?:{_CHANGE_PATH}|/issues/){number}{tail}")
        pointers.append(rf"(?:\b{re.escape(task.repo)}#|(?<![\w&/])#|\bGH-){number}")
        pointers.append(rf"\b(?:PR|pull request) ?#?{number}")
    return pointers
