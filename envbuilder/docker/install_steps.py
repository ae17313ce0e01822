"""Running an install step, and deciding whether its failure is the candidate's fault or ours.

It is the candidate's only if the step fails, packages can then be fetched whole from each service
that it uses (the control), and the step then fails again in the same way. The second run is there
because an outage may have ended just before the control.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import NoReturn

from tenacity import RetryCallState, Retrying, retry_if_result, stop_after_attempt

from bugquarry.errors import TransientError
from bugquarry.progress import AttemptLog
from bugquarry.text import shorten
from envbuilder.docker.network import programs
from envbuilder.docker.overload import check_speed
from envbuilder.docker.sandbox import SCRATCH, Exit, Sandbox

MAX_RUNS = 3
_KNOWN_PACKAGE_SECONDS = 90
_MIN_CONTROL_SECONDS = 30
_MAX_LOG_CHARACTERS = 50_000
_VERY_LONG_WORD = re.compile(r"(?<!\S)(\S{500})\S+")
_MAX_FAILURE_CHARACTERS = 300_000
_CAUSE = re.compile(r"(?i)(E:? |[\w.]*error\b|cause:|fatal)")
_OPTIONAL_INSTALL = re.compile(r"\b(?:pip|apt-get)\b.* install\b(?:.*(?:\\|&&)\n)*.*\|\|")
# The cache may have kept a page that the index served during an outage.
_CLEAR_INDEX_CACHE = 'find "$UV_CACHE_DIR"/simple-* -type f -delete 2>/dev/null || true\n'


@dataclass(frozen=True)
class InstallStep:
    """A script that fetches packages."""

    name: str
    script: str
    start: Callable[[], AbstractContextManager[Sandbox]]
    """Starts an installer that is ready for the script."""
    variables: Mapping[str, str] = field(default_factory=dict)
    services: tuple[str, ...] = ("python", "cargo")
    """Of `python`, `cargo` and `apt`. One whose client the image lacks is skipped."""
    projects: tuple[str, ...] = ()
    """The Python projects that it asks the index about, where the script pins none."""
    repeatable: bool = False
    """Whether the script can run again in a container in which it has failed."""


def error_summary(log: str) -> str:
    """Return, in one line, the last two lines of a log that most likely say what went wrong."""
    log = re.sub(r"(?m)^Caused by:\n +", "cause: ", log)
    lines = [line.strip(" |") for line in log.splitlines() if line.strip(" |")]
    causes = [line for line in lines if _CAUSE.match(line)]
    distinct = list(dict.fromkeys(causes or lines))
    words = " ".join(distinct[-2:]).split()
    return " ".join(words)[:400]


@contextmanager
def run_step(step: InstallStep, attempt_log: AttemptLog) -> Iterator[tuple[Sandbox, Exit]]:
    """Run a step, and give its sandbox and its result. A failed result is the candidate's fault.

    Raises `TransientError` where the fault is ours. A step that succeeds costs nothing more.
    """
    with ExitStack() as stack:
        runs = _StepRuns(step, attempt_log, stack)
        retrying = Retrying(
            retry=retry_if_result(runs.is_new_failure),
            stop=stop_after_attempt(MAX_RUNS),
            before_sleep=runs.prepare_another,
            retry_error_callback=runs.give_up,
        )
        done = retrying(runs.run_once)
        if done.timed_out:
            check_speed(runs.sandbox.docker, runs.sandbox.image)
        yield runs.sandbox, done


class _StepRuns:
    """The runs of one step. `stack` holds the sandbox of the latest."""

    def __init__(self, step: InstallStep, attempt_log: AttemptLog, stack: ExitStack) -> None:
        self._step = step
        self._attempt_log = attempt_log
        self._stack = stack
        self._results: list[Exit] = []
        self.sandbox = stack.enter_context(step.start())

    def run_once(self) -> Exit:
        timeout = self.sandbox.docker.settings.install_timeout
        done = self.sandbox.run(self._step.script, timeout, self._step.variables)
        if done.status != 0:
            done = done._replace(output=_trimmed(done.output))
        self._results.append(done)
        return done

    def is_new_failure(self, latest: Exit) -> bool:
        """Return whether the latest run failed, and in another way than every run before it."""
        if not _has_failed(self._step, latest):
            return False
        earlier = [_signature(result) for result in self._results[:-1]]
        return _signature(latest) not in earlier

    def prepare_another(self, _: RetryCallState) -> None:
        """Start a new sandbox if the step needs one, and run the control in it."""
        failed = self._results[-1]
        if failed.status is None or not self._step.repeatable:
            self._stack.close()
            self.sandbox = self._stack.enter_context(self._step.start())
        _run_control(self._step, self.sandbox, failed, self._attempt_log)

    def give_up(self, _: RetryCallState) -> NoReturn:
        log = self._results[-1].output
        self._attempt_log.record("control", log)
        name = self._step.name
        raise TransientError(f"{name} failed in another way each time, last: {error_summary(log)}")


def _trimmed(log: str) -> str:
    """Cut a log and its longest words. Searching one for names takes the square of its length."""
    return _VERY_LONG_WORD.sub(r"\1", shorten(log, _MAX_FAILURE_CHARACTERS))


def _has_failed(step: InstallStep, done: Exit) -> bool:
    """Return whether a run failed, or passed only because its script ignores a failed install."""
    if done.status != 0:
        return True
    printed_an_error = any(_CAUSE.match(line) for line in done.output.splitlines())
    return printed_an_error and bool(_OPTIONAL_INSTALL.search(step.script))


def _signature(done: Exit) -> str:
    """Return a failure without what differs from run to run: temporary paths, numbers, hashes."""
    if done.status is None:  # What it printed up to the cap, and which cap came first, is chance.
        return "stopped at a cap"
    without_paths = re.sub(r"(?<![\w:/])/\S+|\.?tmp\w+", "", done.output[-_MAX_LOG_CHARACTERS:])
    return re.sub(r"\w*\d\w*", "", error_summary(without_paths))


def _run_control(
    step: InstallStep, sandbox: Sandbox, failed: Exit, attempt_log: AttemptLog
) -> None:
    """Raise `TransientError` unless the step's services deliver their packages whole."""
    request = _probe_request(step, failed)
    sandbox.put(programs.files("probe") | {f"{programs.FOLDER}/request.json": request})
    probe = programs.command("probe", SCRATCH)
    seconds = max(_MIN_CONTROL_SECONDS, sandbox.docker.settings.install_timeout)
    control = sandbox.run(
        f"{_CLEAR_INDEX_CACHE}{probe} known", min(seconds, _KNOWN_PACKAGE_SECONDS)
    )
    if control.status == 0:
        control = sandbox.run(f"{probe} named", seconds)
    if control.status == 0:
        attempt_log.record("control", f"{step.name} failed while its mirrors work. It runs again.")
        return
    attempt_log.record("control", f"{failed.output}\n\nThe control failed too:\n{control.output}")
    cause = " ".join(control.output.split())[-600:]
    if control.timed_out:
        cause = "they are too slow"
    raise TransientError(
        f"{step.name} failed, and so did a control of the package mirrors: {cause}. "
        "Check the mirrors' settings, their tokens and the network."
    )


def _probe_request(step: InstallStep, failed: Exit) -> bytes:
    """Return the JSON that tells the probe what to fetch."""
    request = {
        "services": step.services,
        "log": failed.output[-_MAX_LOG_CHARACTERS:],
        "script": "",
        "projects": (),
    }
    if failed.timed_out:  # The log names no package then, and any may have been the slow one.
        request["script"] = step.script
        request["projects"] = step.projects
    return json.dumps(request).encode()
