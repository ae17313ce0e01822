"""A plan's layers. All but the last hold third-party code alone, and are shared."""

import json
from importlib.metadata import version

from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.templates import render
from envbuilder.checkout import KEEP_WHAT_WAS_MADE, checkout_script
from envbuilder.recipe import TESTBED, Layer
from envbuilder.rust.plan import Plan
from envbuilder.rust.skeleton import built_on, files_of
from envbuilder.system import system_layer

FETCHING_CARGO = "1.95.0"
"""Old Cargos cannot read today's index, so this one resolves and vendors for all of them."""

_PATH = "/opt/rust/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_BUILD_FOLDERS = ("/opt/cargo", "/opt/vendor", "/opt/target")


def shared(plan: Plan) -> list[Layer]:
    system = [system_layer(tuple(plan.system_packages))] if plan.system_packages else []
    return [tools(), toolchain(plan.toolchain), *system, *plan.beneath, dependencies(plan)]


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


def dependencies(plan: Plan) -> Layer:
    flags = " ".join(f"--cfg {cfg}" for cfg in plan.cfgs)
    variables = {
        "CARGO_HOME": "/opt/cargo",
        "CARGO_TARGET_DIR": "/opt/target",
        "CARGO_INCREMENTAL": "0",
        "CARGO_BUILD_JOBS": "4",
        "RUSTC_WRAPPER": "/opt/cargo/rustc-wrapper",
        "RUSTFLAGS": flags,
        "RUSTDOCFLAGS": flags,
        "BUGQUARRY_FEATURES": json.dumps(plan.features),
        "USER": "root",
    }
    withheld = {name for side in plan.sides for name in built_on(side.lock, plan.own)}
    return Layer(
        name="dependencies",
        script=_crates(plan, withheld=sorted(withheld)),
        folders=_BUILD_FOLDERS,
        variables=variables
        | ({"RUSTC_BOOTSTRAP": "1"} if plan.wish.nightly else {})
        | plan.variables,
    )


def task(plan: Plan, base: Tree, fix: Tree, amendments: str) -> Layer:
    lock = join(plan.workspace, "Cargo.lock")
    script = _script("task.sh.j2", lock=None if lock in base or lock in fix else lock)
    return Layer(
        name="task",
        script=(_crates(plan, withheld=[]) if plan.has_copies else "")
        + checkout_script(base.commit)
        + script
        + amendments
        + KEEP_WHAT_WAS_MADE,
        folders=() if amendments else (TESTBED, *(_BUILD_FOLDERS if plan.has_copies else ())),
        needs_checkout=True,
    )


def _crates(plan: Plan, withheld: list[str]) -> str:
    def flags(features: list[str]) -> list[str]:
        named = " ".join(feature for feature in features if feature != "default")
        return ["--features", named] + ([] if "default" in features else ["--no-default-features"])

    return _script(
        "crates.sh.j2",
        sides=list(map(files_of, plan.sides)),
        workspace=plan.workspace,
        builds=[(plan.folders[name], flags(features)) for name, features in plan.features.items()],
        own=plan.own,
        stacked=bool(plan.beneath),
        withheld=withheld,
        # Where `[patch]` points a dependency at the project, it cannot compile against a skeleton.
        patched=any("[patch" in m or "[replace" in m for m in plan.sides[0].manifests.values())
        and any(built_on(side.lock, plan.own) for side in plan.sides),
    )


def _script(name: str, **values: object) -> str:
    return render("envbuilder.rust", name, **values)
