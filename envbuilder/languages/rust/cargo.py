"""Cargo's packages, targets and workspaces, as the manifests of one commit give them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from bugquarry.config_files import Table, read_toml, strings, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join

DEPENDENCY_TABLES = (
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
)
MAX_PACKAGES = 1000


class Target(NamedTuple):
    package: str
    kind: str
    """`lib`, `bin` or `test`."""
    name: str
    root: str
    required_features: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """What the ids of its tests start with."""
        name = "" if self.kind == "lib" else f"/{self.name}"
        return f"{self.package}/{self.kind}{name}"


class Package(NamedTuple):
    folder: str
    name: str
    manifest: Table

    @property
    def features(self) -> list[str]:
        """Those declared, and those that optional dependencies imply."""
        declared = table(self.manifest, "features")
        hidden = set(re.findall(r"dep:([\w-]+)", str(declared)))
        optional = (name for name, spec in dependencies(self.manifest) if spec.get("optional"))
        return sorted({*declared, *optional} - (hidden - declared.keys()) - {"default"})


def manifest_in(tree: Tree, folder: str) -> Table:
    return read_toml(tree, join(folder, "Cargo.toml"))


def package_in(tree: Tree, folder: str) -> Package | None:
    manifest = manifest_in(tree, folder)
    name = (table(manifest, "package") or table(manifest, "project")).get("name")
    valid = isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name)
    return Package(folder, str(name), manifest) if valid else None


def package_of(tree: Tree, path: str) -> Package | None:
    return next(filter(None, (package_in(tree, folder) for folder in folders_above(path))), None)


def workspace_of(tree: Tree, package: Package) -> str:
    """The folder of the workspace's root, which is the package's own if it is in none."""
    named = table(package.manifest, "package").get("workspace")
    if isinstance(named, str) and (root := inside(package.folder, named)) is not None:
        return root
    for folder in folders_above(join(package.folder, "Cargo.toml")):
        manifest = manifest_in(tree, folder)
        if "workspace" in manifest and package.folder in members(tree, folder):
            return folder
    return package.folder


def members(tree: Tree, root: str, *, patches: bool = False) -> list[str]:
    """The folders of a workspace's packages, and of those that they depend on by path.

    With `patches`, also those that only replace a dependency, or that the workspace excludes.
    """
    workspace = table(manifest_in(tree, root), "workspace")
    patterns = [inside(root, pattern) or "" for pattern in strings(workspace.get("members"))]
    excluded = tuple(f"{inside(root, path)}/" for path in strings(workspace.get("exclude")))
    folders = (posixpath.dirname(path) for path in tree.paths if path.endswith("/Cargo.toml"))
    found = [root] + [
        folder
        for folder in folders
        if folder in patterns
        or (any(_matches(folder, p) for p in patterns) and not f"{folder}/".startswith(excluded))
    ]
    for folder in found:  # It grows as we go.
        manifest = manifest_in(tree, folder)
        specs = [spec for _, spec in dependencies(manifest)]
        specs += table(manifest, "workspace", "dependencies").values()
        for source in [*table(manifest, "patch").values(), table(manifest, "replace")]:
            specs += table(source).values() if patches else []
        for path in (table(spec).get("path") for spec in specs):
            other = inside(folder, path) if isinstance(path, str) else None
            wanted = other is not None and (patches or not f"{other}/".startswith(excluded))
            if wanted and other not in found and len(found) < MAX_PACKAGES:
                found.append(str(other))
    return [folder for folder in found if join(folder, "Cargo.toml") in tree]


def dependencies(
    manifest: Table, tables: Sequence[str] = DEPENDENCY_TABLES
) -> Iterator[tuple[str, Table]]:
    for scope in [manifest, *table(manifest, "target").values()]:
        for key in tables:
            yield from ((name, table(spec)) for name, spec in table(scope, key).items())


def targets(tree: Tree, package: Package) -> list[Target]:
    """Those that can hold tests: declared ones first, then those that Cargo finds by itself."""
    about = table(package.manifest, "package")
    found: list[Target] = []
    for kind, folder in (("lib", ""), ("bin", "src/bin"), ("test", "tests")):
        usual = _usual_roots(tree, package, kind, folder)
        declared = package.manifest.get(kind, [])
        specs = list(map(table, declared if isinstance(declared, list) else [declared]))
        if about.get(f"auto{kind}s") is not False:
            specs += [{"name": name} for name in usual]
        for spec in specs:
            name = package.name if kind == "lib" else str(spec.get("name"))
            path = spec.get("path")
            root = inside(package.folder, path) if isinstance(path, str) else usual.get(name)
            taken = any(t.kind == kind and (t.name == name or t.root == root) for t in found)
            if root and root in tree and not taken and re.fullmatch(r"\w[\w.-]*", name):
                features = tuple(strings(spec.get("required-features")))
                found.append(Target(package.name, kind, name, root, features))
    return found


def inside(folder: str, relative: str) -> str | None:
    """A path from the top of the repository; `None` if it leads out of it."""
    path = posixpath.normpath(posixpath.join(folder, relative))
    return None if path.split("/")[0] in ("..", "") else "" if path == "." else path


def _usual_roots(tree: Tree, package: Package, kind: str, folder: str) -> dict[str, str]:
    main = join(package.folder, {"lib": "src/lib.rs", "bin": "src/main.rs"}.get(kind, ""))
    roots = {package.name: main} if main in tree else {}
    if folder:
        pattern = re.compile(rf"{re.escape(join(package.folder, folder))}/([^/]+?)(/main)?\.rs")
        roots |= {found[1]: found[0] for found in map(pattern.fullmatch, tree.paths) if found}
    return roots


def _matches(folder: str, pattern: str) -> bool:
    same_depth = "**" in pattern or folder.count("/") == pattern.count("/")
    return same_depth and fnmatchcase(folder, pattern)
