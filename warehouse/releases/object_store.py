"""Copying releases to an S3-compatible store. A reader never sees a partial release."""

import os
import re
from pathlib import Path

from pyarrow import fs

from bugquarry.errors import BugquarryError
from bugquarry.secrets import SecretUrl, redact
from bugquarry.text import shorten
from warehouse.releases.files import MANIFEST_FILE, versions

_OTHER_REGION = re.compile(r"the bucket is located in '([\w-]+)'")
"""How pyarrow reports the header `x-amz-bucket-region`. It does not follow the redirect."""


def connect(url: str, endpoint: SecretUrl | None) -> fs.FileSystem:
    """Return a client for the bucket of an s3:// URL, in the region where the store says it is.

    pyarrow's `resolve_s3_region` would ask Amazon, whichever store holds the bucket.
    """
    bucket = url.removeprefix("s3://").partition("/")[0]
    store = _client(endpoint, os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION"))
    try:
        store.get_file_info(bucket)
    except OSError as error:
        # Other refusals are passed over, as keys may reach their objects and not the bucket.
        other_region = _OTHER_REGION.search(str(error))
        if other_region:
            return _client(endpoint, other_region[1])
    return store


def _client(endpoint: SecretUrl | None, region: str | None) -> fs.FileSystem:
    """Return an S3 client. With no region, that of the AWS profile is used."""
    return fs.S3FileSystem(
        endpoint_override=endpoint.get_secret_value() if endpoint else None,
        region=region,
        background_writes=False,
        connect_timeout=10,
        request_timeout=60,
    )


def upload(home: Path, url: str, endpoint: SecretUrl | None) -> list[str]:
    """Send the releases that the store lacks, and return their versions.

    A release's manifest goes after its other files, and `latest` after everything.
    """
    prefix = url.removeprefix("s3://").rstrip("/")
    folders = [folder for folder in versions(home) if (folder / MANIFEST_FILE).is_file()]
    sent = []
    try:
        store = connect(url, endpoint)
        for folder in folders:
            if not _is_uploaded(store, folder, prefix):
                _upload_release(store, folder, prefix)
                sent.append(folder.name)
        if folders:
            _write_latest(store, prefix, folders[-1].name)
    except OSError as error:
        cause = shorten(redact(str(error)), 300)
        raise BugquarryError(
            f"The release is in {home}, but did not reach {url} ({cause}). "
            "Check the bucket, s3_endpoint and the AWS_* keys, then run `bugquarry release`."
        ) from None
    return sent


def _is_uploaded(store: fs.FileSystem, folder: Path, prefix: str) -> bool:
    """Return whether the store has this release. Raises if it has another of the same version."""
    manifest = _read(store, f"{prefix}/{folder.name}/{MANIFEST_FILE}")
    if manifest is None:
        return False
    if manifest != (folder / MANIFEST_FILE).read_bytes():
        raise BugquarryError(
            f"s3://{prefix} holds a different release {folder.name}, from another home. "
            "Releases never change: give this home a release_url of its own."
        )
    return True


def _upload_release(store: fs.FileSystem, folder: Path, prefix: str) -> None:
    manifest_last = sorted(folder.iterdir(), key=lambda file: file.name == MANIFEST_FILE)
    for file in manifest_last:
        fs.copy_files(str(file), f"{prefix}/{folder.name}/{file.name}", fs.LocalFileSystem(), store)


def _write_latest(store: fs.FileSystem, prefix: str, version: str) -> None:
    content = f"{version}\n".encode()
    if _read(store, f"{prefix}/latest") != content:
        with store.open_output_stream(f"{prefix}/latest") as pointer:
            pointer.write(content)


def _read(store: fs.FileSystem, path: str) -> bytes | None:
    try:
        with store.open_input_stream(path) as stream:
            return bytes(stream.read())
    except FileNotFoundError:
        return None
