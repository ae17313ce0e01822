"""Telling one local model or adapter from another by its content, never by its name alone."""

import hashlib
import json
from pathlib import Path

from bugquarry.errors import UsageError

_ADAPTER_CONFIG = "adapter_config.json"


def model_identity(name: str) -> list[object]:
    """Return what changes whenever the weights of this folder or Hugging Face model do."""
    folder = Path(name)
    if folder.is_dir():
        identity: list[object] = [name, folder_identity(folder)]
    else:
        folder = _hub_snapshot(name)
        identity = [name, folder.name]
    base = _base_model(folder)
    if base and base != name:
        identity.append(model_identity(base))
    return identity


def folder_identity(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each file at the top of the folder, which is where loaders read."""
    digests = {}
    for file in sorted(filter(Path.is_file, folder.iterdir())):
        with file.open("rb") as stream:
            digests[file.name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return digests


def _hub_snapshot(name: str) -> Path:
    """Return the folder, named after its commit, from which the hub's model would load now."""
    from huggingface_hub import snapshot_download, utils

    utils.disable_progress_bars()
    try:
        return Path(snapshot_download(name, allow_patterns=["config.json", _ADAPTER_CONFIG]))
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(
            f"{name} cannot be loaded ({cause}). Check its name, or its folder."
        ) from None


def _base_model(folder: Path) -> str | None:
    """Return the model on top of which this folder is loaded, if the folder is an adapter."""
    try:
        return str(json.loads((folder / _ADAPTER_CONFIG).read_bytes())["base_model_name_or_path"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None
