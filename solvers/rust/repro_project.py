"""RustForger's separate project, which depends on the task's crates as their users would."""

import posixpath
from typing import NamedTuple

import tomli_w

from bugquarry.config_files import Table, table
from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.templates import render
from envbuilder.docker.recipe import TESTBED
from envbuilder.languages.rust import cargo
from envbuilder.languages.rust.cargo import Package

NAME = "bugquarry-repro"


class Targets(NamedTuple):
    """The packages whose dependencies an image has compiled."""

    root: str
    packages: list[Package]
    features: dict[str, list[str]]


def targets_in(tree: Tree, features: dict[str, list[str]]) -> Targets:
    manifests = (path for path in tree.paths if posixpath.basename(path) == "Cargo.toml")
    found: dict[str, Package] = {}
    for path in sorted(manifests, key=lambda path: path.count("/")):
        package = cargo.package_of(tree, path)
        if package and package.name in features:
            found.setdefault(package.name, package)
        if len(found) == len(features):
            break
    packages = list(found.values())
    return Targets(cargo.workspace_of(tree, packages[0]) if packages else "", packages, features)


def project_files(tree: Tree, targets: Targets) -> dict[str, str]:
    """All but the lock file, which is the workspace's."""
    top = cargo.manifest_in(tree, targets.root)
    needs: Table = {}
    programs = {}
    for package in targets.packages:
        needs = _needs_of(package, top, targets.root) | needs
        features = targets.features[package.name]
        chosen = [name for name in features if name in package.features]
        for target in cargo.targets(tree, package):
            if target.kind == "lib":
                needs[package.name] = _placed({"path": "."}, package.folder) | {
                    "features": chosen,
                    "default-features": "default" in features,
                }
            elif target.kind == "bin":
                programs[target.name] = join(TESTBED, join(package.folder, "Cargo.toml")), chosen
    patches = {
        source: {name: _placed(table(spec), targets.root) for name, spec in table(specs).items()}
        for source, specs in table(top, "patch").items()
    }
    manifest = {
        "package": {"name": NAME, "version": "0.0.0", "edition": _edition(targets, top)},
        "workspace": {k: v for k, v in table(top, "workspace").items() if k == "resolver"},
        "dependencies": needs,
        **{key: it for key, it in (("patch", patches), ("profile", table(top, "profile"))) if it},
    }
    library = render("solvers.rust", "repro_lib.rs.j2", programs=programs)
    return {"Cargo.toml": tomli_w.dumps(manifest), "src/lib.rs": library}


def _needs_of(package: Package, top: Table, root: str) -> Table:
    """What its own tests can use, so that an issue's example finds its crates."""
    needs: Table = {}
    for key in ("dependencies", "dev-dependencies"):
        for name, given in table(package.manifest, key).items():
            spec = _placed(given, package.folder)
            if spec.pop("workspace", None):
                shared = _placed(table(top, "workspace", "dependencies").get(name), root)
                features = shared.get("features", []) + spec.get("features", [])
                spec = spec | shared | {"features": features}
            if not spec.pop("optional", None):
                needs[name] = spec
    return needs


def _placed(spec: object, folder: str) -> Table:
    if isinstance(spec, str):
        return {"version": spec}
    if isinstance(path := table(spec).get("path"), str):
        return table(spec) | {"path": posixpath.normpath(posixpath.join(TESTBED, folder, path))}
    return dict(table(spec))


def _edition(targets: Targets, top: Table) -> str:
    given = [table(package.manifest, "package").get("edition") for package in targets.packages]
    given.append(table(top, "workspace", "package").get("edition"))
    return next((edition for edition in given if isinstance(edition, str)), "2015")
