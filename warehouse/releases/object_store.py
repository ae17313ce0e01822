"""Copying releases to an S3-compatible store. A reader never sees a partial release."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pyarrow import fs

from bugquarry.secrets import SecretUrl
from warehouse.releases.files import (
    MANIFEST_FILE,
    VERSION,
    Manifest,
    files_of,
    parse_manifest,
    read_manifest,
    version_order,
)
from warehouse.releases.uploads import check_same_line, different_release, not_sent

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


def upload(
    folders: Sequence[Path], url: str, endpoint: SecretUrl | None, *, take_over: bool = False
) -> list[str]:
    """Send the releases that the store lacks, oldest first, and return their versions.

    A release's manifest goes after its other files, and `latest` after everything.
    """
    prefix = url.removeprefix("s3://").rstrip("/")
    sent = []
    try:
        store = connect(url, endpoint)
        versions = [manifest.version for manifest in map(read_manifest, folders) if manifest]
        newest = _newest(store, prefix)
        if newest and not take_over:
            check_same_line(newest, folders, url)
        for folder, version in zip(folders, versions, strict=True):
            if not _is_uploaded(store, folder, prefix, version):
                _upload_release(store, folder, f"{prefix}/{version}")
                sent.append(version)
        there = [newest.version] if newest else []
        _write_latest(store, prefix, max(versions + there, key=version_order))
    except OSError as error:
        remedy = "Check the bucket, s3_endpoint and the AWS_* keys"
        raise not_sent(folders[-1], url, error, remedy) from None
    return sent


def _newest(store: fs.FileSystem, prefix: str) -> Manifest | None:
    version = (_read(store, f"{prefix}/latest") or b"").decode(errors="replace").strip()
    if not VERSION.fullmatch(version):
        return None
    return parse_manifest(_read(store, f"{prefix}/{version}/{MANIFEST_FILE}") or b"")


def _is_uploaded(store: fs.FileSystem, folder: Path, prefix: str, version: str) -> bool:
    """Return whether the store has this release. Raises if it has another of the same version."""
    manifest = _read(store, f"{prefix}/{version}/{MANIFEST_FILE}")
    if manifest is None:
        return False
    if manifest != (folder / MANIFEST_FILE).read_bytes():
        raise different_release(f"s3://{prefix}", version)
    return True


def _upload_release(store: fs.FileSystem, folder: Path, target: str) -> None:
    for file in files_of(folder):
        fs.copy_files(str(file), f"{target}/{file.name}", fs.LocalFileSystem(), store)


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
