"""Dependencies from git: the commit of the fix's day, served to Cargo from inside the sandbox."""

import re
from datetime import date
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from bugquarry.errors import InputError
from bugquarry.git import git, resolve_commit
from bugquarry.records import Record
from bugquarry.templates import render
from envbuilder.docker.other_repos import OpenOtherRepo, repo_on_github
from envbuilder.docker.recipe import OtherCommit
from envbuilder.docker.sandbox import SCRATCH

_REF_NAME = re.compile(r"\w[\w./+-]*", re.ASCII)
_FULL_HASH = re.compile(r"[0-9a-f]{40}")


class GitSource(Record):
    repo: str
    commit: str
    ref: str
    """What must point at the commit: `HEAD`, or the full name of a branch or a tag."""

    @property
    def other_commit(self) -> OtherCommit:
        return OtherCommit(self.repo, self.commit)


def find_source(address: str, day: date, open_repo: OpenOtherRepo) -> GitSource:
    """Return what serves one of Cargo's addresses, such as `URL?branch=next#locked-commit`.

    Raises `InputError` if the repository or the commit cannot be had.
    """
    parts = urlsplit(address)
    repo = repo_on_github(parts._replace(query="", fragment="").geturl())
    choice = dict(parse_qsl(parts.query))
    if not repo or not all(map(_REF_NAME.fullmatch, [*choice.values(), parts.fragment or "x"])):
        raise InputError("its address cannot be read")
    ref = "HEAD"
    if "branch" in choice:
        ref = f"refs/heads/{choice['branch']}"
    elif "tag" in choice:
        ref = f"refs/tags/{choice['tag']}"
    elif "rev" in choice:
        ref = choice["rev"] if choice["rev"].startswith("refs/") else f"refs/tags/{choice['rev']}"
    exact = parts.fragment or choice.get("rev") or (ref if "tag" in choice else None)
    clone = open_repo(repo, exact if exact and _FULL_HASH.fullmatch(exact) else None)
    commit = resolve_commit(clone, exact) if exact else _last_commit_by(day, clone, ref)
    if not commit:
        raise InputError(f"{repo} has no {exact or ref} from {day} or before")
    return GitSource(repo=repo, commit=commit, ref=ref)


def _last_commit_by(day: date, clone: Path, ref: str) -> str | None:
    """A branch that is gone has most often been merged into the default one, or renamed to it."""
    tip = resolve_commit(clone, ref) or "HEAD"
    options = ("-1", "--first-parent", f"--before={day}T23:59:59Z")
    return git(clone, "rev-list", *options, tip, "--", accept=(0, 128)).decode().strip() or None


def serving_script(sources: list[GitSource]) -> str:
    """Return a script after which Cargo finds these commits on GitHub, and nothing else there."""
    return render("envbuilder.languages.rust", "git_sources.sh.j2", sources=sources, sent=SCRATCH)
