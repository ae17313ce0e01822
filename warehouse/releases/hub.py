"""Releases on the Hugging Face Hub: each is one commit to a dataset, and a tag of its version."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import CommitOperationAdd, HfApi, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import build_hf_headers, disable_progress_bars

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.secrets import keep_secret
from bugquarry.settings import Settings
from warehouse.releases.files import MANIFEST_FILE, Manifest, files_of, read_manifest, version_order
from warehouse.releases.uploads import check_same_line, different_release, not_sent

_URL = re.compile(r"hf://datasets/([\w.-]+/[\w.-]+)(?:@([\w.-]+)(?:\+\w+)?)?/?")
_OF_AN_EMPTY_DATASET = {".gitattributes", "README.md"}
_REMEDY = "Check the name, and that HF_TOKEN may write to it"


def web_address(url: str, settings: Settings) -> tuple[str, dict[str, str]]:
    """Return the HTTP address of the folder that an hf:// URL names, and the headers to send."""
    found = _URL.fullmatch(url)
    if not found:
        raise UsageError(f"{url} is no dataset. Write hf://datasets/OWNER/NAME, and any @VERSION.")
    api = _api(settings)
    address = hf_hub_url(
        found[1], "", repo_type="dataset", revision=found[2], endpoint=api.endpoint
    )
    return address.rstrip("/"), _headers(api)


def upload(folders: Sequence[Path], url: str, settings: Settings, *, take_over: bool) -> list[str]:
    """Commit the releases that are newer than the dataset's, oldest first. Return their versions.

    A dataset that does not exist is created, as a private one.
    """
    dataset = url.removeprefix("hf://datasets/").rstrip("/")
    disable_progress_bars()
    api = _api(settings)
    _headers(api)
    try:
        return _upload(api, dataset, folders, url, take_over)
    except BugquarryError:
        raise
    except Exception as error:  # Its HTTP clients and its uploader share no type of error.
        cause = error.server_message if isinstance(error, HfHubHTTPError) else None
        raise not_sent(folders[-1], url, cause or error, _REMEDY) from None


def _upload(
    api: HfApi, dataset: str, folders: Sequence[Path], url: str, take_over: bool
) -> list[str]:
    head, newest = _newest(api, dataset, url)
    if newest and not take_over:
        check_same_line(newest, folders, url)
    if newest:
        _check_not_newer(newest, folders, url)
        _tag(api, dataset, newest.version, head)  # A kill may have come before it.
    sent = []
    for folder in folders:
        manifest = read_manifest(folder)
        if not manifest or (newest and not _is_after(manifest, newest)):
            continue
        head = api.create_commit(
            dataset,
            [CommitOperationAdd(file.name, file) for file in files_of(folder)],
            commit_message=f"Release {manifest.name}",
            repo_type="dataset",
            parent_commit=head,
        ).oid
        _tag(api, dataset, manifest.version, head)
        sent.append(manifest.version)
    return sent


def _newest(api: HfApi, dataset: str, url: str) -> tuple[str | None, Manifest | None]:
    """Return the dataset's newest commit, and the manifest of the release in it, if any."""
    try:
        info = api.dataset_info(dataset)
    except RepositoryNotFoundError:
        api.create_repo(dataset, repo_type="dataset", private=True)
        info = api.dataset_info(dataset)
    files = {file.rfilename for file in info.siblings or []}
    if files <= _OF_AN_EMPTY_DATASET:
        return info.sha, None
    with TemporaryDirectory() as folder:
        if MANIFEST_FILE in files:
            api.hf_hub_download(
                dataset, MANIFEST_FILE, repo_type="dataset", revision=info.sha, local_dir=folder
            )
        manifest = read_manifest(Path(folder))
    if not manifest:
        raise BugquarryError(f"{url} holds other data than a release. Name a new dataset.")
    return info.sha, manifest


def _check_not_newer(newest: Manifest, folders: Sequence[Path], url: str) -> None:
    """Raise if the dataset has a release that a copy of this home made, or a later one."""
    ours = list(filter(None, map(read_manifest, folders)))
    if any(each.version == newest.version and each != newest for each in ours):
        raise different_release(url, newest.version)
    if _is_after(newest, ours[-1]):
        raise BugquarryError(
            f"{url} has {newest.version}, which is later than {ours[-1].version}. "
            "Nothing is sent, as the newest release stays its default."
        )


def _is_after(one: Manifest, other: Manifest) -> bool:
    return version_order(one.version) > version_order(other.version)


def _tag(api: HfApi, dataset: str, version: str, commit: str | None) -> None:
    api.create_tag(dataset, tag=version, revision=commit, repo_type="dataset", exist_ok=True)


def _api(settings: Settings) -> HfApi:
    endpoint = settings.hub_endpoint.get_secret_value() if settings.hub_endpoint else None
    token = settings.hub_token.get_secret_value() if settings.hub_token else None
    return HfApi(endpoint, token, library_name="bugquarry")


def _headers(api: HfApi) -> dict[str, str]:
    """Return the Hub's headers. Their token may be one that `hf auth login` has saved."""
    headers = build_hf_headers(token=api.token)
    keep_secret(headers.get("authorization", "").removeprefix("Bearer "))
    return headers
