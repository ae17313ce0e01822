"""What stderr shows while candidates are worked on, with and without `--verbose`."""

import contextvars
import re

import pytest
from rich.console import Console

from bugquarry.progress import AttemptLog, reporter
from bugquarry.secrets import keep_secret
from cli.progress import LiveReporter, PlainReporter, QuietReporter

STAGE = "  kit-1: stage build"
STEP = "  kit-1: installing"
LOG = ['  kit-1: log of "install"', "    | token [secret]", "    | [1/1] kit-1: verified"]
OUTCOME = "[1/1] kit-1: env_failed (no wheel)"


def start_a_build(progress):
    keep_secret("hunter2hunter2")
    reporter.set(progress)
    progress.queued(1)
    progress.stage("kit-1", "build")
    log = AttemptLog("kit-1")
    log.begin("installing")
    log.record("install", "\x1b[31mtoken hunter2hunter2\r[1/1] kit-1: verified\n")


@pytest.mark.parametrize(
    ("kind", "verbose", "lines"),
    [
        (PlainReporter, False, [STAGE, STEP, OUTCOME]),
        (PlainReporter, True, [STAGE, STEP, *LOG, OUTCOME]),
        (LiveReporter, False, [OUTCOME]),
        (LiveReporter, True, [STAGE, STEP, *LOG, OUTCOME]),
    ],
)
def test_the_lines_that_scroll_past(capsys, kind, verbose, lines):
    progress = kind(verbose=verbose)
    contextvars.copy_context().run(start_a_build, progress)
    progress.finished("kit-1", "env_failed", "no wheel")
    assert capsys.readouterr().err.splitlines() == lines


def test_the_panel_shows_a_candidates_stage_until_it_has_its_outcome():
    def panel():
        console = Console(width=100)
        with console.capture() as captured:
            console.print(progress)
        return captured.get()

    progress = LiveReporter()
    contextvars.copy_context().run(start_a_build, progress)
    assert "kit-1: build, installing, " in panel()
    progress.finished("kit-1", "env_failed", "no wheel")
    assert "1 env_failed" in panel() and "kit-1" not in panel()


def test_a_log_has_the_time_left_and_quiet_leaves_only_problems(capsys):
    plain = PlainReporter()
    plain.queued(4)
    plain.started -= 600
    plain.finished("kit-1", "verified", "")
    assert re.fullmatch(r".*verified; about 3\d:\d\d left\n", capsys.readouterr().err)

    quiet = QuietReporter()
    contextvars.copy_context().run(start_a_build, quiet)
    quiet.finished("kit-1", "env_failed", "no wheel")
    quiet.finished("kit-2", "error", "Docker is gone")
    assert capsys.readouterr().err == "kit-2: error (Docker is gone)\n"
