"""Changes to a plan whose build or tests failed: by rule, or by a model's amendment."""

import re
import tomllib

from bugquarry.text import resource
from envbuilder.docker import system_packages
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.rust.spec import RustSpec
from envbuilder.languages.rust.toolchains import minor_of

Autofix = tuple[RustSpec, str]
MAX_UPGRADES = 2
UPGRADE_BY = 6

_SIGNS = tomllib.loads(resource("envbuilder.languages.rust", "knowledge.toml"))["system_packages"]
_NEEDS_NIGHTLY = re.compile(r"E0554|may not be used on the stable|only accepted on the nightly")
_NEEDS_VERSION = re.compile(r"requires rustc 1\.(\d+)")
_NEEDS_NEWER = re.compile(
    r"E0658|feature `[\w-]+` is required|failed to parse (manifest|lock file|the `edition`)"
    r"|lock file version|incompatible with the edition|requires rustc"
)
_DOES_NOT_BUILD = re.compile(r"(?im)could not compile|custom build command|^error(\[E\d+\])?: ")


def autofix(spec: RustSpec, log: str) -> Autofix | None:
    if packages := system_packages.autofix(spec.system_packages, _SIGNS, log):
        return spec.but(system_packages=packages[0]), packages[1]
    if _NEEDS_NIGHTLY.search(log) and not spec.wish.nightly:
        return spec.but(wish=spec.wish._replace(nightly=True)), "Allowed nightly features."
    if _NEEDS_NEWER.search(log) and (upgraded := _upgrade(spec, log)):
        return upgraded
    building = log.startswith("The dependencies layer failed")
    if spec.other_features and (building or _about_features(log)):
        features, *others = spec.other_features
        told = "; ".join(f"{name}: {', '.join(each) or 'none'}" for name, each in features.items())
        return spec.but(features=features, other_features=others), f"Changed features to {told}."
    return _upgrade(spec, log) if building and _DOES_NOT_BUILD.search(log) else None


def apply_patch(spec: RustSpec, environment_patch: EnvironmentPatch) -> RustSpec:
    if environment_patch.version:
        if not (number := re.fullmatch(r"1\.(\d{1,3})(\.\d+)?", environment_patch.version)):
            raise ValueError("version must be a stable release, such as 1.70")
        spec = spec.but(wish=spec.wish._replace(minor=int(number[1]), patch=None, pinned=True))
    if not all(re.fullmatch(r"\w[\w+.-]*", name) for name in environment_patch.packages):
        raise ValueError("packages must be names of the project's Cargo features")
    features = {
        package: sorted({*names, *environment_patch.packages} - set(environment_patch.without))
        for package, names in spec.features.items()
    }
    return spec.but(
        features=features,
        other_features=[],
        system_packages=sorted({*spec.system_packages, *environment_patch.system_packages}),
        variables=spec.variables | environment_patch.variables,
    )


def _about_features(log: str) -> bool:
    return bool(re.search(r"(?i)could not compile|with these features|requires the features", log))


def _upgrade(spec: RustSpec, log: str) -> Autofix | None:
    if spec.upgrades >= MAX_UPGRADES or not spec.toolchain:
        return None
    asked = [int(minor) for minor in _NEEDS_VERSION.findall(log)]
    minor = max(asked, default=minor_of(spec.toolchain) + UPGRADE_BY)
    wish = spec.wish._replace(minor=minor, patch=None)
    return spec.but(wish=wish, upgrades=spec.upgrades + 1), f"Moved to Rust 1.{minor}."
