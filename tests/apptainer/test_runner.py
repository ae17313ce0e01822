"""What the runner does about the ways in which Apptainer differs from Docker."""

import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuilder.languages.python.language import Python
from envbuilder.runner.in_image import hidden, runner
from envbuilder.runner.in_image.apptainer import read_variables
from envbuilder.runner.script import eval_script
from envbuilder.runner.spec import TestSpec
from tests.support import ROOT

WRITTEN_BY_1_4 = r"""#!/bin/sh
export PATH="/opt/rust/bin:/usr/bin"
export CARGO_HOME="${CARGO_HOME:-"/opt/cargo"}"
export RUSTFLAGS="${RUSTFLAGS:-""}"
export BUGQUARRY_FEATURES="${BUGQUARRY_FEATURES:-"{\\\"clipper\\\": [\\\"default\\\"]}"}"
"""
HOST = {"CARGO_HOME": "/home/me/.cargo", "PYTHONPATH": "/sw/lib", "http_proxy": "http://proxy"}
SHOW = """import json, os, pathlib, sys
from envbuilder.runner.in_image.apptainer import drop_host_environment
drop_host_environment(pathlib.Path(sys.argv[1]))
print(json.dumps([dict(os.environ), os.umask(0)]))"""


def variables_and_umask(script):
    command = [sys.executable, "-c", SHOW, script]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=HOST, umask=0o077))


def escaped(value):
    return re.sub(r'([\\"`$])', r"\\\1", value)


def test_tests_get_the_images_variables_and_none_of_the_hosts(tmp_path):
    script = tmp_path / "variables.sh"
    script.write_text(WRITTEN_BY_1_4)
    variables, umask = variables_and_umask(script)
    assert umask == 0o022
    assert variables == {
        "HOME": "/root",
        "PATH": "/opt/rust/bin:/usr/bin",
        "CARGO_HOME": "/opt/cargo",
        "RUSTFLAGS": "",
        "BUGQUARRY_FEATURES": '{"clipper": ["default"]}',
    }


def test_under_docker_a_harness_keeps_the_variables_that_it_set(tmp_path):
    variables, _ = variables_and_umask(tmp_path / "absent")
    assert variables.items() >= HOST.items()


@given(st.text("an \n\t\\\"'`${}é"))
def test_any_value_survives_the_quoting_of_apptainer_1_4(value):
    quoted = json.dumps(escaped(value), ensure_ascii=False)
    script = f'export A="${{A:-{quoted}}}"\nexport PATH={quoted}\n'
    assert read_variables(script) == {"A": value, "PATH": value}


@pytest.mark.parametrize("value", ['{"a": ["b"]}', "$HOME/x", r"C:\new", "two\nlines", "`id`", ""])
def test_values_survive_the_quoting_of_apptainer_1_5(value):
    script = f'export A="${{A:-"{escaped(value)}"}}"\nexport PATH="{escaped(value)}"\n'
    assert read_variables(script) == {"A": value, "PATH": value}


def test_a_checkout_that_cannot_be_written_is_named_with_the_remedy(monkeypatch, capfd, tmp_path):
    monkeypatch.setattr(hidden, "TESTBED", tmp_path / "absent")
    assert runner.main(driver=None) == 1
    assert "--writable" in capfd.readouterr().out


def test_the_script_unpacks_itself_though_tmpdir_is_the_hosts(tmp_path):
    script = eval_script(TestSpec(base_commit="", suites=[], test_timeout=1), Python.driver)
    unpacking = script.partition('if [ "${1-}" = --provider ]')[0]
    listed = subprocess.check_output(
        ["bash", "-e"],
        input=unpacking + 'ls "$runner"; rm -r "$runner"',
        env=os.environ | {"TMPDIR": str(tmp_path / "absent")},
        text=True,
    )
    assert "__main__.py" in listed.split()
