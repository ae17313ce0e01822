"""What is reported of a test whose command fails."""

import subprocess
from types import SimpleNamespace

import pytest

from envbuilder.languages.python.in_image.in_pytest.failures import command_errors
from envbuilder.runner.report import TestResult

TRACEBACK = "test_it.py:3: in test_it\nE   CalledProcessError: Command returned exit status 1."


@pytest.mark.parametrize(
    ("script", "options", "cause"),
    [
        ("echo done; echo 'first\nlast' >&2", {"capture_output": True}, "last"),
        ("echo done; echo last >&2", {"capture_output": True, "text": True}, "last"),
        ("echo done; echo last >&2", {"stdout": subprocess.PIPE}, "last"),
        (r"printf 'caf\351'", {"stdout": subprocess.PIPE}, "caf\ufffd"),
        ("true", {}, "CalledProcessError: Command returned exit status 1."),
    ],
)
def test_the_cause_is_the_last_thing_that_the_command_said(capfd, script, options, cause):
    with pytest.raises(subprocess.CalledProcessError) as raised:
        subprocess.run(f"{script}; exit 1", shell=True, check=True, **options)
    added = command_errors(raised.value, SimpleNamespace(capstderr=capfd.readouterr().err))
    assert TestResult(status="failed", message=TRACEBACK + added).cause == cause


def test_other_errors_get_nothing_of_what_a_test_printed():
    assert command_errors(ValueError(), SimpleNamespace(capstderr="No module named 'x'")) == ""
