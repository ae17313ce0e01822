"""What is reported as the cause of a failure."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from envbuilder.languages.python.in_image.in_pytest.failures import command_errors
from envbuilder.runner.report import TestResult

TRACEBACK = "test_it.py:3: in test_it\nE   CalledProcessError: Command returned exit status 1."
AFTER = "a command ended with status 1, after the output: "
MERGED = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}


@pytest.mark.parametrize(
    ("script", "options", "cause"),
    [
        ("echo 'first\nlast' >&2", {"capture_output": True}, AFTER + "last"),
        ("echo done; echo last >&2", {"capture_output": True, "text": True}, AFTER + "last | done"),
        ("echo last >&2", {"stdout": subprocess.PIPE}, AFTER + "last"),
        ("echo last >&2", MERGED, AFTER + "logged earlier | last"),
        (r"printf 'caf\351'", {"capture_output": True}, AFTER + "caf\ufffd"),
        ("true", {"capture_output": True}, "CalledProcessError: Command returned exit status 1."),
    ],
)
def test_the_cause_quotes_the_last_thing_that_the_command_said(capfd, script, options, cause):
    print("logged earlier", file=sys.stderr, flush=True)
    with pytest.raises(subprocess.CalledProcessError) as raised:
        subprocess.run(f"{script}; exit 1", shell=True, check=True, **options)
    added = command_errors(raised.value, SimpleNamespace(capstderr=capfd.readouterr().err))
    assert TestResult(status="failed", message=TRACEBACK + added).cause == cause


def test_other_errors_get_nothing_of_what_a_test_printed():
    assert command_errors(ValueError(), SimpleNamespace(capstderr="No module named 'x'")) == ""


def test_the_cause_of_a_failed_compile_is_its_first_error():
    message = "warning: old\nerror[E0432]: unresolved import\nerror: could not compile `a`"
    result = TestResult(status="failed", kind="compile", message=message)
    assert result.cause == "error[E0432]: unresolved import"
