"""The repositories in an awesome list, or in a plain list as people type it."""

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
from miners.clones.opening import REPO_NAME, github_name, glimpse

MAX_MEGABYTES = 16
_BAD_BYTE = "\ufffd"
_LINK = re.compile(
    rf"(?i)(?<![\w.-])(?:www\.)?github\.com[:/]([a-z0-9][\w-]*/[\w.{_BAD_BYTE}-]+)", re.ASCII
)
_BULLET = re.compile(r"^\s*(?:(?:[-*+•]|\d+[.)])\s+)?(?:\[[ xX]\]\s+)?")
_COMMENT = re.compile(r"(^|\s)(#|//).*")
_CELLS = re.compile(r"[,;|\t]")
_WRAPPING = " \u00a0\u200b\ufeff\"'`*[]<>()“”‘’"  # noqa: RUF001 - word processors' quotes
_GITHUBS_OWN_PAGES = {
    *("about", "apps", "codespaces", "collections", "contact", "enterprise", "explore"),
    *("features", "login", "marketplace", "orgs", "settings", "site", "sponsors", "stars"),
    *("topics", "trending", "user-attachments", "users"),
}


class Listing(NamedTuple):
    repos: list[str]
    unread: list[int]
    """The numbers of the lines that name no repository. In Markdown, only those with a bad byte."""


def read_list(source: str, settings: Settings) -> Listing:
    """A source is a file, a URL, or a repository whose README is the list."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - it leaves an unknown user alone
    is_file = path.exists() or re.search(r"(?i)\.(md|txt|csv|tsv|list)$", source)
    repo = github_name(source) or (re.fullmatch(REPO_NAME, source) and not is_file and source)
    if repo:
        with glimpse(repo, settings) as tree:
            data = tree.readme().encode()
    elif re.match(r"[A-Za-z][\w+.-]*://", source):
        data = _download(source)
    else:
        data = read_bytes(path, MAX_MEGABYTES)
    listing = parse_list(decode(data))
    if not listing.repos:
        remedy = "Write owner/name or a GitHub link on each line, in a text file."
        raise InputError(f"{SecretUrl(source)} names no repository. {remedy}")
    return listing._replace(repos=[name for name in listing.repos if name != repo])


def parse_list(text: str) -> Listing:
    """Links count anywhere. A bare `owner/name` must lead its line or cell, outside prose."""
    markdown = "](" in text or "<a " in text
    names: dict[str, str] = {}
    unread = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        item = _COMMENT.sub("", _BULLET.sub("", line, count=1))
        links = _LINK.findall(line if markdown else item)
        links = [name for name in links if _BAD_BYTE not in name]
        prose = markdown and " " in line.strip() and not re.match(r"\s*([-*+|]|\d+[.)])", line)
        found = [_trimmed(name) for name in links or ([] if prose else _bare(item))]
        found = [n for n in found if re.fullmatch(REPO_NAME, n) and not _is_githubs_own(n)]
        for name in found:
            names.setdefault(name.lower(), name)
        if not found and (_BAD_BYTE in line or not markdown) and re.search(r"\w", item):
            unread.append(number)
    return Listing(list(names.values()), unread)


def _bare(item: str) -> list[str]:
    names = []
    for cell in _CELLS.split(item):
        for word in cell.replace(" / ", "/").split():
            name = re.split("[@#:]", word.strip(_WRAPPING))[0].strip(f"{_WRAPPING}/")
            if not (re.fullmatch(REPO_NAME, name) and re.search("[A-Za-z]{2}", name)):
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
