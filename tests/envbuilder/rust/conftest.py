import pytest

from tests.support import crate
from verifier.triage.rules import read_fix

BASE = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nexclude = ["crates/apart"]\n',
    "crates/apart/Cargo.toml": crate("apart"),
    "crates/core/Cargo.toml": crate(
        "core",
        tail='[features]\ndefault = ["std"]\nstd = []\njson = []\nzip = []\nnightly = []\n'
        '[[test]]\nname = "all"\npath = "tests/main.rs"\n',
    ).replace("[package]", "[package]\nautotests = false"),
    "crates/core/src/lib.rs": '#[cfg(feature = "json")]\nmod json;\n#[cfg(test)]\nmod probes;\n',
    "crates/core/src/json.rs": "fn f() {}\n",
    "crates/core/src/probes.rs": "",
    "crates/core/tests/main.rs": '#[path = "other.rs"]\nmod named;\nconst UI: &str = "tests/ui/*";'
    '\n#[test]\nfn slow() {}\n#[test]\nfn good() { run("tests/good/*") }\n',
    "crates/core/tests/other.rs": "",
}


FIXED = {"crates/core/src/json.rs": "fn f() { 1 }\n"}


@pytest.fixture
def fix_with(repository, settings):
    """A function that fixes a small workspace, with these further changes."""
    repository.commit("Start", BASE)
    return lambda files: read_fix(repository.fix(FIXED | files), settings)
