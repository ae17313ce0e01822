"""Verifying one repository's fixes: `python -m benchmarks.verifying CLONE HOME`."""

import re
import time
from collections import defaultdict
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.measure import Ratio, run, show
from bugquarry.errors import InputError
from bugquarry.progress import AttemptLog, ProgressReporter, reporter
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.settings import Settings, load_settings
from cli import output
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.docker.disk_usage import disk_usage
from envbuilder.docker.gc import collect_garbage
from envbuilder.docker.images import ImageBuilder
from judges.judge import Judge
from miners.clones.opening import open_source
from miners.history import find_fixes
from verifier.context import WorkerContext
from verifier.pipeline import attempt_candidate
from verifier.stages.running import run_stage
from verifier.triage.rules import Rejected, read_fix
from warehouse import spool
from warehouse.releases import release_store

_TOOLS = r"(base|python|cargo|rust|\w+[-_]tools)"
"""Other pipelines pull an image with these, so they count on neither side."""


class StepTimer(ProgressReporter):
    """The seconds of each kind of step, of one attempt after another."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.results: list[Result] = []
        self._step, self._since = "", 0.0

    def attempt(self, candidate: Candidate, docker: DockerClient) -> None:
        reporter.set(self)
        before = dict(self.seconds)
        context = WorkerContext(docker.settings, Judge(), partial(Path, candidate.clone), docker)
        result = attempt_candidate(candidate, docker.settings, partial(run_stage, context=context))
        self.results.append(result)
        self.working("", "")
        outcome = f"{candidate.instance_id}: {result.candidate.outcome}"
        spent = {step: part - before.get(step, 0) for step, part in self.seconds.items()}
        steps = ", ".join(f"{step} {part:.0f}" for step, part in spent.items() if part >= 1)
        output.print_message(f"{outcome} in {sum(spent.values()):.0f} s: {steps}")

    def working(self, instance_id: str, activity: str) -> None:
        now = time.monotonic()
        if self._step and not re.match(f"building the {_TOOLS} |looking for", self._step):
            self.seconds[self._step.partition(",")[0]] += now - self._since
        self._step, self._since = activity, now

    @property
    def verified(self) -> int:
        return sum(result.candidate.outcome == Outcome.VERIFIED for result in self.results)

    @property
    def in_tests(self) -> float:
        logs = (entry.text for result in self.results for entry in result.logs)
        return sum(float(m[1]) for text in logs if (m := re.match(r".* ([\d.]+) s in tests", text)))


def main(
    clone: Path,
    home: Annotated[Path, typer.Argument(help="A new folder. It keeps the tasks and a release.")],
    fixes: int = 20,
) -> None:
    """The newest fixes that ship tests, one at a time. The baseline shares nothing among them."""
    if home.exists():
        raise InputError(f"{home} exists, and its environments would be reused. Name a new one.")
    settings = load_settings(home=home, strength_budget=0).model_copy(update={"model": None})
    history = find_fixes(open_source(str(clone), settings))
    if not (chosen := list(islice((c for c in history if _ships_a_test(c, settings)), fixes))):
        raise InputError(f"{clone} has no fix that ships a test.")
    docker = DockerClient(settings)
    base = base_recipe(docker)
    ImageBuilder(docker, "", None, AttemptLog("")).build(base)
    clean, shared, clean_gigabytes = StepTimer(), StepTimer(), 0.0
    for candidate in chosen:  # They take turns, so that a busy moment favours neither.
        with TemporaryDirectory() as folder:
            # On a base of another name, it has no layer in common with ours.
            apart = DockerClient(
                settings.model_copy(update={"home": Path(folder), "base_image": base.tag()})
            )
            clean.attempt(candidate, apart)
            clean_gigabytes += _gigabytes(apart, caches=False)
            collect_garbage(apart, keep=set(filter(_is_tool, (t.name for t in disk_usage(apart)))))
        shared.attempt(candidate, docker)
    spool.put(settings.home, shared.results)
    release_store.publish(settings.home)
    total, clean_total = (sum(side.seconds.values()) for side in (shared, clean))
    show(
        [
            Ratio(f"time for {len(chosen)} fixes", total, clean_total),
            Ratio("disk", _gigabytes(docker, caches=True), clean_gigabytes, "GB"),
        ],
        {
            "Verified": f"{shared.verified}, and {clean.verified} in the baseline",
            "Inside the tests themselves": f"{shared.in_tests / total:.0%}",
            **{step: f"{part / total:.0%}" for step, part in shared.seconds.items()},
        },
    )


def _ships_a_test(candidate: Candidate, settings: Settings) -> bool:
    try:
        return bool(read_fix(candidate, settings).test_spec)
    except (Rejected, InputError):
        return False


def _is_tool(name: str) -> bool:
    return bool(re.match(f"bugquarry/{_TOOLS}:", name))


def _gigabytes(docker: DockerClient, *, caches: bool) -> float:
    things = (each for each in disk_usage(docker) if caches or each.name.startswith("bugquarry/"))
    return sum(each.size for each in things if not _is_tool(each.name)) / 1e9


if __name__ == "__main__":
    run(main)
