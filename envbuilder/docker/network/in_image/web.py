"""Reading a package mirror over HTTP."""

import base64
import json
import ssl
import urllib.error
import urllib.request
from functools import cache
from html.parser import HTMLParser
from http.client import HTTPResponse
from typing import Any
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

SIMPLE_JSON = "application/vnd.pypi.simple.v1+json"
TIMEOUT = 60
_MAX_REDIRECTS = 10


class StatusError(OSError):
    """A mirror answered with an HTTP error."""

    def __init__(self, status: int) -> None:
        super().__init__(f"it answers {status}")
        self.status = status


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        return None


@cache
def _opener() -> urllib.request.OpenerDirector:
    https = urllib.request.HTTPSHandler(context=ssl.create_default_context())
    return urllib.request.build_opener(_NoRedirects, https)


def basic_login(url: SplitResult) -> str:
    """Return the value of an Authorization header for the login in a URL."""
    login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def open_once(url: str, method: str, headers: dict[str, str]) -> HTTPResponse:
    """Send one request. Any answer is returned, a redirect or an error too."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise OSError("it links to something other than http or https")
    request = urllib.request.Request(url, headers=headers, method=method)
    try:
        response: Any = _opener().open(request, timeout=TIMEOUT)
    except urllib.error.HTTPError as error:
        response = error
    return response  # type: ignore[no-any-return]


class Mirror:
    """A mirror's address. Its login and its query go to its own host, and to no other."""

    def __init__(self, url: str) -> None:
        self.parts = urlsplit(url.removeprefix("sparse+"))
        self.root = _without_login(self.parts)._replace(query="").geturl().rstrip("/") + "/"

    def open(
        self, url: str, method: str = "GET", headers: dict[str, str] | None = None
    ) -> HTTPResponse:
        """Open a URL, or a path below the mirror, following redirects. Raises `StatusError`."""
        url = urljoin(self.root, url)
        for _ in range(_MAX_REDIRECTS):
            parts = urlsplit(url)
            sent = {"User-Agent": "bugquarry", **(headers or {})}
            is_own_host = _origin(parts) == _origin(self.parts)
            if parts.username:
                sent["Authorization"] = basic_login(parts)
            elif is_own_host and self.parts.username:
                sent["Authorization"] = basic_login(self.parts)
            if is_own_host and not parts.query:
                parts = parts._replace(query=self.parts.query)
            response = open_once(_without_login(parts).geturl(), method, sent)
            if response.status < 300 or response.status == 304:
                return response
            response.close()
            if response.status >= 400 or "Location" not in response.headers:
                raise StatusError(response.status)
            url = urljoin(url, response.headers["Location"])
        raise OSError("it redirects without end")

    def python_files(self, project: str) -> list[dict[str, Any]]:
        """Return a project's files in the JSON form of the simple API, with absolute URLs."""
        headers = {"Accept": f"{SIMPLE_JSON}, text/html;q=0.1"}
        with self.open(f"{project}/", headers=headers) as page:
            body = page.read()
        if "json" in page.headers.get("Content-Type", ""):
            files: list[dict[str, Any]] = json.loads(body)["files"]
        else:
            parser = _SimplePage()
            parser.feed(body.decode(errors="replace"))
            files = parser.files
        for file in files:
            file["url"] = urljoin(page.url, file["url"]).partition("#")[0]
        return files

    def crate_versions(self, name: str) -> list[dict[str, Any]]:
        """Return a crate's entry in a sparse index, which has a record for each version."""
        with self.open(f"{crate_prefix(name.lower())}/{name.lower()}") as response:
            return [json.loads(line) for line in response.read().splitlines() if line.strip()]

    def crate_url(self, name: str, version: str, checksum: str) -> str:
        """Return the URL from which Cargo would download a crate."""
        template = self._download_template()
        if "{" not in template:
            folder, mark, query = template.partition("?")
            template = folder.rstrip("/") + "/{crate}/{version}/download" + mark + query
        markers = {
            "{crate}": name,
            "{version}": version,
            "{prefix}": crate_prefix(name),
            "{lowerprefix}": crate_prefix(name.lower()),
            "{sha256-checksum}": checksum,
        }
        for marker, value in markers.items():
            template = template.replace(marker, value)
        return template

    @cache  # noqa: B019 - a program has a few mirrors, and keeps them to its end
    def _download_template(self) -> str:
        with self.open("config.json") as response:
            return str(json.load(response)["dl"])


def crate_prefix(name: str) -> str:
    """Return the folder of a crate's entry in Cargo's index."""
    if len(name) < 3:
        return str(len(name))
    if len(name) == 3:
        return f"3/{name[0]}"
    return f"{name[:2]}/{name[2:4]}"


def _origin(url: SplitResult) -> tuple[str, str | None, int]:
    default_port = 443 if url.scheme == "https" else 80
    return url.scheme, url.hostname, url.port or default_port


def _without_login(url: SplitResult) -> SplitResult:
    return url._replace(netloc=url.netloc.rpartition("@")[2])


class _SimplePage(HTMLParser):
    """Reads the HTML form of the simple API into its JSON form."""

    def __init__(self) -> None:
        super().__init__()
        self.files: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        link = urlsplit(attributes.get("href") or "")
        if tag != "a" or not link.path.endswith((".whl", ".zip", ".gz", ".tgz", ".bz2", ".xz")):
            return
        algorithm, _, digest = link.fragment.partition("=")
        metadata = attributes.get("data-core-metadata") or attributes.get("data-dist-info-metadata")
        file = {
            "filename": unquote(link.path.rpartition("/")[2]),
            "url": link.geturl(),
            "hashes": {algorithm: digest} if digest else {},
            "requires-python": attributes.get("data-requires-python"),
            "upload-time": attributes.get("data-upload-time"),
            "yanked": "data-yanked" in attributes,
            "core-metadata": metadata not in (None, "false"),
        }
        self.files.append(file)
