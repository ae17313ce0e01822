"""Other repositories' commits that a layer is handed: submodules, and dependencies from git."""

import posixpath
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.git import Tree, git, resolve_commit, split_paths
from envbuilder.docker.recipe import OtherCommit
from envbuilder.docker.sandbox import Sandbox

MAX_SUBMODULES = 50
MAX_PACK_MB = 1000
_ON_GITHUB = re.compile(
    r"(?i)(?:[\w+]+://)?(?:git@)?(?:www\.)?github\.com[:/]+([\w-]+/(?!\.+(?:/|$))[\w.-]+?)(?:\.git)?/*",
    re.ASCII,
)
_SUBMODULE_SETTING = re.compile(r"submodule\.(.*)\.(path|url|update)\n(.*)", re.DOTALL)
_FOR_DOCS = re.compile(r"(^|/)(docs?|website|_?themes?)/")
_EVEN_IF_PARTIAL = "--missing=allow-any"
"""A mirror may lack its largest files, which tests seldom need."""

OpenOtherRepo = Callable[[str, str | None], Path]
"""Returns a clone of `owner/name` that has this commit, or is up to date. Raises `InputError`."""


def no_other_repos(repo: str, commit: str | None) -> Path:
    """An `OpenOtherRepo` for builds that need none."""
    raise InputError(f"{repo} cannot be fetched here")


def repo_on_github(url: str) -> str | None:
    """Return the `owner/name` that `clone_url` is asked for, in place of this address."""
    found = _ON_GITHUB.fullmatch(url.strip())
    return found[1] if found else None


class Submodules(NamedTuple):
    commits: list[OtherCommit]
    problems: list[str]
    """Why each of the others is left out."""


def find_submodules(tree: Tree, repo: str, open_repo: OpenOtherRepo) -> Submodules:
    """Return the commit of each submodule that can be had, nested ones too. Docs' are left out."""
    found = Submodules([], [])
    pending = [(tree, repo)]
    for parent, parent_repo in pending:  # The list grows as we go.
        for path, url, commit in _declared(parent):
            if len(found.commits) + len(found.problems) >= MAX_SUBMODULES:
                found.problems.append(f"all submodules but the first {MAX_SUBMODULES} are left out")
                return found
            if url.startswith("../"):
                url = "https://github.com" + posixpath.normpath(f"/{parent_repo}/{url}")
            try:
                other = _checked(url, commit, repo, open_repo)
            except InputError as error:
                problem = str(error).rstrip(".")
                found.problems.append(f"the submodule {path} is left out, as {problem}")
                continue
            found.commits.append(other)
            pending.append((Tree(open_repo(*other), commit), other.repo))
    return found


def send_commits(
    sandbox: Sandbox, commits: Iterable[OtherCommit], open_repo: OpenOtherRepo
) -> None:
    """Copy a pack of each commit and its history into a sandbox."""
    for other in commits:
        clone = _clone_with(other, open_repo)
        with TemporaryDirectory() as folder:
            file = Path(folder, "pack")
            with file.open("wb") as pack:
                options = ("--revs", "--stdout", "--quiet", _EVEN_IF_PARTIAL)
                git(
                    clone, "pack-objects", *options, stdin=f"{other.commit}\n".encode(), stdout=pack
                )
            sandbox.put({other.pack: file})


def _checked(url: str, commit: str, project: str, open_repo: OpenOtherRepo) -> OtherCommit:
    repo = repo_on_github(url)
    if not repo:
        raise InputError("it is not on GitHub")
    if repo.lower() == project.lower():
        raise InputError("it is the project itself, and could hold the fix")
    other = OtherCommit(repo, commit)
    _clone_with(other, open_repo)
    return other


def _clone_with(other: OtherCommit, open_repo: OpenOtherRepo) -> Path:
    clone = open_repo(*other)
    if not resolve_commit(clone, other.commit):
        raise InputError(f"{other.repo} lacks the commit {other.commit}")
    size = git(clone, "rev-list", "--disk-usage", "--objects", _EVEN_IF_PARTIAL, other.commit)
    if int(size) > MAX_PACK_MB * 1e6:
        raise InputError(f"{other.repo} has more than {MAX_PACK_MB} MB")
    return clone


def _declared(tree: Tree) -> list[tuple[str, str, str]]:
    """Return the path, the address and the commit of each of a tree's submodules."""
    if ".gitmodules" not in tree:
        return []
    blob = f"--blob={tree.commit}:.gitmodules"
    listing = git(tree.clone, "config", "-z", "--no-includes", blob, "--list", accept=(0, 1, 128))
    by_name: dict[str, dict[str, str]] = {}
    for entry in split_paths(listing):
        setting = _SUBMODULE_SETTING.fullmatch(entry)
        if setting:
            by_name.setdefault(setting[1], {})[setting[2]] = setting[3]
    urls = {
        each.get("path", "").strip("/"): each.get("url", "")
        for each in by_name.values()
        if each.get("update") != "none"
    }
    declared = []
    for entry in split_paths(git(tree.clone, "ls-tree", "-rz", tree.commit)):
        details, _, path = entry.partition("\t")
        _, kind, commit = details.split()
        if kind == "commit" and path in urls and not _FOR_DOCS.search(f"{path}/"):
            declared.append((path, urls[path], commit))
    return declared
