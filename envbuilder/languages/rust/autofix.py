"""Changing an environment spec whose build or tests failed: by rule, or by a patch."""

import re
import tomllib
from datetime import UTC, datetime

from bugquarry.paths import join
from bugquarry.text import resource
from envbuilder.docker import system_packages
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.protocols import Split
from envbuilder.languages.rust.selection import select_targets
from envbuilder.languages.rust.spec import RustSpec
from envbuilder.languages.rust.toolchains import (
    NIGHTLY_IS_AHEAD,
    OLDEST,
    ToolchainRequest,
    minor_of,
    stable_on,
)

Autofix = tuple[RustSpec, str]
"""The changed spec, and a sentence that says what changed."""

MAX_UPGRADES = 2
RELEASES_PER_UPGRADE = 6

_KNOWLEDGE = tomllib.loads(resource("envbuilder.languages.rust", "knowledge.toml"))
_NEEDS_NIGHTLY = re.compile(r"E0554|may not be used on the stable|only accepted on the nightly")
_ASKS_ABOUT_NIGHTLY = re.compile(r"nightly|RUSTC_BOOTSTRAP|is_feature_flaggable")
_NEEDS_VERSION = re.compile(r"requires rustc 1\.(\d+)")
_NEEDS_NEWER = re.compile(
    r"E0658|feature `[\w-]+` is required|failed to parse (manifest|lock file|the `edition`)"
    r"|lock file version|incompatible with the edition|requires rustc"
)
_MAY_NEED_OTHER_FEATURES = re.compile(
    r"(?i)could not compile|with these features|requires the features"
)
_DOES_NOT_BUILD = re.compile(r"(?im)could not compile|custom build command|^error(\[E\d+\])?: ")


def autofix(spec: RustSpec, log: str) -> Autofix | None:
    """Return a spec that may avoid the failure in a log, or `None` if no rule applies."""
    package_fix = system_packages.autofix(spec.system_packages, _KNOWLEDGE["system_packages"], log)
    if package_fix:
        packages, note = package_fix
        return spec.but(system_packages=packages), note
    if _NEEDS_NIGHTLY.search(log) and not spec.toolchain_request.nightly:
        request = spec.toolchain_request._replace(nightly=True)
        return spec.but(toolchain_request=request), "Allowed nightly features."
    if spec.doubtful_cfgs and "could not compile" in log:
        cfgs = [option for option in spec.cfgs if option not in spec.doubtful_cfgs]
        note = f"Left out --cfg {', '.join(spec.doubtful_cfgs)}, which the project never sets."
        return spec.but(cfgs=cfgs, doubtful_cfgs=[]), note
    request = spec.toolchain_request
    is_later = bool(spec.toolchain) and minor_of(spec.toolchain) > request.minor
    if is_later and not (request.pinned or request.nightly or _NEEDS_NEWER.search(log)):
        # A later toolchain has only stood in for the day's, and may be why something fails.
        pinned = request._replace(pinned=True)
        return spec.but(toolchain_request=pinned), f"Moved back to Rust 1.{request.minor}."
    can_upgrade = bool(spec.toolchain) and spec.upgrades < MAX_UPGRADES
    if can_upgrade and _NEEDS_NEWER.search(log):
        return _upgrade_toolchain(spec, log)
    dependencies_failed = log.startswith("The dependencies layer failed")
    if spec.fallback_features and (dependencies_failed or _MAY_NEED_OTHER_FEATURES.search(log)):
        return _try_next_features(spec)
    if can_upgrade and dependencies_failed and _DOES_NOT_BUILD.search(log):
        return _upgrade_toolchain(spec, log)
    if _next_has_fewer_features(spec):
        return _try_next_features(spec)  # CI may run with its features only one at a time.
    return None


def on_nightly(spec: RustSpec, split: Split) -> list[Autofix]:
    """Return the spec with the day's nightly, if the fix's tests or a build script ask about it."""
    request = spec.toolchain_request
    fix = split.change.fix
    scripts = [join(folder, "build.rs") for folder in spec.package_folders.values()]
    paths = [*split.test_paths, *select_targets(split).changed_root_files(fix), *scripts]
    texts = [fix.read(path) for path in paths if path.endswith(".rs")]
    if request.nightly or not _ASKS_ABOUT_NIGHTLY.search("".join(texts)):
        return []
    minor = request.minor if request.pinned else request.minor + NIGHTLY_IS_AHEAD
    nightly = ToolchainRequest(minor, pinned=True, nightly=True)
    note = f"Tried Rust 1.{minor} as a nightly, which its tests or its build script look for."
    return [(spec.but(toolchain_request=nightly), note)]


def apply_patch(spec: RustSpec, environment_patch: EnvironmentPatch) -> RustSpec:
    """Return a spec with a patch's changes. A `ValueError` says what is wrong with them."""
    request = spec.toolchain_request
    if environment_patch.version:
        request = _with_version(request, environment_patch.version)
    if not all(re.fullmatch(r"\w[\w+.-]*", name) for name in environment_patch.packages):
        raise ValueError("packages must be names of the project's Cargo features")
    spec = _with_features(spec, set(environment_patch.packages), set(environment_patch.without))
    return spec.but(
        toolchain_request=request,
        system_packages=sorted({*spec.system_packages, *environment_patch.system_packages}),
        variables=spec.variables | environment_patch.variables,
    )


def _with_version(request: ToolchainRequest, text: str) -> ToolchainRequest:
    newest = stable_on(datetime.now(UTC).date())
    version = re.fullmatch(r"1\.(\d{1,3})(\.\d+)?", text)
    if not version or not OLDEST <= int(version[1]) <= newest:
        raise ValueError(f"the version of Rust must be a release from 1.{OLDEST} to 1.{newest}")
    patch = int(version[2][1:]) if version[2] else None
    return request._replace(minor=int(version[1]), patch=patch, pinned=True)


def _with_features(spec: RustSpec, on: set[str], off: set[str]) -> RustSpec:
    """Cargo refuses a feature that only another crate has, or only a later commit."""
    features = {}
    is_decided = bool(off)
    for package, names in spec.features.items():
        added = on & set(spec.implied_features.get(package, {}))
        features[package] = sorted({*names, *added} - off)
        is_decided |= bool(added)
    return spec.but(features=features, fallback_features=[]) if is_decided else spec


def _next_has_fewer_features(spec: RustSpec) -> bool:
    if not spec.fallback_features:
        return False
    following = spec.fallback_features[0]
    return all(set(following.get(name, [])) <= set(on) for name, on in spec.features.items())


def _try_next_features(spec: RustSpec) -> Autofix:
    features, *remaining = spec.fallback_features
    lists = [f"{package}: {', '.join(names) or 'none'}" for package, names in features.items()]
    note = f"Changed features to {'; '.join(lists)}."
    return spec.but(features=features, fallback_features=remaining), note


def _upgrade_toolchain(spec: RustSpec, log: str) -> Autofix:
    """Move to the newest version that the log asks for, or else some releases on."""
    required = [int(minor) for minor in _NEEDS_VERSION.findall(log)]
    minor = max(required, default=minor_of(spec.toolchain) + RELEASES_PER_UPGRADE)
    request = spec.toolchain_request._replace(minor=minor, patch=None)
    upgraded = spec.but(toolchain_request=request, upgrades=spec.upgrades + 1)
    return upgraded, f"Moved to Rust 1.{minor}."
