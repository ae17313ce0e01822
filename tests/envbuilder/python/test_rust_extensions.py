import pytest

from tests.support import attempt_with, crate, grade_of, manifest
from verifier.triage.rules import read_fix

CARGO = crate(
    "kilo",
    '[lib]\nname = "kilo"\ncrate-type = ["cdylib"]\n'
    '[dependencies]\npyo3 = {version = "0.23", features = ["extension-module"]}\n',
)
CODE = """\
use pyo3::prelude::*;
#[pymodule]
fn kilo(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("GRAMS", 100)
}
"""
BASE = {
    "pyproject.toml": manifest("kilo").replace(".build", "").replace("hatchling", "maturin"),
    "Cargo.toml": CARGO,
    "src/lib.rs": CODE,
}
FIX = {
    "src/lib.rs": CODE.replace("100", "1000"),
    "tests/test_kilo.py": "import kilo\ndef test_grams():\n    assert kilo.GRAMS == 1000\n",
}


def test_a_fix_to_an_extension_is_in_the_language_of_its_tests(repository, settings):
    repository.commit("Start", BASE)
    assert read_fix(repository.fix(FIX), settings).language.name == "python"
    repository.commit("No extension", BASE | {"pyproject.toml": None, "tests/test_kilo.py": ""})
    assert read_fix(repository.fix(FIX), settings).language.name == "rust"


@pytest.mark.docker
@pytest.mark.slow
def test_a_rust_extension_is_built_again(docker, repository):
    repository.commit("Start", BASE)
    result = attempt_with(docker, None, repository.fix(FIX))
    assert result.task, result.candidate.reason
    bumped = {
        "src/lib.rs": CODE.replace("100", "10 * 100"),
        "Cargo.toml": CARGO.replace("23", "99"),
    }
    patch = repository.diff(bumped, on=result.task.base_commit)
    assert grade_of(docker, result.task, patch).status == "resolved"
