"""The agent's sandbox. Its work is copied out after each step, so that no cap can lose it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bugquarry.templates import render
from envbuilder.docker.client import DockerClient
from envbuilder.docker.sandbox import SCRATCH, Sandbox
from envbuilder.languages.registry import language_named
from envbuilder.runner.agent_shell import AgentShell, task_sandbox
from solvers.records import Problem

REPRO = "/repro"
"""The folder for all that must stay out of the patch."""
MAX_REPRO_BYTES = 20_000_000
_SCRIPT_SECONDS = 120


class SavedWork(NamedTuple):
    """The agent's changes, from which a new sandbox can go on."""

    patch: str = ""
    repro: bytes = b""
    """A tar archive of `/repro`."""


class Workspace(AgentShell):
    """A shell in the task's checkout. If its container dies, the next has the saved work."""

    def __init__(
        self, docker: DockerClient, problem: Problem, work: SavedWork | None = None
    ) -> None:
        super().__init__(self._start_with_saved_work, docker.settings)
        self.docker = docker
        self.problem = problem
        self.work = work or SavedWork()

    def save(self) -> str | None:
        """Copy the agent's changes into `work`. If that fails, return the cause."""
        script = render(
            "solvers",
            "save.sh.j2",
            scratch=SCRATCH,
            repro=REPRO,
            base=self.problem.base_commit,
            max_patch=int(self.docker.settings.max_patch_mb * 1e6),
            max_repro=MAX_REPRO_BYTES,
        )
        box = self.box()
        done = box.run(script, _SCRIPT_SECONDS)
        if done.status is None:
            self.close()
        if done.status != 0:
            return done.output[-300:]
        self.work = SavedWork(fetch(box, "saved.patch").decode(), fetch(box, "saved.tar"))
        return None

    @contextmanager
    def _start_with_saved_work(self) -> Iterator[Sandbox]:
        image = self.problem.image
        driver = language_named(self.problem.language).driver
        with task_sandbox(
            self.docker, image, driver, self.problem.base_commit, self.work.patch
        ) as box:
            box.put({"repro.tar": self.work.repro})
            script = render("solvers", "lay_out.sh.j2", scratch=SCRATCH, repro=REPRO)
            box.run(script, _SCRIPT_SECONDS)
            yield box


def fetch(box: Sandbox, name: str) -> bytes:
    """Return the content of a file in the sandbox's scratch folder."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "file")
        box.get(name, file)
        return file.read_bytes()
