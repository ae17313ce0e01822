"""Downloading a release from an HTTP, S3 or Hugging Face URL into the home."""

import re
import shutil
from collections.abc import Callable, Iterator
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
from warehouse.releases.files import (
    DATA_FILE,
    MANIFEST_FILE,
    VERSION,
    WITHHELD_FILE,
    is_intact,
    read_manifest,
    sha256,
)

MAX_GIGABYTES = 20
_MAX_METADATA_BYTES = 64 << 20

UrlReader = Callable[[str], Iterator[bytes]]
"""Yields the content at a URL. Raises `FileNotFoundError` if there is none."""


def download(url: str, settings: Settings) -> Path:
    """Download a release, and return its folder in the home.

    `url` names a release's folder, its Parquet file, or the folder that holds `latest`.
    """
    shown = SecretUrl(url)
    if not re.match(r"(https?|s3|hf)://", url):
        raise UsageError(f"{shown} cannot be fetched. Give a path, or an http(s), s3 or hf URL.")
    make_home(settings.home)
    downloads = settings.home / "downloads"
    downloads.mkdir(exist_ok=True)
    try:
        with TemporaryDirectory(dir=downloads, prefix=".") as scratch:
            folder = Path(scratch, "release")
            folder.mkdir()
            kept = _fetch(*_address_and_reader(url, settings), folder, downloads)
        LastUsed(settings.home).use(kept)
        return kept
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        cause = shorten(redact(str(error)).partition("\n")[0], 300)
        raise InputError(f"{shown} cannot be fetched ({cause}). Check the URL.") from None


def _fetch(url: str, read: UrlReader, folder: Path, downloads: Path) -> Path:
    """Download into the empty `folder`, and move that into `downloads` under its checksum.

    If an intact copy of the release is there already, only the manifest is downloaded.
    """
    url = _without_suffix(url, "")
    if url.partition("?")[0].endswith(".parquet"):
        _fetch_data(url, folder, read)
        target = downloads / sha256(folder / DATA_FILE)[:16]
    else:
        release_url = _fetch_manifest(url, folder, read)
        manifest = read_manifest(folder)
        if not manifest:
            raise FileNotFoundError(f"it has no release's {MANIFEST_FILE}")
        target = downloads / sha256(folder / MANIFEST_FILE)[:16]
        if is_intact(target):
            return target
        _fetch_data(url_below(release_url, DATA_FILE), folder, read)
        if manifest.withheld:
            withheld = read(url_below(release_url, WITHHELD_FILE))
            _save(withheld, folder / WITHHELD_FILE, MAX_GIGABYTES << 30)
    shutil.rmtree(target, ignore_errors=True)
    return folder.rename(target)


def _fetch_manifest(url: str, folder: Path, read: UrlReader) -> str:
    """Download the manifest at or below a URL, and return the URL of its release's folder."""
    file = folder / MANIFEST_FILE
    url = _without_suffix(url, f"/{MANIFEST_FILE}")
    if _save(read(url_below(url, MANIFEST_FILE)), file, _MAX_METADATA_BYTES):
        return url
    url = _latest_url(_without_suffix(url, "/latest"), folder.parent / "latest", read)
    _save(read(url_below(url, MANIFEST_FILE)), file, _MAX_METADATA_BYTES)
    return url


def _fetch_data(url: str, folder: Path, read: UrlReader) -> None:
    reporter.get().say(f"Downloading {SecretUrl(url)}")
    if not _save(read(url), folder / DATA_FILE, MAX_GIGABYTES << 30):
        raise FileNotFoundError("there is no such Parquet file")


def _without_suffix(url: str, suffix: str) -> str:
    """Remove a suffix and any last slash from the URL's path. A signed query stays."""
    path, mark, query = url.partition("?")
    return path.rstrip("/").removesuffix(suffix) + mark + query


def _latest_url(url: str, pointer: Path, read: UrlReader) -> str:
    """Return the URL of the newest release below `url`.

    In an object store, `latest` is a file that names it. In a served home, it is a link to it.
    """
    if _save(read(url_below(url, "latest")), pointer, _MAX_METADATA_BYTES):
        version = pointer.read_text(errors="replace").strip()
        if VERSION.fullmatch(version):
            return url_below(url, version)
    return url_below(url, "latest")


def _save(chunks: Iterator[bytes], file: Path, limit: int) -> bool:
    """Write a download to a file, and return False if there is nothing at its address."""
    try:
        with file.open("wb") as copy:
            for chunk in chunks:
                copy.write(chunk)
                if copy.tell() > limit:
                    raise OSError(f"{file.name} is over the limit of {limit >> 20:,} MB")
    except FileNotFoundError:
        file.unlink()
    return file.exists()


def _address_and_reader(url: str, settings: Settings) -> tuple[str, UrlReader]:
    if url.startswith("s3://"):
        return url, partial(_read_s3, object_store.connect(url, settings.s3_endpoint))
    if url.startswith("hf://"):
        from warehouse.releases import hub  # It is slow to load.

        address, headers = hub.web_address(url, settings)
        return address, partial(_read_http, headers=headers)
    return url, _read_http


def _read_s3(store: fs.FileSystem, url: str) -> Iterator[bytes]:
    with store.open_input_stream(url.removeprefix("s3://")) as stream:
        yield from iter(lambda: bytes(stream.read(1 << 20)), b"")


def _read_http(url: str, headers: dict[str, str] | None = None) -> Iterator[bytes]:
    with web_client() as client, client.stream("GET", url, headers=headers) as response:
        if response.status_code == 401 and headers:
            raise OSError("the Hub has no such dataset, or it is private and needs HF_TOKEN")
        if response.status_code in (403, 404):  # A bucket that may not be listed says 403.
            raise FileNotFoundError(url)
        region = response.headers.get("x-amz-bucket-region")
        if response.status_code == 301 and region:  # This redirect has no Location to follow.
            raise OSError(f"its bucket is in {region}, so the host must name that region")
        yield from response.raise_for_status().iter_bytes()
