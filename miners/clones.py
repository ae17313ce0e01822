"""From what a user names as a source to a clone on this machine."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from bugquarry.errors import InputError, UsageError
from bugquarry.git import GitError, git, resolve_commit
from bugquarry.progress import watcher
from bugquarry.settings import Settings
from bugquarry.text import redact

REPO_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]*/(?!\.+(?:/|$))[A-Za-z0-9_.-]+?"
_GITHUB = re.compile(
    rf"(?i)(?:\w+://)?(?:[^/]+@)?(?:www\.)?github\.com[:/]({REPO_NAME})(?:\.git)?"
    r"(?:/pull/(\d+)(?:[/#?].*)?)?/?"
)
_URL = re.compile(r"(https?|git|ssh)://.+|\w[\w.-]*@[\w.-]+:.+")
_BRANCHES = ("+HEAD:refs/bugquarry/head", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


class Clone(NamedTuple):
    repo: str
    path: Path
    pull_number: int | None = None
    """The one pull request that the source named."""


def github_name(address: str) -> str | None:
    found = _GITHUB.fullmatch(address)
    return found[1] if found else None


def open_source(source: str, settings: Settings) -> Clone:
    """A local clone is used where it lies, and never changed."""
    path = _local_path(source)
    short = re.fullmatch(REPO_NAME, source)
    if path and (path.exists() or not (short or github_name(source))):
        _check_repository(path)
        return Clone(_name_of(path), path)
    if short:
        return open_repo(source, settings)
    on_github = _GITHUB.fullmatch(source)
    if on_github and (on_github[2] or "@" not in source):
        pull_number = int(on_github[2]) if on_github[2] else None
        return open_repo(on_github[1], settings)._replace(pull_number=pull_number)
    repo = on_github[1] if on_github else _local_name(re.split("[/:]", source.rstrip("/"))[-1])
    return Clone(repo, _mirror(source, repo, settings))


def open_repo(repo: str, settings: Settings, commits: Iterable[str] = ()) -> Clone:
    """The clone that `clone_url` gives for `owner/name`, with these commits if it has them."""
    owner, name = repo.split("/")
    address = settings.clone_url.replace("{owner}", owner).replace("{name}", name)
    if re.search(r"\{\w*\}", address):
        raise UsageError("--clone-url may hold only the placeholders {owner} and {name}.")
    if path := _local_path(address):
        _check_repository(path)
        return Clone(repo, path)
    return Clone(repo, _mirror(address, repo, settings, list(commits)))


def _local_path(source: str) -> Path | None:
    if source.startswith("file://"):
        return Path(unquote(urlsplit(source).path)).resolve()
    if _URL.fullmatch(source):
        return None
    path = Path(source).expanduser().resolve()
    return path.parent if path.name == ".git" else path


def _check_repository(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a clone, a git URL or owner/repo.")
    try:
        git(path, "rev-parse", "--git-dir")
    except GitError:
        hint = (
            "A file of fixes goes after --pairs" if path.is_file() else "Name a clone's top folder"
        )
        raise InputError(f"{path} is not a git repository. {hint}.") from None


def _name_of(path: Path) -> str:
    config = git(path, "config", "--get-regexp", r"^remote\..*\.url$", accept=(0, 1))
    remotes = [line.partition(" ") for line in config.decode(errors="replace").splitlines()]
    remotes.sort(key=lambda remote: remote[0] != "remote.origin.url")
    names = (github_name(address) for _, _, address in remotes)
    return next(filter(None, names), None) or _local_name(path.name)


def _local_name(folder: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.removesuffix(".git")).strip("-.")
    return f"local/{name or 'repository'}"


def _mirror(url: str, repo: str, settings: Settings, commits: list[str] | None = None) -> Path:
    """Fetch into a bare clone under the home. The URL may hold a password, so it is not saved."""
    address = hashlib.sha256(redact(url).encode()).hexdigest()[:8]
    path = settings.home / "clones" / f"{repo.replace('/', '__')}-{address}.git"
    path.mkdir(parents=True, exist_ok=True)

    def fetch(*refspecs: str) -> None:
        git(path, "-c", "gc.auto=0", "fetch", "--quiet", "--force", "--", url, *refspecs)

    def lacking() -> list[str]:
        return [commit for commit in commits or [] if not resolve_commit(path, commit)]

    with FileLock(path / "bugquarry.lock"):
        git(path, "init", "--quiet", "--bare")
        git(path, "symbolic-ref", "HEAD", "refs/bugquarry/head")
        if commits and not lacking():
            return path
        watcher.get().say(f"Fetching {redact(url)}")
        try:
            fetch(*_BRANCHES)
            if lacking():
                fetch("+refs/pull/*/head:refs/pull/*/head")
        except GitError as error:
            problem = f"{redact(url)} cannot be fetched ({error})."
            if "remote ref HEAD" in problem:
                raise InputError(f"{redact(url)} has no commits on its default branch.") from None
            if not resolve_commit(path, "HEAD"):
                raise InputError(f"{problem} Check the address, or set --clone-url.") from None
            watcher.get().say(f"{problem} Going on with what was fetched before.")
    return path
