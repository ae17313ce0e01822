"""Packing what a script has changed in some folders, as an image's layer.

`note SCRATCH FOLDER...` comes before the script. `pack SCRATCH FOLDER...` comes after it, writes
`layer.tar` into SCRATCH, and prints that file's SHA-256.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
import subprocess
import sys
from pathlib import Path, PurePath


def change_times(folders: list[str]) -> dict[str, int]:
    """Return when each path in these folders last changed. A folder's path ends in a slash.

    What is mounted inside them is no part of the image.
    """
    times = {}
    mounts = {line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()}
    pending = list(filter(os.path.isdir, folders))
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.path in mounts:
                continue
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                pending.append(entry.path)
                times[entry.path + "/"] = status.st_ctime_ns
            else:
                times[entry.path] = status.st_ctime_ns
    return times


def pack(before: dict[str, int], folders: list[str], scratch: Path) -> str:
    """Write the layer, and return its hash. An empty file `.wh.NAME` in it deletes NAME."""
    after = change_times(folders)
    changed = {PurePath(path) for path, time in after.items() if before.get(path) != time}
    changed.update(map(PurePath, filter(os.path.isdir, folders)))
    whiteouts = []
    for path in map(PurePath, before.keys() - after.keys()):
        is_in_a_folder = f"{path.parent}/" in after or str(path.parent) in folders
        if is_in_a_folder and path not in changed:
            whiteouts.append(path.with_name(f".wh.{path.name}"))
    for path in [*changed, *whiteouts]:
        changed.update(path.parents)
    changed.discard(PurePath("/"))

    layer = scratch / "layer.tar"
    _tar("--create", layer, Path("/"), sorted(changed))
    for path in whiteouts:
        marker = scratch / "whiteouts" / path.relative_to("/")
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    if whiteouts:
        _tar("--append", layer, scratch / "whiteouts", whiteouts)
    digest = hashlib.sha256()
    with layer.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def _tar(action: str, archive: Path, root: Path, paths: list[PurePath]) -> None:
    names = b"".join(os.fsencode(path)[1:] + b"\0" for path in paths)
    command = ["/bin/tar", action, "--file", str(archive), "--no-recursion", "--null", "-T", "-"]
    done = subprocess.run(command, cwd=root, input=names)
    # 1 says that a time changed during the read, as a folder's does on fuse-overlayfs.
    if done.returncode != 1:
        done.check_returncode()


def main(action: str, scratch: str, *folders: str) -> None:
    noted = Path(scratch, "before.json")
    if action == "note":
        noted.write_text(json.dumps(change_times(list(folders))))
    else:
        before = json.loads(noted.read_text()) if noted.exists() else {}
        print(pack(before, list(folders), Path(scratch)))


if __name__ == "__main__":
    main(*sys.argv[1:])
