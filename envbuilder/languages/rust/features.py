"""Choosing the Cargo features and `--cfg` flags to build with, from the changed tests and CI."""

import re

from bugquarry.config_files import read_toml, strings, table
from bugquarry.git import Tree
from bugquarry.patches import Change
from bugquarry.paths import folders_above, join
from envbuilder.ci.configs import CiJob
from envbuilder.languages.rust.cargo import Package
from envbuilder.languages.rust.image_cfg import is_platform_or_tool
from envbuilder.languages.rust.in_image.cfg import CfgOptions
from envbuilder.languages.rust.selection import TargetSelection

FeaturesByPackage = dict[str, list[str]]

CI_TEST_COMMAND = re.compile(r"(cargo|cross)\}?( \+\S+)? (test|nextest|hack test|llvm-cov)")
_FEATURES_FLAG = re.compile(r"(?:--features|-F)[= ]+((?:[\w/][\w/-]*[, ]*)+)")
_CFG_FLAG = re.compile(r'--cfg[= ]+(\w+(?:="\w+")?)')
_SPECIAL_FEATURE = re.compile(r"_.*|.*(nightly|unstable|rustc-dep-of-std|wasm|bench).*")
"""Features that we switch on only if a changed test needs them."""


def feature_choices(selection: TargetSelection, ci_job: CiJob) -> list[FeaturesByPackage]:
    """Return the different sets of features to try, in order.

    Each has what the changed tests need. The first adds CI's features, and the last adds all.
    """
    like_ci = {}
    minimal = {}
    maximal = {}
    for package in selection.tested_packages():
        options = selection.cfg_options.get(package.name, {})
        ordinary = {name for name in package.features if not _SPECIAL_FEATURE.fullmatch(name)}
        like_ci[package.name] = _adapt_to_tests(package, _used_in_ci(ordinary, ci_job), options)
        minimal[package.name] = _adapt_to_tests(package, set(), options)
        maximal[package.name] = _adapt_to_tests(package, ordinary, options)
    choices = []
    for choice in (like_ci, minimal, maximal):
        if choice not in choices:
            choices.append(choice)
    return choices


def implied_features(package: Package) -> dict[str, list[str]]:
    """Return, for each of a package's features, all that it switches on, itself included."""
    return {name: sorted(package.implied_by(name)) for name in ["default", *package.features]}


def cfg_flags(selection: TargetSelection, change: Change, ci_job: CiJob) -> list[str]:
    """Return the `--cfg` options that the changed tests need, or that the project passes.

    One that a changed build script sets is left to that script, as setting it may be the fix.
    """
    flags = _configured_cfg_flags(change.fix, selection.workspace or "", ci_job)
    scripts = [change.fix.read(path) for path in change.paths if path.endswith("build.rs")]
    set_by_scripts = re.findall(r"rustc-cfg=(\w+)", "".join(scripts))
    for package in selection.tested_packages():
        for option, is_on in selection.cfg_options.get(package.name, {}).items():
            if is_on and "feature=" not in option and _name_of(option) not in set_by_scripts:
                flags.add(option)
    return sorted(flag for flag in flags if " " not in flag)  # Cargo splits RUSTFLAGS at spaces.


def unknown_to_the_project(option: str, tree: Tree) -> bool:
    """Return whether no script, manifest or document of the project sets a `cfg` option."""
    name = _name_of(option)
    return not tree.grep(f"-cfg[^[:alnum:]_]+(cfg[(])?{name}([^[:alnum:]_]|$)", "*")


def _name_of(option: str) -> str:
    return option.partition("=")[0]


def _used_in_ci(features: set[str], ci_job: CiJob) -> set[str]:
    """Return those of the features that CI's test commands switch on."""
    commands = [" ".join(command.words) for command in ci_job.commands]
    test_commands = "\n".join(command for command in commands if CI_TEST_COMMAND.search(command))
    if "--all-features" in test_commands:
        return features
    named = set()
    for feature_list in _FEATURES_FLAG.findall(test_commands):
        for name in re.findall(r"[\w/-]+", feature_list):
            named.add(name.rpartition("/")[2])  # It may be written as `package/feature`.
    return features & named


def _adapt_to_tests(package: Package, features: set[str], options: CfgOptions) -> list[str]:
    """Return these features and `default`, plus or minus those that the tests need on or off."""
    needed_on = set()
    needed_off = set()
    for option, is_on in options.items():
        if option.startswith('feature="'):
            name = option.removeprefix('feature="').removesuffix('"')
            if is_on:
                needed_on.add(name)
            else:
                needed_off.add(name)
    wanted = {*features, "default"}
    allowed = {name for name in wanted if needed_off.isdisjoint(package.implied_by(name))}
    return sorted(needed_on | allowed)


def _configured_cfg_flags(tree: Tree, workspace: str, ci_job: CiJob) -> set[str]:
    flags = [ci_job.variables.get("RUSTFLAGS", "")]
    for folder in folders_above(join(workspace, "Cargo.toml")):
        for name in (".cargo/config", ".cargo/config.toml"):
            rustflags = table(read_toml(tree, join(folder, name)), "build").get("rustflags")
            if isinstance(rustflags, str):
                flags.append(rustflags)
            else:
                flags += strings(rustflags)
    options = _CFG_FLAG.findall(" ".join(flags))
    return {option for option in options if not is_platform_or_tool(option)}
