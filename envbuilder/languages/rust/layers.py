"""A plan's layers. All but the last hold third-party code alone, and are shared."""

import json
from importlib.metadata import version

from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.templates import render
from envbuilder.docker.checkout import KEEP_WHAT_WAS_MADE, checkout_script
from envbuilder.docker.recipe import TESTBED, Layer
from envbuilder.docker.system_packages import system_layer
from envbuilder.languages.rust.skeleton import built_on, files_of
from envbuilder.languages.rust.spec import RustSpec

FETCHING_CARGO = "1.95.0"
"""Old Cargos cannot read today's index, so this one resolves and vendors for all of them."""

_PATH = "/opt/rust/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_BUILD_FOLDERS = ("/opt/cargo", "/opt/vendor", "/opt/target")


def shared(spec: RustSpec) -> list[Layer]:
    system = [system_layer(tuple(spec.system_packages))] if spec.system_packages else []
    return [tools(), toolchain(spec.toolchain), *system, *spec.beneath, dependencies(spec)]


def tools() -> Layer:
    script = _script("tools.sh.j2", version=FETCHING_CARGO, grammar=version("tree-sitter-rust"))
    return Layer(name="cargo", script=script, folders=("/opt/tools", "/usr/local/lib"))


def toolchain(number: str) -> Layer:
    return Layer(
        name="rust",
        script=_script("toolchain.sh.j2", version=number),
        folders=("/opt/rust",),
        variables={"PATH": _PATH, "LANG": "C.UTF-8"},
    )


def dependencies(spec: RustSpec) -> Layer:
    flags = " ".join(f"--cfg {cfg}" for cfg in spec.cfgs)
    variables = {
        "CARGO_HOME": "/opt/cargo",
        "CARGO_TARGET_DIR": "/opt/target",
        "CARGO_INCREMENTAL": "0",
        "CARGO_BUILD_JOBS": "4",
        "RUSTC_WRAPPER": "/opt/cargo/rustc-wrapper",
        "RUSTFLAGS": flags,
        "RUSTDOCFLAGS": flags,
        "BUGQUARRY_FEATURES": json.dumps(spec.features),
        "USER": "root",
    }
    withheld = {name for side in spec.sides for name in built_on(side.lock, spec.own)}
    return Layer(
        name="dependencies",
        script=_crates(spec, withheld=sorted(withheld)),
        folders=_BUILD_FOLDERS,
        variables=variables
        | ({"RUSTC_BOOTSTRAP": "1"} if spec.wish.nightly else {})
        | spec.variables,
    )


def task(spec: RustSpec, base: Tree, fix: Tree, environment_patches: str) -> Layer:
    lock = join(spec.workspace, "Cargo.lock")
    script = _script("task.sh.j2", lock=None if lock in base or lock in fix else lock)
    return Layer(
        name="task",
        script=(_crates(spec, withheld=[]) if spec.has_copies else "")
        + checkout_script(base.commit)
        + script
        + environment_patches
        + KEEP_WHAT_WAS_MADE,
        folders=()
        if environment_patches
        else (TESTBED, *(_BUILD_FOLDERS if spec.has_copies else ())),
        needs_checkout=True,
    )


def _crates(spec: RustSpec, withheld: list[str]) -> str:
    def flags(features: list[str]) -> list[str]:
        named = " ".join(feature for feature in features if feature != "default")
        return ["--features", named] + ([] if "default" in features else ["--no-default-features"])

    return _script(
        "crates.sh.j2",
        sides=list(map(files_of, spec.sides)),
        workspace=spec.workspace,
        builds=[(spec.folders[name], flags(features)) for name, features in spec.features.items()],
        own=spec.own,
        stacked=bool(spec.beneath),
        withheld=withheld,
        # Where `[patch]` points a dependency at the project, it cannot compile against a skeleton.
        patched=any("[patch" in m or "[replace" in m for m in spec.sides[0].manifests.values())
        and any(built_on(side.lock, spec.own) for side in spec.sides),
    )


def _script(name: str, **values: object) -> str:
    return render("envbuilder.languages.rust", name, **values)
