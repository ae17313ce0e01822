"""Compiling a solution for Windows, linting it and testing it under Wine, in its own container."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from bugquarry.errors import TransientError
from bugquarry.files import atomic_write
from bugquarry.records import Record
from bugquarry.settings import Settings
from bugquarry.templates import render
from bugquarry.text import printable, shorten
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.languages.rust.in_image.syntax import ancestors, text_of
from envbuilder.languages.rust.symbols import nodes_of
from winbench.answers import without_tests_and_allows
from winbench.image import FOLDER, TARGET, ensure_image
from winbench.tasks import WinTask

MAX_CODE_CHARACTERS = 100_000
_COMPILE_SECONDS = 120
_MAX_LOG_CHARACTERS = 4000
_WINE_DID_NOT_START = 99
_TIMED_OUT = (None, 124, 137)


class SolutionResult(Record):
    """How far a solution got."""

    compiles: bool = False
    """Together with the hidden tests, so with the right signature."""
    lints: int | None = None
    passed: bool = False
    reason: str
    log: str = ""

    def is_clean(self, max_lints: int) -> bool:
        """Return whether it passed with no more than so many warnings."""
        return self.passed and (self.lints or 0) <= max_lints


class _Scripts(NamedTuple):
    compile: str
    lint: str
    test: str


@dataclass(frozen=True)
class WineRunner:
    """Runs solutions in winbench's image. `start_runner` gives one."""

    docker: DockerClient
    image: str
    rust_version: str

    @property
    def settings(self) -> Settings:
        return self.docker.settings

    def read_api(self) -> str:
        """Return the sources of the modules of windows-sys that the image holds."""
        return _read_from_image(self.docker, self.image, "api")

    def run(self, task: WinTask, code: str) -> SolutionResult:
        """Compile, lint and test a solution, and check that it uses the task's API calls."""
        if not code.strip():
            return SolutionResult(reason="it is empty")
        if len(code) > MAX_CODE_CHARACTERS:
            return SolutionResult(reason="it is too long")
        result = self._run_or_reuse(task, code)
        if result.passed:
            # Rust's own library could pass many of the tests, but would not be Windows API work.
            unused = _unused_calls(task, code)
            if unused:
                return result.but(passed=False, reason=f"it does not use {unused[0]}")
        return result

    def _run_or_reuse(self, task: WinTask, code: str) -> SolutionResult:
        """The same code is run only once, unless a cap ended its run."""
        solution = without_tests_and_allows(code)
        files = {
            "lib.rs": render("winbench", "lib.rs.j2", code=solution, given=task.given),
            "hidden.rs": task.tests,
        }
        scripts = _Scripts(_script("compile", task), _script("lint", task), _script("test", task))
        identity = json.dumps([self.image, files, scripts._asdict()])
        digest = hashlib.sha256(identity.encode()).hexdigest()
        cached = self.settings.home / "winbench" / "verdicts" / f"{digest}.json"
        try:
            return SolutionResult.model_validate_json(cached.read_bytes())
        except (FileNotFoundError, ValueError):
            pass
        with self.docker.translating_errors(), sandbox.offline(self.docker, self.image) as box:
            box.put({name: text.encode(errors="replace") for name, text in files.items()})
            result = _compile_lint_and_test(box, scripts)
            if box.is_running():
                atomic_write(cached, result.model_dump_json())
        return result


def start_runner(settings: Settings) -> WineRunner:
    """Return a runner on this machine, after building its image if that is missing."""
    docker = DockerClient(settings)
    image = ensure_image(docker)
    return WineRunner(docker, image, _read_from_image(docker, image, "version").strip())


def _read_from_image(docker: DockerClient, image: str, name: str) -> str:
    with docker.translating_errors(), sandbox.offline(docker, image) as box:
        return box.run(f"cat {FOLDER}/{name}", 60).output


def _script(step: str, task: WinTask) -> str:
    return render("winbench", "run.sh.j2", step=step, folder=FOLDER, target=TARGET, task=task)


def _compile_lint_and_test(box: sandbox.Sandbox, scripts: _Scripts) -> SolutionResult:
    compiled = box.run(scripts.compile, _COMPILE_SECONDS)
    if compiled.status != 0:
        reason = "it does not compile"
        codes = sorted(set(re.findall(r"error\[(E\d+)\]", compiled.output)))
        if codes:
            reason += f": {', '.join(codes)}"
        return SolutionResult(reason=reason, log=_tidy(compiled.output))

    linted = box.run(scripts.lint, _COMPILE_SECONDS)
    if linted.status is None:
        return SolutionResult(compiles=True, reason="clippy did not end", log=_tidy(linted.output))
    warnings = _warnings_in(linted.output)
    if linted.status != 0 and not warnings:
        raise TransientError(f"clippy fails: {linted.output[-300:]}")

    tested = _test(box, scripts.test)
    log = f"{_tidy(''.join(warnings))}\n{tested.log}".strip()
    return tested.but(compiles=True, lints=len(warnings), log=log)


def _test(box: sandbox.Sandbox, script: str) -> SolutionResult:
    seconds = box.docker.settings.test_timeout
    done = box.run(script, seconds + _COMPILE_SECONDS, {"SECONDS_ALLOWED": f"{seconds:g}"})
    if done.status == _WINE_DID_NOT_START:
        raise TransientError(f"Wine does not start: {done.output[-300:]}")
    output, _, results = done.output.rpartition("=== results ===")
    listed = re.findall(r"(?m)^(hidden::\S+): test\r?$", results)
    failed = [name for name in listed if not re.search(rf"(?m)^ok {name}\r?$", results)]
    if listed and not failed and done.status == 0:
        return SolutionResult(passed=True, reason="it passes")
    if done.status in _TIMED_OUT:
        reason = "its tests did not end"
        box.remove()
    elif failed:
        reason = f"it fails {', '.join(name.rpartition('::')[2] for name in failed)}"
    else:
        reason = "its tests broke off"
    return SolutionResult(reason=reason, log=_tidy(output or done.output))


def _warnings_in(output: str) -> list[str]:
    """Return the text of each warning in clippy's JSON lines."""
    warnings = []
    for line in output.splitlines():
        try:
            message = json.loads(line)
            if message["code"] and message["spans"]:
                warnings.append(message["rendered"])
        except (ValueError, LookupError, TypeError):
            continue
    return warnings


def _unused_calls(task: WinTask, code: str) -> list[str]:
    """Return the task's API functions that the code does not name outside its imports."""
    used = set()
    for node in nodes_of(code):
        if node.type != "identifier" or text_of(node) not in task.calls:
            continue
        if all(parent.type != "use_declaration" for parent in ancestors(node)):
            used.add(text_of(node))
    return [name for name in task.calls if name not in used]


def _tidy(output: str) -> str:
    return shorten(printable(output).strip(), _MAX_LOG_CHARACTERS)
