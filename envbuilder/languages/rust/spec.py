"""The spec of a Rust environment: making one for a fix, and reusing a cached one."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime

from pydantic import ConfigDict, Field

from bugquarry.paths import join
from envbuilder.ci.configs import read_ci
from envbuilder.docker.recipe import Layer
from envbuilder.languages import services
from envbuilder.languages.protocols import EnvironmentSpec, Split
from envbuilder.languages.rust import cargo
from envbuilder.languages.rust.features import (
    CI_TEST_COMMAND,
    FeaturesByPackage,
    cfg_flags,
    feature_choices,
    implied_features,
    unknown_to_the_project,
)
from envbuilder.languages.rust.git_sources import GitSource
from envbuilder.languages.rust.lock_files import locked_versions
from envbuilder.languages.rust.selection import select_targets
from envbuilder.languages.rust.skeleton import Skeleton, requirements_of
from envbuilder.languages.rust.toolchains import ToolchainRequest, minor_of, requested_toolchain

MAX_RELEASES_BEHIND = 4
MAX_RELEASES_AHEAD = 17
"""How far a cached toolchain may be from the one of the fix's day. A later one builds old code."""

_BUILD_PACKAGE = re.compile(r"lib[\w.+-]+-dev|protobuf-compiler|cmake|clang|nasm")
"""Those of the Debian packages in CI that a build may need."""
_OLD_OPENSSLS = {(0, 9, 36): "1.0.2u", (0, 9, 69): "1.1.1w"}
"""The OpenSSL for each version of `openssl-sys` below these."""


class RustSpec(EnvironmentSpec):
    """What a Rust environment holds. An alias is a field's name in users' cached environments."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    day: date
    """The day of the fix. Crates are taken as they were then."""
    base_time: datetime
    """A release of the project itself may be used only if it was published before this."""
    toolchain_request: ToolchainRequest = Field(alias="wish")
    workspace: str
    """The workspace's root folder."""
    workspace_crates: list[str] = Field(alias="own")
    package_folders: dict[str, str] = Field(alias="folders")
    """The folder of each package whose tests run."""
    features: FeaturesByPackage
    implied_features: dict[str, dict[str, list[str]]] = Field(default={}, alias="implied")
    """By package, all that each feature switches on."""
    fallback_features: list[FeaturesByPackage] = Field(default=[], alias="other_features")
    """What to try next, if the tests do not compile or do not exist."""
    cfgs: list[str] = []
    """The options to pass with `--cfg`."""
    doubtful_cfgs: list[str] = []
    """Those of them that the project never sets. They may be misspelt, or switch dead code on."""
    system_packages: list[str] = []
    locked: list[tuple[str, str]] = []
    """The name and version of each crate in the committed lock files."""
    requirements: list[tuple[str, str]] = []
    """The name and the allowed versions of each crate that the manifests ask for."""
    preferred_lock: str = ""
    """Another fix's lock file, whose versions are kept where the manifests allow them."""
    upgrades: int = 0
    """How often an autofix has moved to a later toolchain."""

    # `resolve` fills in the rest.
    toolchain: str = ""
    skeletons: list[Skeleton] = Field(default=[], alias="sides")
    """The fix's skeleton, and then the base's if it differs."""
    git_sources: list[GitSource] = []
    reused_layers: list[Layer] = Field(default=[], alias="beneath")
    """Other fixes' dependency layers, to which this one adds only what is missing."""

    @property
    def vendored(self) -> set[tuple[str, str]]:
        """The name and version of each vendored crate."""
        return {crate for skeleton in self.skeletons for crate in locked_versions(skeleton.lock)}

    @property
    def old_openssl(self) -> str | None:
        """The OpenSSL to build against, if a vendored `openssl-sys` is too old for Debian's."""
        vendored = [version for name, version in self.vendored if name == "openssl-sys"]
        releases = [tuple(map(int, re.findall(r"\d+", version)[:3])) for version in vendored]
        for first_too_new, openssl in _OLD_OPENSSLS.items():
            if any(release < first_too_new for release in releases):
                return openssl
        return None

    @property
    def vendors_own_release(self) -> bool:
        """Whether a dependency pulls in a published release of the project."""
        return any(name in self.workspace_crates for name, _ in self.vendored)


def make_spec(split: Split) -> RustSpec:
    """Return the spec that a fix's manifests, CI and changed tests call for. This runs nothing."""
    base = split.change.base
    fix = split.change.fix
    selection = select_targets(split)
    workspace = selection.workspace or ""
    packages = selection.tested_packages()
    folder = packages[0].folder if packages else ""
    ci_job = read_ci(fix, CI_TEST_COMMAND, folder, command_actions=("cargo",))
    day = min(fix.date, datetime.now(UTC)).date()
    features, *fallback_features = feature_choices(selection, ci_job)

    workspace_crates = set()
    locked = set()
    for tree in (base, fix):
        locked |= locked_versions(tree.read(join(workspace, "Cargo.lock")))
        for member_folder in cargo.members(tree, workspace):
            member = cargo.package_in(tree, member_folder)
            if member:
                workspace_crates.add(member.name)

    cfgs = cfg_flags(selection, split.change, ci_job)
    build_packages = filter(_BUILD_PACKAGE.fullmatch, ci_job.system_packages())
    with_services = services.patch_for(ci_job.services, ci_job.variables)
    return RustSpec(
        day=day,
        base_time=min(base.date, fix.date),
        toolchain_request=requested_toolchain(fix, workspace, day),
        workspace=workspace,
        workspace_crates=sorted(workspace_crates),
        package_folders={package.name: package.folder for package in packages},
        features=features,
        implied_features={package.name: implied_features(package) for package in packages},
        fallback_features=fallback_features,
        cfgs=cfgs,
        doubtful_cfgs=[option for option in cfgs if unknown_to_the_project(option, fix)],
        system_packages=sorted([*build_packages, *with_services.system_packages]),
        variables=with_services.variables,
        locked=sorted(locked),
        requirements=sorted(requirements_of(base, workspace) | requirements_of(fix, workspace)),
    )


def reuse(spec: RustSpec, cached: RustSpec) -> RustSpec | None:
    """Return a cached spec, adapted to serve in place of `spec`, or `None` if it cannot.

    It must have compiled all that `spec` needs, and hold no release of the project that could be
    later than the base.
    """
    if not _has_suitable_toolchain(cached, spec):
        return None
    if cached.workspace != spec.workspace or cached.cfgs != spec.cfgs:
        return None
    if not services.has_services_of(cached.variables, spec.variables):
        return None
    if not all(_has_features(cached, spec, package) for package in spec.features):
        return None
    if not cached.vendored.issuperset(spec.locked):
        return None
    if not spec.locked and not set(spec.requirements) <= set(cached.requirements):
        return None
    new_crates = set(spec.workspace_crates) - set(cached.workspace_crates)
    if new_crates and cached.reused_layers:
        return None  # The lower layers may hold a published release of one of them.
    reused = cached.but(workspace_crates=sorted({*cached.workspace_crates, *new_crates}))
    if reused.vendors_own_release != cached.vendors_own_release:
        return None
    if reused.vendors_own_release and cached.base_time > spec.base_time:
        return None
    return reused


def top_up(spec: RustSpec, cached: RustSpec) -> RustSpec | None:
    """Return the spec with a cached spec's toolchain and crates, and only what they lack added."""
    if spec.locked or not cached.skeletons or cached.workspace != spec.workspace:
        return None
    if not _has_suitable_toolchain(cached, spec):
        return None
    return spec.but(
        toolchain=cached.toolchain,
        preferred_lock=cached.skeletons[0].lock,
        system_packages=sorted({*spec.system_packages, *cached.system_packages}),
    )


def can_build_on(spec: RustSpec, cached: RustSpec) -> bool:
    """Return whether a cached spec has compiled most of a spec's crates, and not the project."""
    same = {"toolchain", "system_packages", "cfgs", "variables", "workspace", "workspace_crates"}
    if spec.model_dump(include=same) != cached.model_dump(include=same):
        return False
    if spec.toolchain_request.nightly != cached.toolchain_request.nightly:
        return False
    if spec.old_openssl != cached.old_openssl or spec.git_sources != cached.git_sources:
        return False
    if spec.vendors_own_release or cached.vendors_own_release:
        return False
    return len(spec.vendored & cached.vendored) > len(spec.vendored) / 2


def later_toolchain(spec: RustSpec, cached_specs: Sequence[RustSpec]) -> str | None:
    """Return a cached spec's toolchain that can serve in place of the day's, to save a new one."""
    request = spec.toolchain_request
    if request.pinned or request.nightly:
        return None
    for cached in cached_specs:
        if 0 <= minor_of(cached.toolchain) - request.minor <= MAX_RELEASES_AHEAD:
            return cached.toolchain
    return None


def _has_suitable_toolchain(cached: RustSpec, spec: RustSpec) -> bool:
    request = spec.toolchain_request
    if request == cached.toolchain_request:
        return True
    if request.pinned or (request.nightly and not cached.toolchain_request.nightly):
        return False
    return -MAX_RELEASES_BEHIND <= minor_of(cached.toolchain) - request.minor <= MAX_RELEASES_AHEAD


def _has_features(cached: RustSpec, spec: RustSpec, package: str) -> bool:
    """Return whether a cached spec built a package with all the features that `spec` wants."""
    if package not in cached.features:
        return False
    built = cached.features[package]
    wanted = spec.features[package]
    if ("default" in built) != ("default" in wanted):
        return False
    implied = spec.implied_features.get(package, {})
    switched_on = {name for feature in built for name in implied.get(feature, [feature])}
    return switched_on.issuperset(wanted)
