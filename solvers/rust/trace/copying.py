"""The copy of a project that is instrumented, so that the project itself is only ever read."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from bugquarry.errors import UsageError

MAX_MEGABYTES = 2000
MAX_FILES = 200_000
_WORKSPACE_TABLE = re.compile(rb"(?m)^\W*\[\s*workspace\b")


def workspace_root(folder: Path) -> Path:
    """Return the root of the workspace that holds a folder, or else of its package."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is no folder. Name one that holds a Cargo.toml.")
    packages = [path for path in (folder, *folder.parents) if (path / "Cargo.toml").is_file()]
    if not packages:
        raise UsageError(f"{folder} has no Cargo.toml. Name a package's or a workspace's folder.")
    for package in packages:
        if _WORKSPACE_TABLE.search((package / "Cargo.toml").read_bytes()):
            return package
    return packages[0]


def files_under(root: Path, *, skip: Path | None = None) -> list[Path]:
    """Return the files and links below a folder, except those of git, of builds and of `skip`."""
    found: list[Path] = []
    size = 0
    for folder_name, subfolders, names in os.walk(root):
        folder = Path(folder_name)
        folder_links = [name for name in subfolders if (folder / name).is_symlink()]
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if folder / name != skip and not _is_generated(folder / name)
        ]
        for name in sorted(names + folder_links):
            file = folder / name
            if name != ".git" and (file.is_symlink() or file.is_file()):
                found.append(file)
                size += file.lstat().st_size
        if size > MAX_MEGABYTES * 1e6 or len(found) > MAX_FILES:
            limit = f"{MAX_MEGABYTES:,} MB or {MAX_FILES:,} files"
            raise UsageError(f"{root} holds over {limit}, too much to copy. Move its data out.")
    return found


def update_copy(
    root: Path, files: list[Path], replacements: Mapping[Path, bytes], copies: Path
) -> Path:
    """Make the copy of `root` hold just these files, some of them replaced, and return its path.

    The copy lies below `copies`, under the project's whole path. A file that is already right
    keeps its modification time, so that Cargo does not build it again.
    """
    copy = copies / root.relative_to(root.anchor)
    copy.mkdir(parents=True, exist_ok=True)
    _link_surroundings(root, copy, copies)
    originals = {copy / file.relative_to(root): file for file in files}
    for existing in files_under(copy):
        if existing not in originals or existing.is_symlink() or originals[existing].is_symlink():
            existing.unlink()
    for destination, original in originals.items():
        _copy_file(original, destination, replacements.get(original))
    return copy


def _copy_file(original: Path, destination: Path, replacement: bytes | None) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.is_dir():
        shutil.rmtree(destination)
    if original.is_symlink():
        destination.symlink_to(original.readlink())
        return
    data = replacement or original.read_bytes()
    if not destination.exists() or destination.read_bytes() != data:
        destination.write_bytes(data)
    permissions = original.stat().st_mode & 0o777
    destination.chmod(permissions | 0o600)  # The next update must be able to write it.


def _is_generated(folder: Path) -> bool:
    is_cargo_target = folder.name == "target" and folder.with_name("Cargo.toml").exists()
    return folder.name == ".git" or is_cargo_target or os.path.lexists(folder / "CACHEDIR.TAG")


def _link_surroundings(root: Path, copy: Path, copies: Path) -> None:
    """Link to all that lies above the project, such as `../sibling` and Cargo's settings."""
    for parent, copied_parent in zip(root.parents, copy.parents, strict=False):
        unwanted = {".git"}
        if copies.is_relative_to(parent):
            unwanted.add(".cargo")  # Cargo finds this one anyway, and must not read it twice.
        for entry in parent.glob("*"):
            link = copied_parent / entry.name
            if entry.name not in unwanted and not os.path.lexists(link):
                link.symlink_to(entry)
