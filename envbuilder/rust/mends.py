"""Changes to a plan whose build or tests failed: by rule, or by a model's amendment."""

import re
import tomllib

from bugquarry.text import resource
from envbuilder import system
from envbuilder.amendment import Amendment
from envbuilder.rust.plan import Plan
from envbuilder.rust.toolchains import minor_of

Mend = tuple[Plan, str]
MAX_UPGRADES = 2
UPGRADE_BY = 6

_SIGNS = tomllib.loads(resource("envbuilder.rust", "knowledge.toml"))["system_packages"]
_NEEDS_NIGHTLY = re.compile(r"E0554|may not be used on the stable|only accepted on the nightly")
_NEEDS_VERSION = re.compile(r"requires rustc 1\.(\d+)")
_NEEDS_NEWER = re.compile(
    r"E0658|feature `[\w-]+` is required|failed to parse (manifest|lock file|the `edition`)"
    r"|lock file version|incompatible with the edition|requires rustc"
)
_DOES_NOT_BUILD = re.compile(r"(?im)could not compile|custom build command|^error(\[E\d+\])?: ")


def mend(plan: Plan, log: str) -> Mend | None:
    if packages := system.mend(plan.system_packages, _SIGNS, log):
        return plan.but(system_packages=packages[0]), packages[1]
    if _NEEDS_NIGHTLY.search(log) and not plan.wish.nightly:
        return plan.but(wish=plan.wish._replace(nightly=True)), "Allowed nightly features."
    if _NEEDS_NEWER.search(log) and (upgraded := _upgrade(plan, log)):
        return upgraded
    building = log.startswith("The dependencies layer failed")
    if plan.other_features and (building or _about_features(log)):
        features, *others = plan.other_features
        told = "; ".join(f"{name}: {', '.join(each) or 'none'}" for name, each in features.items())
        return plan.but(features=features, other_features=others), f"Changed features to {told}."
    return _upgrade(plan, log) if building and _DOES_NOT_BUILD.search(log) else None


def amend(plan: Plan, amendment: Amendment) -> Plan:
    if amendment.version:
        if not (number := re.fullmatch(r"1\.(\d{1,3})(\.\d+)?", amendment.version)):
            raise ValueError("version must be a stable release, such as 1.70")
        plan = plan.but(wish=plan.wish._replace(minor=int(number[1]), patch=None, pinned=True))
    if not all(re.fullmatch(r"\w[\w+.-]*", name) for name in amendment.packages):
        raise ValueError("packages must be names of the project's Cargo features")
    features = {
        package: sorted({*names, *amendment.packages} - set(amendment.without))
        for package, names in plan.features.items()
    }
    return plan.but(
        features=features,
        other_features=[],
        system_packages=sorted({*plan.system_packages, *amendment.system_packages}),
        variables=plan.variables | amendment.variables,
    )


def _about_features(log: str) -> bool:
    return bool(re.search(r"(?i)could not compile|with these features|requires the features", log))


def _upgrade(plan: Plan, log: str) -> Mend | None:
    if plan.upgrades >= MAX_UPGRADES or not plan.toolchain:
        return None
    asked = [int(minor) for minor in _NEEDS_VERSION.findall(log)]
    minor = max(asked, default=minor_of(plan.toolchain) + UPGRADE_BY)
    wish = plan.wish._replace(minor=minor, patch=None)
    return plan.but(wish=wish, upgrades=plan.upgrades + 1), f"Moved to Rust 1.{minor}."
