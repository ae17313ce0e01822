"""A workspace's packages as Cargo sees them after a patch, and the command that tests a target."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

_NOT_LIBRARIES = ("bin", "test", "bench", "example", "custom-build")


class PackageMetadata(NamedTuple):
    """What `cargo metadata` says of a package."""

    features: list[str]
    roots: dict[str, Path]
    """Each target's root file, under `lib`, `bin/NAME` or `test/NAME`."""


def packages_in(folder: Path) -> dict[str, PackageMetadata]:
    """Return the packages of a folder's workspace, or none if Cargo cannot read its manifests."""
    command = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
    try:
        metadata = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    except (OSError, ValueError):
        return {}
    return {package["name"]: _read_package(package, folder) for package in metadata["packages"]}


def _read_package(package: dict[str, Any], folder: Path) -> PackageMetadata:
    features = list(package["features"])
    for dependency in package["dependencies"]:
        if dependency["optional"]:
            features.append(dependency.get("rename") or dependency["name"])
    roots = {}
    for target in package["targets"]:
        kind = target["kind"][0]
        name = f"{kind}/{target['name']}" if kind in _NOT_LIBRARIES else "lib"
        roots[name] = Path(os.path.normpath(folder / target["src_path"]))
    return PackageMetadata(features, roots)


def cargo_test_command(label: str, package: PackageMetadata | None) -> list[str]:
    """Return Cargo's command for a target, with those of the image's features that exist now."""
    package_name, kind, *target_name = label.split("/")
    image_features = json.loads(os.environ.get("BUGQUARRY_FEATURES", "{}"))
    wanted = image_features.get(package_name, ["default"])
    command = ["cargo", "test", "--color", "never", f"--{kind}", *target_name]
    if "default" not in wanted:
        command.append("--no-default-features")
    features = [feature for feature in wanted if package and feature in package.features]
    if features:
        command += ["--features", " ".join(features)]
    return command
