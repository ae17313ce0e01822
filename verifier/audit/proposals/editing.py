"""Showing the model the code around a fix, and turning its edits into a patch."""

import posixpath

from pydantic import BaseModel, ConfigDict

from bugquarry.edits import lines_of
from bugquarry.text import shorten
from verifier.audit.proved_task import ProvedTask
from verifier.triage.splitting import variant_patch

_RADII = (100_000, 300, 150, 80, 40, 20, 8)
"""The lines around each change that are shown: the most with which all the code fits."""
_LINES_OF_IMPORTS = 30


class Replacement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str
    old: str
    new: str


class ProposedFix(BaseModel):
    model_config = ConfigDict(extra="forbid")

    idea: str
    edits: list[Replacement]


class ProposedFixes(BaseModel):
    fixes: list[ProposedFix]


def code_around(proved: ProvedTask, room: int, *, fixed: bool) -> str:
    """Return the parts of the files that the real fix changes, before it or after it."""
    renames = proved.fix.split.change.renames
    for radius in _RADII:
        excerpts = []
        for edit in proved.edits:
            lines = lines_of(edit.after if fixed else edit.before)
            places = [hunk.new if fixed else hunk.old for hunk in edit.hunks]
            path = edit.path if fixed else renames.get(edit.path, edit.path)
            if lines:
                excerpts.append(f"==> {path} <==\n{_excerpt(lines, places, radius)}")
        code = "\n".join(excerpts).replace("\r\n", "\n")
        if len(code) <= room:
            break
    return shorten(code, room)


def _excerpt(lines: list[str], places: list[range], radius: int) -> str:
    pieces = []
    for at, line in enumerate(lines):
        is_near = any(place.start - radius <= at < place.stop + radius for place in places)
        if is_near or at < min(radius, _LINES_OF_IMPORTS):
            pieces.append(line)
        elif pieces[-1:] != ["[…]\n"]:
            pieces.append("[…]\n")
    return "".join(pieces)


def patch_of_the_base(proposal: ProposedFix, proved: ProvedTask) -> str:
    """Return the patch that makes these edits to the base. A `ValueError` says why none does."""
    change = proved.fix.split.change
    texts = _edited(proposal, {}, proved)
    with change.rewritten(change.base, texts) as edited:
        return edited.patch(list(texts))


def patch_of_the_fix(proposal: ProposedFix, proved: ProvedTask) -> str:
    """Return the real fix's patch with these edits made to it, or raise a `ValueError`."""
    fixed = {edit.path: edit.after for edit in proved.edits}
    texts = _edited(proposal, fixed, proved)
    if not texts.keys() <= fixed.keys():
        raise ValueError("it edits a file that the real fix leaves alone")
    return variant_patch(proved.fix.split, texts)


def _edited(proposal: ProposedFix, start: dict[str, str], proved: ProvedTask) -> dict[str, str]:
    """Return each edited file's text. Those that `start` lacks are read from the base."""
    language = proved.fix.language
    base = proved.fix.split.change.base
    texts: dict[str, str] = {}
    for edit in proposal.edits:
        path = edit.path
        is_plain = posixpath.normpath(f"/{path}") == f"/{path}" and path.isprintable()
        is_code = path in base or path in start or (language.owns(path) and path[:1] != ".")
        if not is_plain or not is_code or language.is_test(path, base):
            raise ValueError(f"{path} is none of the project's source files")
        text = texts.get(path, start.get(path, base.read(path))).replace("\r\n", "\n")
        if text.count(edit.old) != 1:  # Only an empty file holds the empty text once.
            raise ValueError(f"{path} does not hold the old text exactly once: {edit.old[:200]}")
        if edit.old != edit.new:
            texts[path] = text.replace(edit.old, edit.new)
    if not texts:
        raise ValueError("it changes nothing")
    return texts
