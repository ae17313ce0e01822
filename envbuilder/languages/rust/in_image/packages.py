"""A workspace's packages as Cargo sees them now, and the command that tests a target."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

_NOT_LIBRARIES = ("bin", "test", "bench", "example", "custom-build")


class Package(NamedTuple):
    features: list[str]
    roots: dict[str, Path]
    """Each target's root file, under `lib`, `bin/NAME` or `test/NAME`."""


def packages_in(folder: Path) -> dict[str, Package]:
    """Return the packages of a folder's workspace; none if Cargo cannot read its manifests."""
    command = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
    try:
        described = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    except (OSError, ValueError):
        return {}
    packages = {}
    for package in described["packages"]:
        optional = [d.get("rename") or d["name"] for d in package["dependencies"] if d["optional"]]
        roots = {}
        for target in package["targets"]:
            kind = target["kind"][0]
            name = f"{kind}/{target['name']}" if kind in _NOT_LIBRARIES else "lib"
            roots[name] = Path(os.path.normpath(folder / target["src_path"]))
        packages[package["name"]] = Package([*package["features"], *optional], roots)
    return packages


def cargo_test(label: str, package: Package | None) -> list[str]:
    """Return Cargo's command for a target, with those of the task's features that exist now."""
    package_name, kind, *target_name = label.split("/")
    wanted = json.loads(os.environ.get("BUGQUARRY_FEATURES", "{}")).get(package_name, ["default"])
    command = ["cargo", "test", "--color", "never", f"--{kind}", *target_name]
    if "default" not in wanted:
        command.append("--no-default-features")
    features = [feature for feature in wanted if package and feature in package.features]
    if features:
        command += ["--features", " ".join(features)]
    return command
