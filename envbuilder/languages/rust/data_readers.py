"""Finding the targets and tests that read a data file, such as a snapshot or a UI test."""

import re

from bugquarry.config_files import string
from bugquarry.git import Tree
from bugquarry.paths import join
from envbuilder.languages.rust import cargo, layout
from envbuilder.languages.rust.cargo import Package, Target
from envbuilder.languages.rust.file_tests import RustTest, tests_in

MAX_READERS = 3


def targets_reading(tree: Tree, package: Package, path: str, *, guess: bool) -> list[Target]:
    """Return the targets that read a data file. With `guess`, return some even if none names it."""
    targets = cargo.targets(tree, package)
    snapshot_owners = _snapshot_owners(targets, path)
    if snapshot_owners:
        return snapshot_owners[:MAX_READERS]
    if generates_tests_from(tree, package, path):
        including = _targets_with_generated_code(tree, package)
        if including:
            return including[:MAX_READERS]
    integration_tests = [target for target in targets if target.kind == "test"]
    for mention in _mentions(package, path):
        readers = [test for test in integration_tests if mention.search(tree.read(test.root_file))]
        if readers:
            return readers[:MAX_READERS]
    if guess:
        return (integration_tests or targets)[:MAX_READERS]
    return []


def tests_reading(tree: Tree, package: Package, target: Target, path: str) -> list[RustTest]:
    """Return the tests in a target's root file that name a data file, or else its folder."""
    tests = tests_in(layout.outline(tree.read(target.root_file)))
    for mention in _mentions(package, path):
        readers = [test for test in tests if mention.search(test.code)]
        if readers:
            return readers[:MAX_READERS]
    return []


def generates_tests_from(tree: Tree, package: Package, path: str) -> bool:
    """Return whether a package's build script writes tests, and names a data file's folder."""
    named = string(cargo.package_table(package.manifest), "build") or "build.rs"
    script = tree.read(join(package.folder, named))
    folder, _, name = path.removeprefix(package.folder).strip("/").rpartition("/")
    if "#[test]" not in script or name.endswith(".rs") or folder in ("", "src"):
        return False
    return bool(re.search(rf'["=/]{re.escape(folder.rpartition("/")[2])}["/]', script))


def _targets_with_generated_code(tree: Tree, package: Package) -> list[Target]:
    """Return the targets that include a build script's output, integration tests first."""
    files = sorted({path for path, _ in tree.grep(r"env![(].OUT_DIR", "*.rs")})
    targets = [module.target for file in files for module in layout.modules(tree, package, file)]
    return sorted(dict.fromkeys(targets), key=lambda target: target.kind != "test")


def _snapshot_owners(targets: list[Target], path: str) -> list[Target]:
    """insta keeps a snapshot beside its test, and starts the snapshot's name with the target's."""
    folder, is_snapshot, name = path.partition("/snapshots/")
    if not is_snapshot:
        return []
    nearby = []
    for target in targets:
        target_folder = target.root_file.rpartition("/")[0]
        if f"{folder}/".startswith(f"{target_folder}/"):
            nearby.append(target)
    named = [target for target in nearby if name.startswith(target.name.replace("-", "_") + "__")]
    return named or nearby


def _mentions(package: Package, path: str) -> list[re.Pattern[str]]:
    """Return patterns for how code would name a file, and then each folder above it but the top."""
    parts = path.removeprefix(package.folder).strip("/").split("/")
    return [re.compile(rf'["/]{re.escape(part)}["/]') for part in reversed(parts[1:])]
