"""What an `eval_script` carries and prints, in today's form and in that of version 0.1.0."""

import base64
import json
import zlib

import pytest

from bugquarry.errors import InputError
from envbuilder.languages.registry import language_named
from envbuilder.runner.report import TestReport
from envbuilder.runner.script import eval_script, spec_in

INLINE_TESTS = {"src/lib.rs": {"items": ["#[test]\nfn five() {}\n"]}}
SPEC_OF_0_1_0 = {
    "base_commit": "a" * 40,
    "test_patch": "a patch",
    "grafts": INLINE_TESTS,
    "hidden": ["tests"],
    "spared": ["build.rs"],
    "configs": {"Cargo.toml": "[package]"},
    "suites": [{"folder": "crate", "files": ["src/lib.rs"], "served": True}],
    "test_timeout": 30.0,
    "changed": ["src/lib.rs"],
    "touched": ["src/lib.rs::five"],
    "related": ["src/lib.rs::four"],
    "excluded": ["src/lib.rs::six"],
    "renamed": {"src/lib.rs": "src/old.rs"},
    "only": ["src/lib.rs::five"],
    "budgets": {"src/lib.rs": 5.0},
    "per_file": 20,
    "written": ["tests/ours.rs"],
    "watched": ["src/lib.rs"],
}


def script_of_0_1_0():
    packed = base64.encodebytes(zlib.compress(json.dumps(SPEC_OF_0_1_0).encode())).decode()
    return f"#!/bin/bash\ncat >\"$runner/job\" <<'END_OF_FILE'\n{packed}END_OF_FILE\n"


def test_a_script_of_0_1_0_keeps_its_inline_tests_and_every_other_value():
    read = spec_in(script_of_0_1_0()).model_dump(exclude_unset=True)
    assert read.pop("inline_tests") == INLINE_TESTS
    assert read | {"grafts": INLINE_TESTS} == SPEC_OF_0_1_0


def test_a_script_that_is_rendered_again_keeps_its_spec():
    stored = spec_in(script_of_0_1_0())
    assert spec_in(eval_script(stored, language_named("rust").driver)) == stored


@pytest.mark.parametrize("key", ["collection_errors", "unloaded"])
def test_a_file_that_did_not_load_fails_its_tests_in_the_report_of_either_runner(key):
    report = TestReport.model_validate({"tests": {}, key: {"test_a.py": {"status": "failed"}}})
    assert report.fails("test_a.py::test_b")


def test_a_script_with_no_spec_is_refused():
    with pytest.raises(InputError, match="not as Bugquarry wrote it"):
        spec_in("#!/bin/bash\npytest\n")
