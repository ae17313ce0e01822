"""One solution: compiled for Windows, linted, and tested under Wine, in a container of its own."""

import hashlib
import json
import re
from contextlib import suppress
from functools import cached_property

from bugquarry.errors import TransientError
from bugquarry.files import atomic_write
from bugquarry.records import Record
from bugquarry.templates import render
from bugquarry.text import printable, shorten
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.languages.rust.reading import above, nodes_of, text_of
from winbench.answers import bare
from winbench.image import FOLDER, TARGET, ensure_image
from winbench.tasks import Task

MAX_CODE_CHARACTERS = 100_000
_COMPILE_SECONDS = 120
_SHOWN = 4000


class Verdict(Record):
    compiles: bool = False
    """Together with the hidden tests, so with the right signature."""
    lints: int | None = None
    passed: bool = False
    reason: str
    log: str = ""

    def is_clean(self, max_lints: int) -> bool:
        return self.passed and (self.lints or 0) <= max_lints


class Bench:
    def __init__(self, docker: DockerClient) -> None:
        self.docker = docker
        self.image = ensure_image(docker)

    def read(self, name: str) -> str:
        """A file that the image's build has left."""
        with self.docker.translating_errors(), sandbox.offline(self.docker, self.image) as box:
            return box.run(f"cat {FOLDER}/{name}", 60).output

    @cached_property
    def rust(self) -> str:
        return self.read("version").strip()

    def verdict(self, task: Task, code: str) -> Verdict:
        """The same code is run once. Where a cap ended it, it is run again next time."""
        if not code.strip() or len(code) > MAX_CODE_CHARACTERS:
            return Verdict(reason="it is too long" if code.strip() else "it is empty")
        library = render("winbench", "lib.rs.j2", code=bare(code), given=task.given)
        files = {"lib.rs": library, "hidden.rs": task.tests}
        steps = {
            step: render(
                "winbench", "run.sh.j2", step=step, folder=FOLDER, target=TARGET, task=task
            )
            for step in ("compile", "lint", "test")
        }
        digest = hashlib.sha256(json.dumps([self.image, files, steps]).encode()).hexdigest()
        kept = self.docker.settings.home / "winbench" / "verdicts" / f"{digest}.json"
        with suppress(FileNotFoundError, ValueError):
            return _by_the_rules(Verdict.model_validate_json(kept.read_bytes()), task, code)
        with self.docker.translating_errors(), sandbox.offline(self.docker, self.image) as box:
            box.put({name: text.encode(errors="replace") for name, text in files.items()})
            found = _run(box, steps)
            if box.is_running():
                atomic_write(kept, found.model_dump_json())
        return _by_the_rules(found, task, code)


def _run(box: sandbox.Sandbox, steps: dict[str, str]) -> Verdict:
    if (built := box.run(steps["compile"], _COMPILE_SECONDS)).status != 0:
        codes = sorted(set(re.findall(r"error\[(E\d+)\]", built.output)))
        reason = "it does not compile" + (f": {', '.join(codes)}" if codes else "")
        return Verdict(reason=reason, log=_tidy(built.output))
    linted = box.run(steps["lint"], _COMPILE_SECONDS)
    if linted.status is None:
        return Verdict(compiles=True, reason="clippy did not end", log=_tidy(linted.output))
    if not (lints := _lints(linted.output)) and linted.status:
        raise TransientError(f"clippy fails: {linted.output[-300:]}")
    tested = box.run(
        steps["test"],
        box.docker.settings.test_timeout + _COMPILE_SECONDS,
        {"SECONDS_ALLOWED": f"{box.docker.settings.test_timeout:g}"},
    )
    output, _, results = tested.output.rpartition("=== results ===")
    if tested.status == 99:
        raise TransientError(f"Wine does not start: {tested.output[-300:]}")
    listed = re.findall(r"(?m)^(hidden::\S+): test\r?$", results)
    failed = [name for name in listed if not re.search(rf"(?m)^ok {name}\r?$", results)]
    passed = bool(listed) and not failed and tested.status == 0
    if tested.status in (None, 124, 137):
        reason = "its tests did not end"
        box.remove()
    elif failed:
        reason = f"it fails {', '.join(name.rpartition('::')[2] for name in failed)}"
    else:
        reason = "it passes" if passed else "its tests broke off"
    log = "\n".join([_tidy("".join(lints)), "" if passed else _tidy(output or tested.output)])
    return Verdict(compiles=True, lints=len(lints), passed=passed, reason=reason, log=log.strip())


def _lints(output: str) -> list[str]:
    found = []
    for line in output.splitlines():
        with suppress(ValueError, LookupError, TypeError):
            if (message := json.loads(line))["code"] and message["spans"]:
                found.append(message["rendered"])
    return found


def _by_the_rules(verdict: Verdict, task: Task, code: str) -> Verdict:
    """Rust's own library could pass many of the tests, but would not be Windows API work."""
    if not verdict.passed:
        return verdict
    names = (node for node in nodes_of(code) if node.type == "identifier")
    used = {
        text_of(name)
        for name in names
        if text_of(name) in task.calls and all(n.type != "use_declaration" for n in above(name))
    }
    unused = [name for name in task.calls if name not in used]
    return verdict.but(passed=False, reason=f"it does not use {unused[0]}") if unused else verdict


def _tidy(output: str) -> str:
    return shorten(printable(output).strip(), _SHOWN)
