"""Reading the repositories in an awesome list, or in a plain list as people type it."""

import os
import re
import time
from pathlib import Path
from typing import NamedTuple

import httpx

from bugquarry.errors import InputError
from bugquarry.secrets import SecretUrl, redact
from bugquarry.settings import Settings
from bugquarry.text import decode
from bugquarry.user_files import PATIENCE, read_bytes
from bugquarry.web import web_client
from miners.clones.opening import REPO_NAME, github_name, newest_files

MAX_MEGABYTES = 16
_BAD_BYTE = "\ufffd"
_LINK = re.compile(
    rf"(?i)(?<![\w.-])(?:www\.)?github\.com[:/]([a-z0-9][\w-]*/[\w.{_BAD_BYTE}-]+)", re.ASCII
)
_BULLET = re.compile(r"^\s*(?:(?:[-*+•]|\d+[.)])\s+)?(?:\[[ xX]\]\s+)?")
_COMMENT = re.compile(r"(^|\s)(#|//).*")
_CELL_SEPARATOR = re.compile(r"[,;|\t]")
_QUOTES_AND_BRACKETS = " \u00a0\u200b\ufeff\"'`*[]<>()“”‘’"  # noqa: RUF001 - curly quotes
_GITHUBS_OWN_PAGES = {
    *("about", "apps", "codespaces", "collections", "contact", "enterprise", "explore"),
    *("features", "login", "marketplace", "orgs", "settings", "site", "sponsors", "stars"),
    *("topics", "trending", "user-attachments", "users"),
}


class RepoList(NamedTuple):
    """The repositories that a list names."""

    repos: list[str]
    unread_lines: list[int]
    """The numbers of the lines that name no repository. In Markdown, only those with a bad byte."""


def read_list(source: str, settings: Settings) -> RepoList:
    """Return the repositories that a file, a URL, or another repository's README lists."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - it leaves an unknown user alone
    repo = _repository_named(source, path)
    if repo:
        with newest_files(repo, settings) as tree:
            data = tree.readme().encode()
    elif re.match(r"[A-Za-z][\w+.-]*://", source):
        data = _download(source)
    else:
        data = read_bytes(path, MAX_MEGABYTES)
    listing = parse_list(decode(data))
    if not listing.repos:
        remedy = "Write owner/name or a GitHub link on each line, in a text file."
        raise InputError(f"{SecretUrl(source)} names no repository. {remedy}")
    others = [name for name in listing.repos if name != repo]
    return RepoList(others, listing.unread_lines)


def parse_list(text: str) -> RepoList:
    """Return the repositories in a list's text.

    A link counts anywhere. A bare `owner/name` must begin its line or cell, and not be in prose.
    """
    is_markdown = "](" in text or "<a " in text
    names: dict[str, str] = {}
    unread_lines = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        item = _COMMENT.sub("", _BULLET.sub("", line, count=1))
        found = _names_in(line, item, is_markdown)
        for name in found:
            names.setdefault(name.lower(), name)
        should_name_one = _BAD_BYTE in line or not is_markdown
        if not found and should_name_one and re.search(r"\w", item):
            unread_lines.append(number)
    return RepoList(list(names.values()), unread_lines)


def _repository_named(source: str, path: Path) -> str | None:
    """Return the repository that a source names, unless it looks like a file or another URL."""
    repo = github_name(source)
    if repo:
        return repo
    if path.exists() or re.search(r"(?i)\.(md|txt|csv|tsv|list)$", source):
        return None
    return source if re.fullmatch(REPO_NAME, source) else None


def _names_in(line: str, item: str, is_markdown: bool) -> list[str]:
    """Return the repositories on a line. `item` is the line without its bullet and comment."""
    links = _LINK.findall(line if is_markdown else item)
    names = [name for name in links if _BAD_BYTE not in name]
    is_list_or_table = re.match(r"\s*([-*+|]|\d+[.)])", line)
    is_prose = is_markdown and " " in line.strip() and not is_list_or_table
    if not names and not is_prose:
        names = _bare_names(item)
    names = [_trimmed(name) for name in names]
    return [name for name in names if re.fullmatch(REPO_NAME, name) and not _is_githubs_own(name)]


def _bare_names(item: str) -> list[str]:
    """Return the `owner/name` words at the start of each cell."""
    names = []
    for cell in _CELL_SEPARATOR.split(item):
        for word in cell.replace(" / ", "/").split():
            without_suffix = re.split("[@#:]", word.strip(_QUOTES_AND_BRACKETS))[0]
            name = without_suffix.strip(f"{_QUOTES_AND_BRACKETS}/")
            if not re.fullmatch(REPO_NAME, name) or not re.search("[A-Za-z]{2}", name):
                break
            names.append(name)
    return names


def _trimmed(name: str) -> str:
    return re.sub(r"(?i)\.git$", "", name.rstrip("."))


def _is_githubs_own(name: str) -> bool:
    return name.partition("/")[0].lower() in _GITHUBS_OWN_PAGES


def _download(url: str) -> bytes:
    shown = SecretUrl(url)
    deadline = time.monotonic() + PATIENCE
    data = bytearray()
    try:
        with web_client() as client, client.stream("GET", url) as response:
            if not response.is_success:
                raise InputError(f"{shown} answers {response.status_code}. Check the address.")
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > MAX_MEGABYTES << 20:
                    raise InputError(f"{shown} is over the limit of {MAX_MEGABYTES} MB. Split it.")
                if time.monotonic() > deadline:
                    raise InputError(f"{shown} has not ended in {PATIENCE} s. Download it first.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = redact(str(error))
        raise InputError(f"{shown} cannot be fetched ({cause}). Check the address.") from None
    return bytes(data)
