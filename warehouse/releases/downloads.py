"""A release at a URL, as a folder in the home."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from pyarrow import fs

from bugquarry.errors import InputError, UsageError
from bugquarry.home import make_home
from bugquarry.last_used import LastUsed
from bugquarry.progress import reporter
from bugquarry.secrets import SecretUrl, redact, url_below
from bugquarry.settings import Settings
from bugquarry.text import shorten
from bugquarry.web import web_client
from warehouse.releases import object_store
from warehouse.releases.release_store import (
    DATA_FILE,
    MANIFEST_FILE,
    VERSION,
    read_manifest,
    sha256,
)

MAX_GIGABYTES = 20
_SMALL = 64 << 20

Reader = Callable[[str], Iterator[bytes]]
"""Yields the content at a URL. Raises `FileNotFoundError` if there is none."""


def download(url: str, settings: Settings) -> Path:
    """`url` names a release's folder, its Parquet file, or the place that holds `latest`."""
    shown = SecretUrl(url)
    if not re.match(r"(https?|s3)://", url):
        raise UsageError(f"{shown} cannot be fetched. Give a path, or an http(s) or s3 URL.")
    make_home(settings.home)
    downloads = settings.home / "downloads"
    downloads.mkdir(exist_ok=True)
    try:
        with TemporaryDirectory(dir=downloads, prefix=".") as aside:
            folder = Path(aside, "release")
            folder.mkdir()
            kept = _fetch(url, folder, downloads, _reader_for(url, settings))
        LastUsed(settings.home).use(kept)
        return kept
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        cause = shorten(redact(str(error)).partition("\n")[0], 300)
        raise InputError(f"{shown} cannot be fetched ({cause}). Check the URL.") from None


def _fetch(url: str, folder: Path, downloads: Path, read: Reader) -> Path:
    def save(address: str, name: str, limit: int = _SMALL) -> bool:
        return _save(read(address), folder / name, limit)

    data = url = _without_ending(url, "")
    if not url.partition("?")[0].endswith(".parquet"):
        url = _without_ending(url, f"/{MANIFEST_FILE}")
        if not save(url_below(url, MANIFEST_FILE), MANIFEST_FILE):
            url = _newest(_without_ending(url, "/latest"), folder.parent / "latest", read)
            save(url_below(url, MANIFEST_FILE), MANIFEST_FILE)
        if not (manifest := read_manifest(folder)):
            raise FileNotFoundError(f"it has no release's {MANIFEST_FILE}")
        kept = downloads / sha256(folder / MANIFEST_FILE)[:16]
        with suppress(FileNotFoundError):
            if sha256(kept / DATA_FILE) == manifest.sha256.get(DATA_FILE):
                return kept
        data = url_below(url, DATA_FILE)
    reporter.get().say(f"Downloading {SecretUrl(data)}")
    if not save(data, DATA_FILE, MAX_GIGABYTES << 30):
        raise FileNotFoundError("there is no such Parquet file")
    kept = downloads / sha256(folder / (DATA_FILE if data == url else MANIFEST_FILE))[:16]
    shutil.rmtree(kept, ignore_errors=True)
    return folder.rename(kept)


def _without_ending(url: str, ending: str) -> str:
    """Remove an ending and any last slash from the URL's path. A signed query stays."""
    path, mark, query = url.partition("?")
    return path.rstrip("/").removesuffix(ending) + mark + query


def _newest(url: str, pointer: Path, read: Reader) -> str:
    """`latest` is a pointer file in an object store, and a link in a home that is served."""
    found = _save(read(url_below(url, "latest")), pointer, _SMALL)
    version = pointer.read_text(errors="replace").strip() if found else ""
    return url_below(url, version if VERSION.fullmatch(version) else "latest")


def _save(chunks: Iterator[bytes], file: Path, limit: int) -> bool:
    """False where there is nothing at that address."""
    try:
        with file.open("wb") as copy:
            for chunk in chunks:
                copy.write(chunk)
                if copy.tell() > limit:
                    raise OSError(f"{file.name} is over the limit of {limit >> 20:,} MB")
    except FileNotFoundError:
        file.unlink()
    return file.exists()


def _reader_for(url: str, settings: Settings) -> Reader:
    if url.startswith("s3://"):
        return partial(_read_s3, object_store.connect(url, settings.s3_endpoint))
    return _read_http


def _read_s3(store: fs.FileSystem, url: str) -> Iterator[bytes]:
    with store.open_input_stream(url.removeprefix("s3://")) as stream:
        yield from iter(lambda: bytes(stream.read(1 << 20)), b"")


def _read_http(url: str) -> Iterator[bytes]:
    with web_client() as client, client.stream("GET", url) as response:
        if response.status_code in (403, 404):  # A bucket that may not be listed says 403.
            raise FileNotFoundError(url)
        region = response.headers.get("x-amz-bucket-region")
        if response.status_code == 301 and region:  # This redirect has no Location to follow.
            raise OSError(f"its bucket is in {region}, so the host must name that region")
        yield from response.raise_for_status().iter_bytes()
