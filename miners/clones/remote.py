"""Running git against a remote, with each secret sent to its own host and kept off command lines.

git would repeat a header to whichever host a redirect names. So while it carries a login it
follows no redirect, and the next address is tried here, with the login only on the same host.
"""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

from bugquarry.errors import Paused
from bugquarry.git import GitError, failure_of, run_git
from bugquarry.progress import reporter
from bugquarry.secrets import GitUrl, keep_secret, split_login
from bugquarry.settings import Settings
from bugquarry.text import decode

_FETCHABLE = re.compile(r"(?s)(https?|git|ssh)://.+|\w[\w.-]*@[\w.-]+:.+")
_MAX_REDIRECTS = 5
_REMOTE = "bugquarry"
_HIDING_HELPER = f"!f() {{ git remote-http {_REMOTE}; }}; f"
"""git passes the URL to its HTTP helper as an argument. Given a name, the helper looks it up."""
_TRACE = {"GIT_TRACE_CURL": "1", "GIT_TRACE_CURL_NO_DATA": "1"}
"""With these, git prints the headers of each response."""
_WITHOUT_THE_USERS_LOGINS = {
    **dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "NETRC"), os.devnull),
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ASKPASS": "",
}
"""A login may stand in `.netrc`, or anywhere in git's settings, so git gets to see neither."""
_TRACE_LINE = re.compile(rb"(?m)^.*(?:[<=>]{2} (?:Send|Recv) header|== Info:).*\n")
_THROTTLING = re.compile(
    r"(?im)^(?:.*x-github-edge-message:|remote:|fatal: remote error:)"
    r".*(?:temporarily limiting|rate limit)"
)
_REFUSED_TOKEN = "GitHub refuses GITHUB_TOKEN, which may have expired. Correct it, or unset it."


class Throttled(Paused):
    """The host limits our downloads for now. The repository is not at fault."""


class _Login(NamedTuple):
    origin: str
    """The scheme, host and port to which it may be sent."""
    user_and_password: bytes
    is_github_token: bool = False

    def header(self) -> str:
        """Return the HTTP header, and register its encoded form as a secret to redact."""
        encoded = base64.b64encode(self.user_and_password).decode()
        keep_secret(encoded.rstrip("="))
        return f"Authorization: Basic {encoded}"


class _TracedRun(NamedTuple):
    """A finished git command, with the HTTP headers that it received in its stderr."""

    process: CompletedProcess[bytes]

    @property
    def status(self) -> int:
        """The last HTTP status that git received, or 0."""
        statuses = re.findall(r"Recv header: HTTP/\S+ (\d{3})", decode(self.process.stderr))
        return int(statuses[-1]) if statuses else 0

    @property
    def location(self) -> str:
        """Where the last redirect leads."""
        found = re.findall(r"(?i)Recv header: location: *(\S+)", decode(self.process.stderr))
        return str(found[-1]) if found else ""

    @property
    def is_throttled(self) -> bool:
        return self.status == 429 or bool(_THROTTLING.search(decode(self.process.stderr)))

    def failure(self) -> Exception:
        return failure_of(self.process.returncode, _TRACE_LINE.sub(b"", self.process.stderr))


class Remote:
    """A repository at a URL. It remembers a redirect, and a login that was refused."""

    def __init__(self, url: str, settings: Settings, *, public: bool = False) -> None:
        """With `public`, no login is sent but one in the URL itself."""
        self._variables = _WITHOUT_THE_USERS_LOGINS if public else {}
        self.shown = str(GitUrl(url))
        self._url, userinfo = split_login(url)
        self._user = userinfo.partition(":")[0]
        self._github = _github_origin(settings)
        self._login: _Login | None = None
        self._token_refused = False
        if not _is_http(url):
            if self._user:  # ssh takes no password.
                self._url = self._url.replace("://", f"://{self._user}@", 1)
        elif userinfo:
            pair = userinfo if ":" in userinfo else f"{userinfo}:"
            self._login = _Login(_origin(self._url), unquote_to_bytes(pair))
        elif settings.github_token and not public:
            pair = f"x-access-token:{settings.github_token.get_secret_value()}"
            self._login = _Login(self._github, pair.encode(), is_github_token=True)
        self._first_origin = _origin(self._url)

    def branches_and_tags(self, folder: Path) -> dict[str, str]:
        """Return the hash of each branch and tag, by its full name."""
        listing = self._run(folder, ["ls-remote", "--heads", "--tags", "--refs"], [])
        rows = (line.decode(errors="surrogateescape").split("\t") for line in listing.splitlines())
        return {name: commit for commit, name in rows}

    def fetch(self, clone: Path, *refspecs: str, options: Sequence[str] = ()) -> None:
        """Fetch into a clone. No FETCH_HEAD or reflog is written, as they would hold the URL."""
        config = ("-c", "gc.auto=0", "-c", "core.logAllRefUpdates=false")
        quietly = ("--quiet", "--force", "--no-write-fetch-head", "--no-tags")
        self._run(clone, [*config, "fetch", *quietly, *options], refspecs)

    def _run(self, folder: Path, command: Sequence[str], refspecs: Sequence[str]) -> bytes:
        """Run a git command against the remote, following redirects, and return its output."""
        if not _FETCHABLE.fullmatch(self._url):
            raise GitError("it must start with https://, http://, ssh:// or git://")
        for _ in range(_MAX_REDIRECTS + 2):
            target = self._target(folder)
            login = self._login
            if login and login.origin != _origin(target):
                login = None
            run = self._run_traced(folder, command, refspecs, target, login)
            if run.process.returncode == 0:
                return run.process.stdout
            if run.is_throttled:
                raise Throttled(self._throttling_message(login))
            if login and 300 <= run.status < 400:
                self._follow_redirect(target, run.location)
            elif login and 400 <= run.status < 500:
                self._drop_login(login, run.status)
            else:
                error = run.failure()
                if self._token_refused and isinstance(error, GitError):
                    raise GitError(f"{error}. {_REFUSED_TOKEN}".removesuffix("."))
                raise error
        raise GitError("it redirects too often")

    def _target(self, folder: Path) -> str:
        """Return the address that git will use, which the user's `insteadOf` may have changed."""
        config = {f"remote.{_REMOTE}.url": self._url}
        asked = run_git(
            folder, "ls-remote", "--get-url", _REMOTE, config=config, variables=self._variables
        )
        return decode(asked.stdout).strip()

    def _run_traced(
        self,
        folder: Path,
        command: Sequence[str],
        refspecs: Sequence[str],
        target: str,
        login: _Login | None,
    ) -> _TracedRun:
        name = _REMOTE
        variables = _TRACE | self._variables
        config = {f"remote.{_REMOTE}.url": self._url}
        # Any HTTP address may have a token in its path, except GitHub's own.
        if _is_http(target) and (_origin(target) != self._github or GitUrl(target).holds_secret):
            name = f"{_REMOTE}::hidden"
            config[f"alias.remote-{_REMOTE}"] = _HIDING_HELPER
        if login:
            scope = f"http.{target.partition('?')[0]}"
            config[f"{scope}.extraHeader"] = login.header()
            config[f"{scope}.followRedirects"] = "false"
            # After a refusal git would ask for the user's own password, and then erase it.
            config["credential.helper"] = ""
            variables["GIT_ASKPASS"] = ""
        elif self._user and _is_http(self._url):
            user = decode(unquote_to_bytes(self._user))
            config[f"credential.{self._first_origin}.username"] = user
        arguments = [*command, "--", name, *refspecs]
        return _TracedRun(run_git(folder, *arguments, config=config, variables=variables))

    def _follow_redirect(self, target: str, location: str) -> None:
        asked = f"{target.rstrip('/')}/info/refs"
        base, found, _ = urljoin(asked, location).rpartition("/info/refs")
        if not (location and found and _is_http(base)):
            raise GitError("it redirects to a page that is no repository")
        self._url = split_login(base)[0]

    def _drop_login(self, login: _Login, status: int) -> None:
        """Go on without a refused login: the repository may be public, or git may have another."""
        self._login = None
        if login.is_github_token and status == 401:
            self._token_refused = True
            reporter.get().say(f"{_REFUSED_TOKEN} Fetching {self.shown} without it.")

    def _throttling_message(self, login: _Login | None) -> str:
        message = f"{self.shown} cannot be fetched for now, as its host limits our downloads."
        if self._token_refused:
            return f"{message} {_REFUSED_TOKEN}"
        if not login and _origin(self._url) == self._github:
            return f"{message} Set GITHUB_TOKEN, or try again later."
        return f"{message} Try again later."


def _github_origin(settings: Settings) -> str:
    """Return the host that the token belongs to: the HOST of api.HOST/graphql, or the API's own."""
    url = split_login(settings.github_graphql_url.get_secret_value())[0]
    if urlsplit(url).path.rstrip("/") == "/graphql":
        return _origin(url).replace("://api.", "://", 1)
    return _origin(url)


def _origin(url: str) -> str:
    scheme, _, rest = url.lower().partition("://")
    host = re.split("[/?#]", rest)[0]
    default_port = ":443" if scheme == "https" else ":80"
    return f"{scheme}://{host}".removesuffix(default_port)


def _is_http(url: str) -> bool:
    return url.startswith(("https://", "http://"))
