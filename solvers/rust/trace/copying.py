"""The copy of a project that is instrumented, so that the project itself is only ever read."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from bugquarry.errors import UsageError

MAX_MEGABYTES = 2000
MAX_FILES = 200_000


def root_of(folder: Path) -> Path:
    """The root of the workspace that holds a folder, or else of its package."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is no folder. Name one that holds a Cargo.toml.")
    packages = [each for each in (folder, *folder.parents) if (each / "Cargo.toml").is_file()]
    if not packages:
        raise UsageError(f"{folder} has no Cargo.toml. Name a package's or a workspace's folder.")
    texts = {each: (each / "Cargo.toml").read_bytes() for each in packages}
    roots = (each for each in packages if re.search(rb"(?m)^\W*\[\s*workspace\b", texts[each]))
    return next(roots, packages[0])


def files_under(root: Path, *, but: Path | None = None) -> list[Path]:
    """Files and links, but for git's and those of build folders."""
    found: list[Path] = []
    size = 0
    for place, folders, names in os.walk(root):
        here = Path(place)
        links = [name for name in folders if (here / name).is_symlink()]
        folders[:] = sorted(n for n in folders if here / n != but and not _is_made(here / n))
        for file in (here / name for name in sorted(names + links) if name != ".git"):
            if file.is_symlink() or file.is_file():
                found.append(file)
                size += file.lstat().st_size
        if size > MAX_MEGABYTES * 1e6 or len(found) > MAX_FILES:
            limit = f"{MAX_MEGABYTES:,} MB or {MAX_FILES:,} files"
            raise UsageError(f"{root} holds over {limit}, too much to copy. Move its data out.")
    return found


def _is_made(folder: Path) -> bool:
    is_target = folder.name == "target" and folder.with_name("Cargo.toml").exists()
    return folder.name == ".git" or is_target or os.path.lexists(folder / "CACHEDIR.TAG")


def update_copy(root: Path, files: list[Path], texts: Mapping[Path, bytes], place: Path) -> Path:
    """`texts` replace their files. One that is already right keeps its time, and so its build."""
    copy = place / root.relative_to(root.anchor)
    copy.mkdir(parents=True, exist_ok=True)
    _link_surroundings(root, copy, place)
    wanted = {copy / file.relative_to(root): file for file in files}
    for stale in files_under(copy):
        if stale not in wanted or stale.is_symlink() or wanted[stale].is_symlink():
            stale.unlink()
    for twin, file in wanted.items():
        twin.parent.mkdir(parents=True, exist_ok=True)
        if twin.is_dir():
            shutil.rmtree(twin)
        if file.is_symlink():
            twin.symlink_to(file.readlink())
            continue
        data = texts.get(file) or file.read_bytes()
        if not twin.exists() or twin.read_bytes() != data:
            twin.write_bytes(data)
        twin.chmod(file.stat().st_mode & 0o777 | 0o600)
    return copy


def _link_surroundings(root: Path, copy: Path, place: Path) -> None:
    """So that `../sibling`, and the settings of Cargo and rustup above the project, are found."""
    for above, twin in zip(root.parents, copy.parents, strict=False):
        unwanted = {".git", *([".cargo"] if place.is_relative_to(above) else [])}
        for entry in above.glob("*"):
            if entry.name not in unwanted and not os.path.lexists(twin / entry.name):
                (twin / entry.name).symlink_to(entry)
