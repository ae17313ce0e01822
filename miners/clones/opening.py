"""From what a user names as a source to a clone on this machine."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from bugquarry.errors import InputError, UsageError
from bugquarry.git import GitError, Tree, git, is_bare_repository, resolve_commit
from bugquarry.last_used import LastUsed
from bugquarry.progress import reporter
from bugquarry.settings import Settings
from miners.clones.mirrors import fetch_everything, fetch_newest
from miners.clones.remote import Remote, Throttled
from miners.commits import resolve

REPO_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]*/(?!\.+(?:/|$))[A-Za-z0-9_.-]+?"
_GITHUB = re.compile(
    rf"(?i)(?:\w+://)?(?:[^/]+@)?(?:www\.)?github\.com[:/]({REPO_NAME})(?:\.git)?"
    r"(?:/pull/(\d+)(?:[/#?].*)?)?/?"
)
_URL = re.compile(r"(?s)[A-Za-z][\w+.-]*://.+|\w[\w.-]*@[\w.-]+:.+")
_GITHUB_REMOTE = re.compile(
    rf"(?i)(?:[\w+]+://)?(?:[^/]+@)?(?:www\.|ssh\.)?github\.com(?:-[\w-]+)?(?::\d+/|:/|[:/])"
    rf"({REPO_NAME})(?:\.git)?/?"
)
"""Also with a port, and by an alias such as `github.com-work`."""
_LOGIN_OR_QUERY = re.compile(r"(?s)(?<=://)[^/\s]+@|\?.*")
UNFETCHABLE = "bugquarry.keep"
"""This file marks the clone of a plain git URL, which is not saved."""
_LOCK = "bugquarry.lock"


class Clone(NamedTuple):
    repo: str
    path: Path
    pull_number: int | None = None
    """The one pull request that the source named."""


def github_name(address: str) -> str | None:
    found = _GITHUB.fullmatch(_without_secrets(address))
    return found[1] if found else None


def repo_name(text: str) -> str | None:
    """Return the `owner/name` in a GitHub address, or in a name such as `acme/agent.git`."""
    bare = re.fullmatch(rf"({REPO_NAME})(?:\.git)?/?", text)
    return github_name(text) or (bare[1] if bare else None)


def open_source(source: str, settings: Settings) -> Clone:
    """A local clone is used where it lies, and never changed."""
    if named := on_github(source):
        return open_repo(named[0], settings)._replace(pull_number=named[1])
    path = _local_path(source)
    repo = github_name(source)
    if path and (path.exists() or not repo):
        _check_repository(path)
        return Clone(_name_of(path), path)
    repo = repo or _local_name(re.split("[/:]", _without_secrets(source).rstrip("/"))[-1])
    clone = _mirror(source, repo, settings)
    (clone / UNFETCHABLE).touch()
    return Clone(repo, clone)


def open_repo(repo: str, settings: Settings, commits: Iterable[str] = ()) -> Clone:
    """The clone that `clone_url` gives for `owner/name`, with these commits if it has them."""
    address = _address(repo, settings)
    if path := _local_path(address):
        _check_repository(path)
        return Clone(repo, path)
    return Clone(repo, _mirror(address, repo, settings, list(commits)))


def fetch_pull(clone: Clone, number: int, settings: Settings) -> None:
    """Add a pull request's own commits, if the clone is ours and its source has them."""
    address = _address(clone.repo, settings)
    if _local_path(address):
        return
    remote = Remote(address, settings)
    ref = f"refs/pull/{number}/head"
    try:
        with FileLock(clone.path / _LOCK):
            remote.fetch(clone.path, f"+{ref}:{ref}")
    except GitError as error:
        if f"remote ref {ref}" not in str(error):
            raise InputError(f"{remote.shown} cannot be fetched ({error}).") from None


@contextmanager
def glimpse(repo: str, settings: Settings) -> Iterator[Tree]:
    """The newest files of a repository that may not be worth keeping."""
    address = _address(repo, settings)
    with TemporaryDirectory() as folder:
        if path := _local_path(address):
            _check_repository(path)
        else:
            path = Path(folder)
            remote = Remote(address, settings)
            try:
                fetch_newest(path, remote)
            except GitError as error:
                raise InputError(f"{remote.shown} cannot be fetched ({error}).") from None
        if not (head := resolve_commit(path, "HEAD")):
            raise InputError(f"{repo} has no commits.")
        yield Tree(path, head)


def on_github(source: str) -> tuple[str, int | None] | None:
    """The repository, and the pull request, that a source names on GitHub.

    A folder of that name wins. A URL with a login is left to git, which can use it.
    """
    path = _local_path(source)
    if path and path.exists():
        return None
    if re.fullmatch(REPO_NAME, source):
        return repo_name(source) or source, None
    found = _GITHUB.fullmatch(source)
    if found and (found[2] or "@" not in source):
        return found[1], int(found[2]) if found[2] else None
    return None


def github_remotes(clone: Clone) -> list[str]:
    """Return the `owner/name` of each of a clone's remotes on GitHub, with `upstream` first."""
    listing = git(clone.path, "remote", "--verbose").decode(errors="replace")
    remotes = re.findall(r"(?m)^(\S+)\t(\S+) \(fetch\)", listing)
    remotes.sort(key=lambda remote: (remote[0] != "upstream", remote[0] != "origin"))
    matches = (_GITHUB_REMOTE.fullmatch(_without_secrets(url)) for _, url in remotes)
    names = [match[1] for match in matches if match]
    if not clone.repo.startswith("local/"):
        names.append(clone.repo)
    return list(dict.fromkeys(names))


def _address(repo: str, settings: Settings) -> str:
    owner, name = repo.split("/")
    address = (
        settings.clone_url.get_secret_value().replace("{owner}", owner).replace("{name}", name)
    )
    if re.search(r"\{\w*\}", address):
        raise UsageError("--clone-url may hold only the placeholders {owner} and {name}.")
    return address


def _without_secrets(url: str) -> str:
    """Return what stays of an address when its password or token is replaced."""
    return _LOGIN_OR_QUERY.sub("", url)


def _local_path(source: str) -> Path | None:
    if source.startswith("file://"):
        return Path(unquote(urlsplit(source).path)).resolve()
    if _URL.fullmatch(source):
        return None
    if re.match(r"[\w.-]+:[^/\s@]+@", source):
        raise InputError("An address with a password has no scheme. Start it with https://.")
    path = Path(os.path.expanduser(source)).resolve()  # noqa: PTH111 - an unknown user is no error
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
    remote = Remote(url, settings)
    address = hashlib.sha256(os.fsencode(_without_secrets(url))).hexdigest()[:8]
    path = settings.home / "clones" / f"{repo.replace('/', '__')}-{address}.git"
    LastUsed(settings.home).use(path)
    path.mkdir(parents=True, exist_ok=True)

    def holds(names: list[str]) -> bool:
        return is_bare_repository(path) and resolve(path, names).keys() == set(names)

    with FileLock(path / _LOCK):
        if commits and holds(commits):
            return path
        reporter.get().say(f"Fetching {remote.shown}")
        try:
            fetch_everything(path, remote)
            if commits and not holds(commits):
                remote.fetch(path, "+refs/pull/*/head:refs/pull/*/head")
        except Throttled as throttled:
            if commits or not holds(["HEAD"]):
                raise
            reporter.get().say(f"{throttled} Going on with what was fetched before.")
        except GitError as error:
            problem = f"{remote.shown} cannot be fetched ({error})."
            if "remote ref HEAD" in problem:
                raise InputError(f"{remote.shown} has no commits on its default branch.") from None
            if not holds(["HEAD"]):
                raise InputError(f"{problem} Check the address, or set --clone-url.") from None
            reporter.get().say(f"{problem} Going on with what was fetched before.")
    return path
