"""Turning a path, a URL or `owner/name` into a clone on this machine."""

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
"""A remote's address may also have a port, or an ssh alias such as `github.com-work`."""
_LOGIN_OR_QUERY = re.compile(r"(?s)(?<=://)[^/\s]+@|\?.*")
UNFETCHABLE = "bugquarry.keep"
"""This file marks a clone that cannot be fetched again, because its URL is not saved."""
_LOCK = "bugquarry.lock"


class Clone(NamedTuple):
    """A repository's name, and where its git data is on this machine."""

    repo: str
    path: Path
    pull_number: int | None = None
    """The one pull request that the source named."""


class GitHubSource(NamedTuple):
    repo: str
    pull_number: int | None = None


def github_name(address: str) -> str | None:
    """Return the `owner/name` in a GitHub address."""
    found = _GITHUB.fullmatch(_without_secrets(address))
    return found[1] if found else None


def repo_name(text: str) -> str | None:
    """Return the `owner/name` in a GitHub address, or in a name such as `acme/agent.git`."""
    name = github_name(text)
    if name:
        return name
    bare = re.fullmatch(rf"({REPO_NAME})(?:\.git)?/?", text)
    return bare[1] if bare else None


def open_source(source: str, settings: Settings) -> Clone:
    """Return a clone for a source. A local clone is used where it lies, and is never changed."""
    github_source = on_github(source)
    if github_source:
        clone = open_repo(github_source.repo, settings)
        return Clone(clone.repo, clone.path, github_source.pull_number)
    path = _local_path(source)
    repo = github_name(source)
    if path and (path.exists() or not repo):
        _check_repository(path)
        return Clone(_name_of(path), path)
    if not repo:
        last_part = re.split("[/:]", _without_secrets(source).rstrip("/"))[-1]
        repo = _local_name(last_part)
    mirror = _mirror(source, repo, settings)
    (mirror / UNFETCHABLE).touch()
    return Clone(repo, mirror)


def open_repo(repo: str, settings: Settings, commits: Iterable[str] = ()) -> Clone:
    """Return the clone that `clone_url` gives for `owner/name`, fetching any commits it lacks."""
    address = _address(repo, settings)
    path = _local_path(address)
    if path:
        _check_repository(path)
        return Clone(repo, path)
    return Clone(repo, _mirror(address, repo, settings, list(commits)))


def open_dependency(settings: Settings, repo: str, commit: str | None) -> Path:
    """Return a clone of a repository that a mined project names, with this commit if it has it.

    Its files go into an image, and the project could name a private one. So it is fetched without
    the user's token, into a clone of its own.
    """
    address = _address(repo, settings)
    path = _local_path(address)
    if path:
        _check_repository(path)
        return path
    return _mirror(address, f"public-{repo}", settings, [commit] if commit else [], public=True)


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
def newest_files(repo: str, settings: Settings) -> Iterator[Tree]:
    """Yield the files at a repository's newest commit, without keeping a clone of it."""
    address = _address(repo, settings)
    with TemporaryDirectory() as folder:
        path = _local_path(address)
        if path:
            _check_repository(path)
        else:
            path = Path(folder)
            remote = Remote(address, settings)
            try:
                fetch_newest(path, remote)
            except GitError as error:
                raise InputError(f"{remote.shown} cannot be fetched ({error}).") from None
        head = resolve_commit(path, "HEAD")
        if not head:
            raise InputError(f"{repo} has no commits.")
        yield Tree(path, head)


def on_github(source: str) -> GitHubSource | None:
    """Return the repository, and any pull request, that a source names on GitHub.

    A folder of that name wins. A URL with a login is left to git, which can use it.
    """
    path = _local_path(source)
    if path and path.exists():
        return None
    if re.fullmatch(REPO_NAME, source):
        return GitHubSource(repo_name(source) or source)
    match = _GITHUB.fullmatch(source)
    if not match:
        return None
    repo, pull_number = match.groups()
    if pull_number:
        return GitHubSource(repo, int(pull_number))
    if "@" in source:
        return None
    return GitHubSource(repo)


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
    template = settings.clone_url.get_secret_value()
    address = template.replace("{owner}", owner).replace("{name}", name)
    if re.search(r"\{\w*\}", address):
        raise UsageError("--clone-url may hold only the placeholders {owner} and {name}.")
    return address


def _without_secrets(url: str) -> str:
    """Return an address without its login and query, either of which may hold a secret."""
    return _LOGIN_OR_QUERY.sub("", url)


def _local_path(source: str) -> Path | None:
    """Return the path that a source names, or None if it is a remote URL."""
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
        hint = "Name a clone's top folder"
        if path.is_file():
            hint = "A file of fixes goes after --pairs"
        raise InputError(f"{path} is not a git repository. {hint}.") from None


def _name_of(path: Path) -> str:
    """Return a local clone's name: that of a remote on GitHub, or else `local/FOLDER`."""
    config = git(path, "config", "--get-regexp", r"^remote\..*\.url$", accept=(0, 1))
    remotes = [line.partition(" ") for line in config.decode(errors="replace").splitlines()]
    remotes.sort(key=lambda remote: remote[0] != "remote.origin.url")
    for _, _, address in remotes:
        name = github_name(address)
        if name:
            return name
    return _local_name(path.name)


def _local_name(folder: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.removesuffix(".git")).strip("-.")
    return f"local/{name or 'repository'}"


def _mirror(
    url: str,
    repo: str,
    settings: Settings,
    commits: list[str] | None = None,
    *,
    public: bool = False,
) -> Path:
    """Fetch into a bare clone under the home. The URL may hold a password, so it is not saved."""
    remote = Remote(url, settings, public=public)
    url_hash = hashlib.sha256(os.fsencode(_without_secrets(url))).hexdigest()[:8]
    path = settings.home / "clones" / f"{repo.replace('/', '__')}-{url_hash}.git"
    LastUsed(settings.home).use(path)
    path.mkdir(parents=True, exist_ok=True)

    def has_commits(names: list[str]) -> bool:
        return is_bare_repository(path) and resolve(path, names).keys() == set(names)

    with FileLock(path / _LOCK):
        if commits and has_commits(commits):
            return path
        reporter.get().say(f"Fetching {remote.shown}")
        try:
            fetch_everything(path, remote)
            if commits and not has_commits(commits):
                remote.fetch(path, "+refs/pull/*/head:refs/pull/*/head")
        except Throttled as throttled:
            if commits or not has_commits(["HEAD"]):
                raise
            reporter.get().say(f"{throttled} Going on with what was fetched before.")
        except GitError as error:
            problem = f"{remote.shown} cannot be fetched ({error})."
            if "remote ref HEAD" in problem:
                raise InputError(f"{remote.shown} has no commits on its default branch.") from None
            if not has_commits(["HEAD"]):
                raise InputError(f"{problem} Check the address, or set --clone-url.") from None
            reporter.get().say(f"{problem} Going on with what was fetched before.")
    return path
