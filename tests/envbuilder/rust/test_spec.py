import pytest

from envbuilder.docker.recipe import Layer
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.rust.autofix import apply_patch, autofix
from envbuilder.languages.rust.skeleton import Skeleton
from envbuilder.languages.rust.spec import RustSpec, later_toolchain, make_spec, reuse, top_up
from tests.support import crate

TEST = "#[test]\nfn t() {}\n"
LOCK_WITH_OWN_RELEASE = '[[package]]\nname = "core"\nversion = "1.0.0"\nsource = "registry"\n'


def test_features_and_flags_come_from_the_tests_and_from_ci(fix_with):
    gated = '#[cfg(all(extra_checks, not(feature = "std")))]\n' + TEST
    workflow = (
        "jobs:\n  test:\n    env: {RUSTFLAGS: '-Dwarnings --cfg from_ci --cfg loom'}\n"
        "    steps:\n    - run: sudo apt-get install libssl-dev gcc-arm-none-eabi\n"
        "    - {uses: some/cargo@v1, with: {command: test, args: --all-features}}\n"
    )
    files = {"crates/core/src/json.rs": "fn f() { 1 }\n" + gated}
    spec = make_spec(fix_with(files | {".github/workflows/ci.yml": workflow}).split)
    assert (spec.features, spec.fallback_features) == (
        {"core": ["json", "zip"]},
        [{"core": ["json"]}],
    )
    assert (spec.cfgs, spec.system_packages) == (["extra_checks", "from_ci"], ["libssl-dev"])
    assert (spec.workspace, spec.workspace_crates, spec.toolchain_request.minor) == (
        "",
        ["core"],
        85,
    )


def test_an_environment_is_reused_only_where_it_fits(fix_with):
    spec = make_spec(fix_with({"crates/core/src/probes.rs": TEST}).split)
    cached = spec.but(
        toolchain="1.84.0", toolchain_request=spec.toolchain_request._replace(minor=84)
    )
    with_own_release = cached.but(
        skeletons=[Skeleton(root="", manifests={}, lock=LOCK_WITH_OWN_RELEASE)]
    )
    assert reuse(spec, cached) and reuse(spec, with_own_release)
    assert not reuse(spec, cached.but(toolchain="1.70.0"))
    assert reuse(spec, cached.but(toolchain="1.95.0"))
    assert not reuse(spec.but(locked=[("libc", "1.0.0")]), cached)
    assert not reuse(spec.but(features={"core": ["default", "zip"]}), cached)
    assert reuse(spec.but(features={"core": ["default", "std"]}), cached)
    assert not reuse(spec, with_own_release.but(base_time=spec.base_time.replace(year=2026)))


def test_a_crate_that_a_cached_environment_lacks_is_added_to_its_lock_file(fix_with):
    files = {"crates/core/src/probes.rs": TEST}
    cached = make_spec(fix_with(files).split)
    cached = cached.but(toolchain="1.90.0", skeletons=[Skeleton(root="", manifests={}, lock="old")])
    needs = '[target."cfg(unix)".dependencies]\nc = { package = "libc", version = "0.2" }\n'
    files = {"crates/core/src/probes.rs": TEST * 2, "crates/core/Cargo.toml": crate("core", needs)}
    spec = make_spec(fix_with(files).split)
    assert ("libc", "0.2") in spec.requirements
    assert not reuse(spec, cached)
    assert reuse(spec, cached.but(requirements=spec.requirements))
    topped_up = top_up(spec, cached)
    assert (topped_up.toolchain, topped_up.preferred_lock) == ("1.90.0", "old")
    assert not top_up(spec.but(locked=[("libc", "0.2.1")]), cached)


def test_a_later_toolchain_stands_in_until_something_fails(fix_with):
    spec = make_spec(fix_with({"crates/core/src/probes.rs": TEST}).split)
    cached = [spec.but(toolchain=version) for version in ("1.84.0", "1.110.0", "1.92.0")]
    assert later_toolchain(spec, cached) == "1.92.0"
    moved_back, _ = autofix(spec.but(toolchain="1.92.0"), "assertion failed: a == b")
    assert moved_back.toolchain_request.minor == 85
    assert later_toolchain(moved_back, cached) is None


def test_a_spec_keeps_the_field_names_that_cached_environments_have():
    layer = Layer(name="dependencies", script="true")
    stored = {
        "day": "2021-05-06",
        "base_time": "2021-05-05T00:00:00Z",
        "wish": [52, None, False, True],
        "workspace": "",
        "own": ["core"],
        "folders": {"core": "crates/core"},
        "features": {"core": ["default"]},
        "implied": {"core": {"default": ["default", "std"]}},
        "other_features": [{"core": []}],
        "cfgs": ["checks"],
        "system_packages": ["cmake"],
        "variables": {"A": "1"},
        "locked": [["libc", "1.0.0"]],
        "upgrades": 1,
        "toolchain": "1.53.0",
        "sides": [{"root": "", "manifests": {"": ""}, "lock": LOCK_WITH_OWN_RELEASE}],
        "beneath": [layer.model_dump(mode="json")],
    }
    spec = RustSpec.model_validate(stored)
    assert spec.toolchain_request.nightly
    assert spec.vendors_own_release
    assert spec.reused_layers == [layer]
    assert spec.model_dump(mode="json").items() >= stored.items()


def test_only_a_feature_that_exists_is_switched_on_and_a_test_is_not_left_ignored(fix_with):
    misspelt = '#[cfg(feature = "jsno")]\n' + TEST
    ignored = '#[cfg_attr(not(feature = "nightly"), ignore = "a, b")]\n#[test]\nfn u() {}\n'
    spec = make_spec(fix_with({"crates/core/src/probes.rs": misspelt + ignored}).split)
    assert spec.features == {"core": ["default", "nightly"]}


def test_a_cfg_that_the_project_never_sets_is_left_out_if_it_breaks_the_build(fix_with):
    files = {"crates/core/src/probes.rs": "#[cfg(all(tset, slow))]\n" + TEST}
    spec = make_spec(fix_with(files | {"README.md": "RUSTFLAGS='--cfg slow'"}).split)
    assert (spec.cfgs, autofix(spec, "could not compile")[0].cfgs) == (["slow", "tset"], ["slow"])


def test_of_features_that_would_each_do_a_default_one_is_taken(fix_with):
    gated = '#[cfg(any(feature = "zip", feature = "std"))]\n' + TEST
    spec = make_spec(fix_with({"crates/core/src/probes.rs": gated}).split)
    assert spec.features == {"core": ["default", "std"]}


def test_a_patch_switches_on_only_the_features_that_a_crate_has(fix_with):
    spec = make_spec(fix_with({"crates/core/src/probes.rs": TEST}).split)
    spec = spec.but(features={"core": ["default"]}, fallback_features=[{"core": []}])
    assert apply_patch(spec, EnvironmentPatch(packages=["of-another-crate"])) == spec
    patched = apply_patch(spec, EnvironmentPatch(packages=["zip", "of-another-crate"]))
    assert (patched.features, patched.fallback_features) == ({"core": ["default", "zip"]}, [])


@pytest.mark.parametrize("version", ["1.7", "1.750", "2.0"])
def test_a_patch_cannot_ask_for_a_rust_that_is_not_to_be_had(fix_with, version):
    spec = make_spec(fix_with({"crates/core/src/probes.rs": TEST}).split)
    with pytest.raises(ValueError, match=r"a release from 1\.21 to 1\.\d+"):
        apply_patch(spec, EnvironmentPatch(version=version))
