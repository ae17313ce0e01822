"""Measuring a model: getting its replies, running the code in them, and scoring the samples."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import Paused, UsageError
from bugquarry.llm.cache import server_key
from bugquarry.llm.replies import CallContext, UnusableReply
from bugquarry.records import Record, WinSample
from bugquarry.settings import Settings
from bugquarry.text import storable
from judges.configured import model_for
from winbench.answers import code_in, prompt_for
from winbench.running import SolutionResult, WineRunner
from winbench.runs import SampleRequest, SamplingRun, SavedReply, open_run, open_served_run
from winbench.samples import SampleWork, sample_of
from winbench.scoring import GroupScore, scores
from winbench.tasks import WinTask
from winbench.weights import folder_identity, model_identity
from winbench.writers import Sampling, write_locally

LOCAL_TOKENS = 1024


class Evaluation(Record):
    """What `evaluate` returns."""

    model: str
    run: str
    """The run of its samples in the view `winbench_samples`."""
    sampling: Sampling
    groups: list[GroupScore]
    cut_off: int
    """How many replies met `max_tokens`, or were refused."""
    reused: int
    """How many replies were kept from an earlier run."""


class LocalWeights(NamedTuple):
    """A model that runs on this machine: a Hugging Face name or a folder, and maybe an adapter."""

    model: str
    adapter: Path | None = None

    @property
    def name(self) -> str:
        if self.adapter:
            return f"{self.model}+{self.adapter}"
        return self.model

    def identity(self) -> list[object]:
        """Return what changes whenever the weights do."""
        adapter = folder_identity(self.adapter) if self.adapter else None
        return [self.name, model_identity(self.model), adapter]


def local_weights(model: str | None, adapter: Path | None) -> LocalWeights | None:
    """Return what `--local` and `--adapter` name. The latter may be a study's folder."""
    if adapter:
        if (adapter / "adapter").is_dir():
            adapter /= "adapter"
        if not model or not (adapter / "adapter_config.json").is_file():
            raise UsageError("--adapter must name an adapter's folder, and --local its model.")
    if not model:
        return None
    return LocalWeights(model, adapter)


class _Prompted(NamedTuple):
    task: WinTask
    request: SampleRequest


class Evaluator:
    """One run of a local model, or else of the settings' model. `start_evaluation` gives one."""

    def __init__(
        self,
        prompted: list[_Prompted],
        runner: WineRunner,
        local: LocalWeights | None,
        sampling: Sampling,
        run: SamplingRun,
    ) -> None:
        self._prompted = prompted
        self._runner = runner
        self._local = local
        self._sampling = sampling
        self._run = run
        self._unanswered = [each.request for each in prompted if not run.saved_reply(each.request)]
        if local:
            self._name = local.name
            self._served = None
        else:
            self._name = runner.settings.needed_model()
            limit = {"reply_tokens": sampling.max_tokens}
            self._served = model_for(runner.settings.model_copy(update=limit))

    def write_local_replies(self) -> None:
        """Have a local model write its missing replies, in batches. A server is asked later."""
        if not self._local:
            return
        assert self._sampling.max_tokens
        replies = write_locally(
            self._local.model,
            self._local.adapter,
            self._unanswered,
            self._sampling.effective_temperature,
            self._sampling.max_tokens,
        )
        for request, reply in replies:
            self._run.save_reply(request, reply)

    def work(self) -> SampleWork:
        """Return the calls that each get a reply and run its code."""
        return {
            f"{task.name} #{request.number + 1}": partial(self._sample, task, request)
            for task, request in self._prompted
        }

    def finish(self, samples: Sequence[WinSample]) -> Evaluation:
        """Score the samples. A served model's run is closed, as its weights may change unseen."""
        if self._served:
            self._run.close()
        replies = [self._run.saved_reply(each.request) for each in self._prompted]
        return Evaluation(
            model=self._name,
            run=self._run.id,
            sampling=self._sampling,
            groups=scores(samples, self._sampling.max_lints),
            cut_off=sum(1 for reply in replies if reply and not reply.whole),
            reused=len(self._prompted) - len(self._unanswered),
        )

    def _sample(self, task: WinTask, request: SampleRequest) -> WinSample:
        reply = self._run.saved_reply(request)
        if reply is None:
            reply = self._ask_server(task, request)
            self._run.save_reply(request, reply)
        code = code_in(reply.text, task)
        if reply.refusal:
            result = SolutionResult(reason=reply.refusal)
        else:
            result = self._runner.run(task, code)
        run = self._run.id
        return sample_of(
            task, code, result, run=run, purpose="eval", model=self._name, number=request.number
        )

    def _ask_server(self, task: WinTask, request: SampleRequest) -> SavedReply:
        if not self._served:
            raise Paused("It was interrupted. The same command goes on.")
        context = CallContext("winbench", f"winbench {self._run.id} {task.name} {request.number}")
        temperature = self._sampling.effective_temperature
        try:
            message = self._served.write(context, request.prompt, temperature)
        except UnusableReply as refusal:
            return SavedReply(text="", whole=False, refusal=str(refusal))
        return SavedReply(text=storable(message.text), whole=not message.problem)


def start_evaluation(
    tasks: Sequence[WinTask],
    runner: WineRunner,
    local: LocalWeights | None,
    sampling: Sampling,
    *,
    fresh: bool,
) -> Evaluator:
    """Open a run of a model on these tasks, or go on with an open one unless `fresh` is set."""
    settings = runner.settings
    sampling = _with_defaults(sampling, local, settings)
    prompted = [
        _Prompted(task, SampleRequest(prompt_for(task, runner.rust_version), number))
        for task in tasks
        for number in range(sampling.samples)
    ]
    options = [sampling.temperature, sampling.max_tokens]
    if local:
        run = open_run(settings.home, [local.identity(), *options], fresh=fresh)
    else:
        server = [server_key(settings), settings.needed_model()]
        requests = [each.request for each in prompted]
        run = open_served_run(settings.home, [server, *options], requests, fresh=fresh)
    return Evaluator(prompted, runner, local, sampling, run)


def _with_defaults(sampling: Sampling, local: LocalWeights | None, settings: Settings) -> Sampling:
    default_tokens = LOCAL_TOKENS if local else settings.reply_tokens
    return sampling.but(
        temperature=sampling.effective_temperature, max_tokens=sampling.max_tokens or default_tokens
    )
