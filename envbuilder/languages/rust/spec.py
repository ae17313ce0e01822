"""The plan for a Rust environment, from manifests, CI and the tests' own `cfg` attributes."""

import re
from datetime import UTC, date, datetime

from bugquarry import config_files
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.ci.configs import CiJob, read_ci
from envbuilder.docker.recipe import Layer
from envbuilder.languages.protocols import EnvironmentSpec, Split
from envbuilder.languages.rust import cargo, toolchains
from envbuilder.languages.rust.cargo import Package
from envbuilder.languages.rust.selection import ELSEWHERE, select
from envbuilder.languages.rust.skeleton import Skeleton, pins

BORROW_WITHIN = 4
"""How many releases a borrowed toolchain may be from the one of the commit's day."""

Features = dict[str, list[str]]
_RUNS_TESTS = re.compile(r"(cargo|cross)\}?( \+\S+)? (test|nextest|hack test|llvm-cov)")
_NOT_BY_DEFAULT = re.compile(r"_.*|.*(nightly|unstable|rustc-dep-of-std|wasm|bench).*")
_FOR_BUILDING = re.compile(r"lib[\w.+-]+-dev|protobuf-compiler|cmake|clang|nasm")


class RustSpec(EnvironmentSpec):
    day: date
    base_time: datetime
    wish: toolchains.Wish
    workspace: str
    own: list[str]
    """The names of the workspace's crates."""
    folders: dict[str, str]
    """The packages whose tests run."""
    features: Features
    implied: dict[str, Features] = {}
    """By package, all that each feature switches on."""
    other_features: list[Features] = []
    """What to try next, if the tests do not compile or do not exist."""
    cfgs: list[str] = []
    system_packages: list[str] = []
    variables: dict[str, str] = {}
    locked: list[tuple[str, str]] = []
    """The crates in the committed lock files."""
    upgrades: int = 0

    toolchain: str = ""
    sides: list[Skeleton] = []
    """The fix's dependencies, and then the base's if they differ."""
    beneath: list[Layer] = []
    """Other fixes' dependencies, to which this one adds only what they lack."""

    @property
    def has_copies(self) -> bool:
        """Whether a dependency pulls in a published release of the project."""
        return any(name in self.own for name, _ in self.vendored)

    @property
    def vendored(self) -> set[tuple[str, str]]:
        return {pin for side in self.sides for pin in pins(side.lock)}


def make_spec(split: Split) -> RustSpec:
    base, fix = split.change.base, split.change.fix
    selection = select(split)
    workspace = selection.workspace or ""
    packages = selection.tested()
    job = read_ci(fix, _RUNS_TESTS, packages[0].folder if packages else "")
    day = min(fix.date, datetime.now(UTC)).date()
    switches = [selection.switches.get(package.name, {}) for package in packages]
    options = [_feature_sets(p, needed, job) for p, needed in zip(packages, switches, strict=True)]
    sets = [{p.name: o[n] for p, o in zip(packages, options, strict=True)} for n in range(3)]
    first, *others = (each for n, each in enumerate(sets) if each not in sets[:n])
    needed = {
        atom for each in switches for atom, on in each.items() if on and "feature=" not in atom
    }
    crates = (cargo.package_in(t, f) for t in (base, fix) for f in cargo.members(t, workspace))
    locks = (tree.read(join(workspace, "Cargo.lock")) for tree in (base, fix))
    return RustSpec(
        day=day,
        base_time=min(base.date, fix.date),
        wish=toolchains.wish(fix, workspace, day),
        workspace=workspace,
        own=sorted({package.name for package in crates if package}),
        folders={package.name: package.folder for package in packages},
        features=first,
        implied={
            p.name: {f: sorted(_implied(p, f)) for f in ["default", *p.features]} for p in packages
        },
        other_features=others,
        cfgs=sorted(cfg for cfg in needed | _cfgs(fix, workspace, job) if " " not in cfg),
        system_packages=list(filter(_FOR_BUILDING.fullmatch, job.system_packages())),
        locked=sorted({pin for lock in locks for pin in pins(lock)}),
    )


def reuse(spec: RustSpec, cached: RustSpec) -> RustSpec | None:
    """The lender must have compiled what the plan needs, and hold nothing later than its base."""
    distance = abs(toolchains.minor_of(cached.toolchain) - spec.wish.minor)
    borrowed = cached.but(own=sorted({*spec.own, *cached.own}))
    fits = (
        (cached.wish == spec.wish or (distance <= BORROW_WITHIN and not spec.wish.pinned))
        and (cached.workspace, cached.cfgs) == (spec.workspace, spec.cfgs)
        and cached.wish.nightly >= spec.wish.nightly
        and all(_serves(cached, spec, package) for package in spec.features)
        and cached.vendored.issuperset(spec.locked)
        and not (cached.beneath and set(spec.own) - set(cached.own))
        and (cached.base_time <= spec.base_time or not borrowed.has_copies)
    )
    return borrowed if fits and borrowed.has_copies == cached.has_copies else None


def can_build_on(spec: RustSpec, cached: RustSpec) -> bool:
    """Whether Cargo would reuse much of what the lender compiled, and none of it is the project."""
    alike = {"toolchain", "system_packages", "cfgs", "variables", "workspace", "own"}
    return (
        spec.model_dump(include=alike) == cached.model_dump(include=alike)
        and spec.wish.nightly == cached.wish.nightly
        and not (spec.has_copies or cached.has_copies)
        and 2 * len(spec.vendored & cached.vendored) > len(spec.vendored)
    )


def _serves(cached: RustSpec, spec: RustSpec, package: str) -> bool:
    if (theirs := cached.features.get(package)) is None:
        return False
    ours, implied = spec.features[package], spec.implied.get(package, {})
    switched_on = {each for feature in theirs for each in implied.get(feature, [feature])}
    return switched_on >= set(ours) and ("default" in theirs) == ("default" in ours)


def _feature_sets(package: Package, switches: dict[str, bool], job: CiJob) -> list[list[str]]:
    """With what CI switches on; with only what the changed tests ask for; with all."""
    asked = {atom[9:-1]: on for atom, on in switches.items() if atom.startswith('feature="')}
    on, off = ({name for name, value in asked.items() if value == side} for side in (True, False))
    tests = [" ".join(c.words) for c in job.commands if _RUNS_TESTS.search(" ".join(c.words))]
    text = "\n".join(tests)
    lists = re.findall(r"(?:--features|-F)[= ]+((?:[\w/][\w/-]*[, ]*)+)", text)
    named = {name.rpartition("/")[2] for words in lists for name in re.findall(r"[\w/-]+", words)}
    every = {name for name in package.features if not _NOT_BY_DEFAULT.fullmatch(name)}
    sets = [every if "--all-features" in text else every & named, set(), every]
    return [
        sorted(on | {name for name in {*names, "default"} if not _implied(package, name) & off})
        for names in sets
    ]


def _implied(package: Package, feature: str) -> set[str]:
    found = [feature]
    for name in found:  # It grows as we go.
        more = config_files.strings(config_files.table(package.manifest, "features").get(name))
        found += [each for each in more if each not in found]
    return set(found)


def _cfgs(tree: Tree, workspace: str, job: CiJob) -> set[str]:
    """The `--cfg` flags that Cargo's configuration or CI passes."""
    flags = [job.variables.get("RUSTFLAGS", "")]
    for folder in folders_above(join(workspace, "Cargo.toml")):
        for name in (".cargo/config", ".cargo/config.toml"):
            given = config_files.table(
                config_files.read_toml(tree, join(folder, name)), "build"
            ).get("rustflags")
            flags += [given] if isinstance(given, str) else config_files.strings(given)
    found = re.findall(r'--cfg[= ]+(\w+(?:="\w+")?)', " ".join(flags))
    return {cfg for cfg in found if not ELSEWHERE.fullmatch(cfg)}
