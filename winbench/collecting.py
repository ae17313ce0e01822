"""Gathering solutions of the training tasks, and keeping those that are fit to learn from."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from bugquarry.llm.cache import server_key
from bugquarry.llm.loop import Stalled
from bugquarry.llm.transcripts import close_transcripts
from bugquarry.records import Record, WinSample
from bugquarry.text import counted
from judges.configured import model_for
from winbench.agent import solve
from winbench.answers import prompt_for
from winbench.dataset import REFERENCES, Solution
from winbench.running import SolutionResult, WineRunner
from winbench.runs import SampleRequest, SamplingRun, SavedReply, digest_of, open_served_run
from winbench.samples import SampleWork, sample_of
from winbench.signatures import Signatures
from winbench.tasks import WinTask


class Collected(Record):
    """What `collect` returns."""

    file: Path
    solutions: dict[str, int]
    """How many each source gave: a model, or `references`."""
    unsolved: dict[str, str]
    """By task, why its solution was left out."""


class CleanSolutions(NamedTuple):
    """The solutions that are fit to learn from, and by task, why the others are not."""

    solutions: list[Solution]
    unsolved: dict[str, str]


class SolutionSource(Protocol):
    """Where training solutions come from."""

    def work(self) -> SampleWork:
        """Return the calls that each get a solution and run it."""

    def close(self) -> None:
        """Say that the solutions are saved. Until then, the same command gets the same ones."""


class GivenSolutions:
    """Solutions that exist already, and only need to be verified."""

    def __init__(self, solutions: Sequence[Solution], runner: WineRunner) -> None:
        self._solutions = solutions
        self._runner = runner
        self._run = digest_of([(solution.task.name, solution.code) for solution in solutions])

    def work(self) -> SampleWork:
        return {
            f"{solution.task.name} #{number + 1}": partial(self._verify, solution, number)
            for number, solution in enumerate(self._solutions)
        }

    def close(self) -> None:
        """There is nothing to close."""

    def _verify(self, solution: Solution, number: int) -> WinSample:
        task, code, source = solution
        result = self._runner.run(task, code)
        return sample_of(
            task, code, result, run=self._run, purpose="collect", model=source, number=number
        )


class AgentSolutions:
    """Solutions that the settings' model writes as an agent. `start_agent` gives one."""

    def __init__(
        self,
        tasks: Sequence[WinTask],
        runner: WineRunner,
        run: SamplingRun,
        api: Signatures,
        max_lints: int,
    ) -> None:
        self._tasks = tasks
        self._runner = runner
        self._run = run
        self._api = api
        self._max_lints = max_lints
        self._model = model_for(runner.settings)

    def work(self) -> SampleWork:
        return {task.name: partial(self._sample, task) for task in self._tasks}

    def close(self) -> None:
        self._run.close()
        for task in self._tasks:
            close_transcripts(self._run.home, self._subject(task))

    def _sample(self, task: WinTask) -> WinSample:
        try:
            code = self._solve_or_reuse(task)
            result = self._runner.run(task, code)
        except Stalled as stalled:
            code = ""
            result = SolutionResult(reason=str(stalled))
        return sample_of(
            task, code, result, run=self._run.id, purpose="collect", model=self._model.name
        )

    def _solve_or_reuse(self, task: WinTask) -> str:
        request = _request_for(task, self._runner)
        saved = self._run.saved_reply(request)
        if saved and self._runner.run(task, saved.text).is_clean(self._max_lints):
            return saved.text
        subject = self._subject(task)
        code = solve(task, self._runner, self._api, self._model, subject, self._max_lints)
        self._run.save_reply(request, SavedReply(text=code))
        return code

    def _subject(self, task: WinTask) -> str:
        return f"winbench-{self._run.id}-{task.name}"


def start_agent(tasks: Sequence[WinTask], runner: WineRunner, max_lints: int) -> AgentSolutions:
    """Open a run of the agent on these tasks, or go on with one that was interrupted."""
    settings = runner.settings
    identity = ["collect", server_key(settings), settings.needed_model(), max_lints]
    run = open_served_run(settings.home, identity, [_request_for(task, runner) for task in tasks])
    return AgentSolutions(tasks, runner, run, Signatures(runner.read_api()), max_lints)


def references_of(tasks: Sequence[WinTask]) -> list[Solution]:
    """Return the tasks' own solutions."""
    return [Solution(task, task.reference, REFERENCES) for task in tasks]


def select_clean(
    samples: Sequence[WinSample], tasks: Sequence[WinTask], max_lints: int
) -> CleanSolutions:
    """Keep the samples that passed within the lint threshold."""
    by_name = {task.name: task for task in tasks}
    solutions = []
    unsolved = {}
    for sample in samples:
        if not sample.passed:
            unsolved[sample.task] = sample.reason
        elif sample.lints and sample.lints > max_lints:
            unsolved[sample.task] = f"it has {counted(sample.lints, 'warning')}, over --max-lints"
        else:
            solutions.append(Solution(by_name[sample.task], sample.code, sample.model))
    return CleanSolutions(solutions, unsolved)


def summarise(file: Path, solutions: Sequence[Solution], unsolved: dict[str, str]) -> Collected:
    """Return the totals of a data set that holds these solutions."""
    by_source = Counter(solution.source for solution in solutions)
    return Collected(file=file, solutions=by_source, unsolved=unsolved)


def _request_for(task: WinTask, runner: WineRunner) -> SampleRequest:
    return SampleRequest(prompt_for(task, runner.rust_version), 0)
