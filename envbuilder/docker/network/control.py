"""Whose fault a failed install is: the candidate's, or ours.

It is the candidate's only if the step fails, packages can then be fetched whole from each service
that it uses, and the step then fails again in the same way. The second run is there because an
outage may have ended just before the control.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field

from bugquarry.errors import TransientError
from bugquarry.progress import AttemptLog
from bugquarry.text import shorten
from envbuilder.docker.network import programs
from envbuilder.docker.overload import check_speed
from envbuilder.docker.sandbox import SCRATCH, Exit, Sandbox

MAX_RUNS = 3
_KNOWN_PACKAGE_SECONDS = 90
_FEWEST_SECONDS = 30
_MAX_LOG_CHARACTERS = 50_000
_ENDLESS_WORD = re.compile(r"(?<!\S)(\S{500})\S+")
_MAX_FAILURE_CHARACTERS = 300_000
_CAUSE = re.compile(r"(?i)(E:? |[\w.]*error\b|cause:|fatal)")
_FORGIVEN_INSTALL = re.compile(r"\b(?:pip|apt-get)\b.* install\b(?:.*(?:\\|&&)\n)*.*\|\|")
# The cache may have kept a page that the index served during an outage.
_FORGET_PAGES = 'find "$UV_CACHE_DIR"/simple-* -type f -delete 2>/dev/null || true\n'


@dataclass(frozen=True)
class Step:
    """A script that fetches packages."""

    name: str
    script: str
    start: Callable[[], AbstractContextManager[Sandbox]]
    """Starts an installer that is ready for the script."""
    variables: Mapping[str, str] = field(default_factory=dict)
    services: tuple[str, ...] = ("python", "cargo")
    """Of `python`, `cargo` and `apt`. One whose client the image lacks is passed over."""
    projects: tuple[str, ...] = ()
    """The Python projects that it asks the index about, where the script pins none."""
    repeatable: bool = False
    """Whether the script can run again in a container in which it has failed."""


def gist(log: str) -> str:
    """The lines of a log that most likely say what went wrong."""
    log = re.sub(r"(?m)^Caused by:\n +", "cause: ", log)
    lines = [line.strip(" |") for line in log.splitlines() if line.strip(" |")]
    causes = [line for line in lines if _CAUSE.match(line)]
    return " ".join(" ".join(list(dict.fromkeys(causes or lines))[-2:]).split())[:400]


@contextmanager
def run_step(step: Step, attempt_log: AttemptLog) -> Iterator[tuple[Sandbox, Exit]]:
    """Run a step, and give its container and its result. A failed result is the candidate's fault.

    Raises `TransientError` where the fault is ours. A step that succeeds costs nothing more.
    """
    failures: list[Exit] = []
    with ExitStack() as stack:
        box = stack.enter_context(step.start())
        while True:
            done = box.run(step.script, box.docker.settings.install_timeout, step.variables)
            if done.status != 0:
                done = done._replace(output=_without_flood(done.output))
            if not _went_wrong(step, done) or _essence(done) in map(_essence, failures):
                break
            failures.append(done)
            if len(failures) == MAX_RUNS:
                attempt_log.record("control", done.output)
                cause = gist(done.output)
                raise TransientError(f"{step.name} failed in another way each time, last: {cause}")
            if done.status is None or not step.repeatable:
                stack.close()
                box = stack.enter_context(step.start())
            _check_services(step, box, done, attempt_log)
        if done.timed_out:
            check_speed(box.docker, box.image)
        yield box, done


def _without_flood(log: str) -> str:
    """Cut a log and its longest words. Searching one for names takes the square of its length."""
    return _ENDLESS_WORD.sub(r"\1", shorten(log, _MAX_FAILURE_CHARACTERS))


def _went_wrong(step: Step, done: Exit) -> bool:
    """A script may forgive an install that fails, and so pass with something missing."""
    if done.status != 0:
        return True
    complained = any(map(_CAUSE.match, done.output.splitlines()))
    return complained and bool(_FORGIVEN_INSTALL.search(step.script))


def _essence(done: Exit) -> str:
    """A failure without what differs from run to run: temporary paths, numbers and hashes."""
    if done.status is None:  # What it printed up to the cap, and which cap came first, is chance.
        return "stopped at a cap"
    without_paths = re.sub(r"(?<![\w:/])/\S+|\.?tmp\w+", "", done.output[-_MAX_LOG_CHARACTERS:])
    return re.sub(r"\w*\d\w*", "", gist(without_paths))


def _check_services(step: Step, box: Sandbox, failed: Exit, attempt_log: AttemptLog) -> None:
    order = {
        "services": step.services,
        "log": failed.output[-_MAX_LOG_CHARACTERS:],
        "script": step.script if failed.timed_out else "",
        "projects": step.projects if failed.timed_out else (),
    }
    box.put(programs.files("probe") | {f"{programs.FOLDER}/order.json": json.dumps(order).encode()})
    probe = programs.command("probe", SCRATCH)
    seconds = max(_FEWEST_SECONDS, box.docker.settings.install_timeout)
    control = box.run(f"{_FORGET_PAGES}{probe} known", min(seconds, _KNOWN_PACKAGE_SECONDS))
    if control.status == 0:
        control = box.run(f"{probe} named", seconds)
    if control.status == 0:
        attempt_log.record("control", f"{step.name} failed while its mirrors work. It runs again.")
        return
    attempt_log.record("control", f"{failed.output}\n\nThe control failed too:\n{control.output}")
    cause = "they are too slow" if control.timed_out else " ".join(control.output.split())[-600:]
    raise TransientError(
        f"{step.name} failed, and so did a control of the package mirrors: {cause}. "
        "Check the mirrors' settings, their tokens and the network."
    )
