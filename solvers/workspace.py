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
from envbuilder.runner.agent_shell import AgentShell, checkout
from solvers.records import Problem

REPRO = "/repro"
"""For all that must stay out of the patch."""
MAX_REPRO_BYTES = 20_000_000


class Work(NamedTuple):
    patch: str = ""
    repro: bytes = b""
    """A tar archive."""


class Workspace(AgentShell):
    def __init__(self, docker: DockerClient, problem: Problem, work: Work | None = None) -> None:
        super().__init__(self._laid_out, docker.settings)
        self.docker, self.problem, self.work = docker, problem, work or Work()

    @contextmanager
    def _laid_out(self) -> Iterator[Sandbox]:
        it, driver = self.problem, language_named(self.problem.language).driver
        with checkout(self.docker, it.image, driver, it.base_commit, self.work.patch) as box:
            box.put({"repro.tar": self.work.repro})
            box.run(render("solvers", "lay_out.sh.j2", scratch=SCRATCH, repro=REPRO), 120)
            yield box

    def save(self) -> str:
        """Brings `work` up to date, or says why it cannot."""
        megabytes = self.docker.settings.max_patch_mb
        script = render(
            "solvers",
            "save.sh.j2",
            scratch=SCRATCH,
            repro=REPRO,
            base=self.problem.base_commit,
            max_patch=int(megabytes * 1e6),
            max_repro=MAX_REPRO_BYTES,
        )
        if (done := (box := self.box()).run(script, 120)).status != 0:
            if done.status is None:
                self.close()
            return f"\n\nYour work since the last step is not saved: {done.output[-300:]}"
        self.work = Work(fetch(box, "saved.patch").decode(), fetch(box, "saved.tar"))
        return ""


def fetch(box: Sandbox, name: str) -> bytes:
    with TemporaryDirectory() as folder:
        box.get(name, file := Path(folder, "file"))
        return file.read_bytes()
