"""Measuring a model on winbench's tasks."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bugquarry.errors import Paused, UsageError
from bugquarry.last_used import holding
from bugquarry.llm.cache import server_key
from bugquarry.llm.replies import CallContext, Unusable
from bugquarry.records import Record, WinSample
from bugquarry.settings import Settings, load_settings
from bugquarry.text import storable
from envbuilder.docker.client import DockerClient
from flows.runtime.decorator import flow
from flows.winbench.steps import outcome_of, run_each, sample_of, served_run, store, tasks_for
from judges.configured import model_for
from winbench.answers import code_in, prompt_for
from winbench.running import Bench, Verdict
from winbench.runs import Draw, Reply, Run
from winbench.scoring import GroupScore, scores
from winbench.tasks import Task
from winbench.weights import folder_identity, model_identity
from winbench.writers import Sampling, check_extra, write_locally

if TYPE_CHECKING:
    from bugquarry.llm.client import ModelClient

LOCAL_TOKENS = 1024


class Evaluation(Record):
    model: str
    run: str
    """Its samples' in the view `winbench_samples`."""
    sampling: Sampling
    groups: list[GroupScore]
    cut_off: int
    """How many replies met `max_tokens`, or were refused."""
    reused: int
    """How many replies were kept from an earlier run."""


@flow(name="winbench-eval")
@holding()
def evaluate(
    *,
    local: str | None = None,
    adapter: Path | None = None,
    split: Literal["all", "train", "held-out"] | None = None,
    fresh: bool = False,
    sampling: Sampling | None = None,
    folders: list[Path] | None = None,
    general: Path | None = None,
    names: list[str] | None = None,
    settings: Settings | None = None,
) -> Evaluation:
    """The model is `local`, or else the endpoint's. With `fresh`, a new run begins."""
    settings = settings or load_settings()
    if adapter and (adapter / "adapter").is_dir():
        adapter /= "adapter"
    if adapter and not (local and (adapter / "adapter_config.json").is_file()):
        raise UsageError("--adapter must name an adapter's folder, and --local its model.")
    split = split or ("held-out" if adapter and not names else "all")
    check_extra() if local else settings.needed_model()
    tasks = [task for task in tasks_for(folders, general, names) if split in ("all", task.split)]
    if not tasks:
        raise UsageError(f"None of these tasks is {split}. Leave out --split.")
    return measure(
        tasks, Bench(DockerClient(settings)), local, adapter, sampling or Sampling(), fresh
    )


def measure(
    tasks: Sequence[Task],
    bench: Bench,
    local: str | None,
    adapter: Path | None,
    sampling: Sampling,
    fresh: bool = False,
) -> Evaluation:
    """Return the scores of `local`, or else of the endpoint's model, and store its samples."""
    settings = bench.docker.settings
    tokens = sampling.max_tokens or (LOCAL_TOKENS if local else settings.reply_tokens)
    sampling = sampling.but(temperature=sampling.heat, max_tokens=tokens)
    name = f"{local}+{adapter}" if adapter else local or settings.needed_model()
    asked = [(t, (prompt_for(t, bench.rust), n)) for t in tasks for n in range(sampling.samples)]
    draws = [draw for _, draw in asked]
    if local:
        weights = [name, model_identity(local), folder_identity(adapter) if adapter else None]
        run = Run(settings.home, [weights, sampling.heat, tokens], fresh=fresh)
    else:
        server = [server_key(settings), name]
        run = served_run([server, sampling.heat, tokens], draws, settings, fresh=fresh)
    due = [draw for draw in draws if run.get(draw) is None]
    if local:
        for draw, reply in write_locally(local, adapter, due, sampling.heat, tokens):
            run.put(draw, reply)
    endpoint = None if local else model_for(settings.model_copy(update={"reply_tokens": tokens}))

    def tried(task: Task, draw: Draw) -> WinSample:
        reply = run.get(draw)
        if reply is None:
            if not endpoint:
                raise Paused("It was interrupted. The same command goes on.")
            call_context = CallContext("winbench", f"winbench {run.id} {task.name} {draw[1]}")
            reply = _served_reply(endpoint, call_context, draw[0], sampling.heat)
            run.put(draw, reply)
        code = code_in(reply.text, task)
        verdict = Verdict(reason=reply.refusal) if reply.refusal else bench.verdict(task, code)
        return sample_of(
            task, code, verdict, run=run.id, purpose="eval", model=name, number=draw[1]
        )

    work = {f"{task.name} #{draw[1] + 1}": partial(tried, task, draw) for task, draw in asked}
    samples = run_each(work, outcome_of, settings)
    store(samples, settings)
    if not local:
        run.close()
    return Evaluation(
        model=name,
        run=run.id,
        sampling=sampling,
        groups=scores(samples, sampling.max_lints),
        cut_off=sum(not reply.whole for reply in map(run.get, draws) if reply),
        reused=len(draws) - len(due),
    )


def _served_reply(
    model: "ModelClient", call_context: CallContext, prompt: str, temperature: float
) -> Reply:
    try:
        said = model.write(call_context, prompt, temperature)
    except Unusable as refusal:
        return Reply(text="", whole=False, refusal=str(refusal))
    return Reply(text=storable(said.text), whole=not said.problem)
