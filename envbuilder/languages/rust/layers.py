"""The image layers of a Rust environment. All but the last hold only third-party code."""

import json
from importlib.metadata import version

from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.templates import render
from envbuilder.docker.checkout import IGNORE_INSTALLED_FILES, checkout_script
from envbuilder.docker.recipe import TESTBED, Layer, OtherCommit
from envbuilder.docker.system_packages import system_layer
from envbuilder.languages.rust.git_sources import serving_script
from envbuilder.languages.rust.lock_files import crates_built_on
from envbuilder.languages.rust.spec import RustSpec

FETCHING_CARGO = "1.95.0"
"""Old Cargos cannot read today's index, so this one resolves and vendors for all of them."""

_PATH = "/opt/rust/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_BUILD_FOLDERS = ("/opt/cargo", "/opt/vendor", "/opt/target")


def shared(spec: RustSpec) -> list[Layer]:
    """Return the layers between the base and the task's own, which other tasks can share."""
    layers = [tools(), toolchain(spec.toolchain)]
    if spec.old_openssl:
        layers.append(openssl(spec.old_openssl))
    if spec.system_packages:
        layers.append(system_layer(tuple(spec.system_packages)))
    return [*layers, *spec.reused_layers, dependencies(spec)]


def tools() -> Layer:
    """Return the layer with the recent Cargo, the toolchain installer and tree-sitter."""
    script = _script("tools.sh.j2", version=FETCHING_CARGO, grammar=version("tree-sitter-rust"))
    return Layer(name="cargo", script=script, folders=("/opt/tools", "/usr/local/lib"))


def toolchain(rust_version: str) -> Layer:
    """Return the layer with one version of Rust."""
    return Layer(
        name="rust",
        script=_script("toolchain.sh.j2", version=rust_version),
        folders=("/opt/rust",),
        variables={"PATH": _PATH, "LANG": "C.UTF-8"},
    )


def openssl(openssl_version: str) -> Layer:
    """Return the layer with an old OpenSSL, and the variables by which `openssl-sys` finds it."""
    variables = {
        "OPENSSL_DIR": "/opt/openssl",
        "OPENSSL_INCLUDE_DIR": "/opt/openssl/include",
        "OPENSSL_LIB_DIR": "/opt/openssl/lib",
        "LD_LIBRARY_PATH": "/opt/openssl/lib",
    }
    script = _script("openssl.sh.j2", version=openssl_version)
    return Layer(
        name="openssl_tools", script=script, folders=("/opt/openssl",), variables=variables
    )


def dependencies(spec: RustSpec) -> Layer:
    """Return the layer with the vendored and compiled crates.

    It holds no published release of the project, and nothing that was compiled against one.
    """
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
    if spec.toolchain_request.nightly:
        variables |= {"RUSTC_BOOTSTRAP": "1", "RUSTC": "/opt/cargo/rustc-nightly"}
    return Layer(
        name="dependencies",
        script=_crates_script(spec, withheld=_crates_built_on_project(spec)),
        folders=_BUILD_FOLDERS,
        variables=variables | spec.variables,
        other_commits=_git_commits(spec),
    )


def task(spec: RustSpec, base: Tree, fix: Tree, environment_patches: str) -> Layer:
    """Return the last layer: the base commit, and the crates that the shared layers withheld."""
    script = ""
    folders: tuple[str, ...] = (TESTBED,)
    commits: tuple[OtherCommit, ...] = ()
    if spec.vendors_own_release:
        commits = _git_commits(spec)
        script = _crates_script(spec, withheld=[])
        folders += _BUILD_FOLDERS
    if environment_patches:
        folders = ()  # A model's script may write anywhere.
    lock_path = join(spec.workspace, "Cargo.lock")
    has_lock = lock_path in base or lock_path in fix
    script += checkout_script(base.commit)
    script += _script("task.sh.j2", lock_path=lock_path, has_lock=has_lock)
    script += environment_patches
    script += IGNORE_INSTALLED_FILES
    return Layer(
        name="task", script=script, folders=folders, needs_checkout=True, other_commits=commits
    )


def _git_commits(spec: RustSpec) -> tuple[OtherCommit, ...]:
    return tuple(dict.fromkeys(source.other_commit for source in spec.git_sources))


def _crates_built_on_project(spec: RustSpec) -> list[str]:
    names = set()
    for skeleton in spec.skeletons:
        names |= crates_built_on(skeleton.lock, spec.workspace_crates)
    return sorted(names)


def _crates_script(spec: RustSpec, withheld: list[str]) -> str:
    """Return a script that vendors and compiles the dependencies, and then removes the withheld."""
    builds = [
        (spec.package_folders[package], _feature_flags(features))
        for package, features in spec.features.items()
    ]
    # Where `[patch]` points a dependency at the project, it cannot compile against a skeleton.
    manifests = spec.skeletons[0].manifests.values()
    has_patches = any("[patch" in manifest or "[replace" in manifest for manifest in manifests)
    return _script(
        "crates.sh.j2",
        skeletons=[skeleton.files() for skeleton in spec.skeletons],
        workspace=spec.workspace,
        builds=builds,
        nightly=spec.toolchain_request.nightly,
        serve_git_sources=serving_script(spec.git_sources) if spec.git_sources else "",
        workspace_crates=spec.workspace_crates,
        has_reused_layers=bool(spec.reused_layers),
        withheld=withheld,
        may_fail=has_patches and bool(_crates_built_on_project(spec)),
    )


def _feature_flags(features: list[str]) -> list[str]:
    flags = ["--features", " ".join(feature for feature in features if feature != "default")]
    if "default" not in features:
        flags.append("--no-default-features")
    return flags


def _script(template: str, **values: object) -> str:
    return render("envbuilder.languages.rust", template, **values)
