"""Measuring a model on winbench's tasks."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from bugquarry.errors import Paused, UsageError
from bugquarry.model.replies import Errand, Unusable
from bugquarry.records import Record, WinSample
from bugquarry.settings import Settings, load_settings
from bugquarry.text import storable
from bugquarry.usage import holding
from envbuilder.engine import Engine
from flows.decorator import flow
from flows.judging import model_for
from flows.winbench.steps import outcome_of, run_each, sample_of, store, tasks_for
from winbench.answers import code_in, prompt_for
from winbench.running import Bench
from winbench.scoring import GroupScore, scores
from winbench.tasks import Task
from winbench.writers import Draw, Replies, Reply, Sampling, check_extra, weights_of, write_locally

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
    """The model is `local`, or else the endpoint's. With `fresh`, no earlier reply is used."""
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
    return measure(tasks, Bench(Engine(settings)), local, adapter, sampling or Sampling(), fresh)


def measure(
    tasks: Sequence[Task],
    bench: Bench,
    local: str | None,
    adapter: Path | None,
    sampling: Sampling,
    fresh: bool = False,
) -> Evaluation:
    settings = bench.engine.settings
    tokens = sampling.max_tokens or (LOCAL_TOKENS if local else settings.reply_tokens)
    sampling = sampling.but(temperature=sampling.heat, max_tokens=tokens)
    name = f"{local}+{adapter}" if adapter else local or settings.needed_model()
    source = (
        [weights_of(local), weights_of(adapter)] if local else [str(settings.openai_base_url), name]
    )
    replies = Replies(settings.home, source, sampling.heat, tokens)
    draws = [(t, (prompt_for(t, bench.rust), n)) for t in tasks for n in range(sampling.samples)]
    if fresh:
        for _, draw in draws:
            replies.forget(draw)
    due = [draw for _, draw in draws if replies.get(draw) is None]
    if local:
        for draw, reply in write_locally(local, adapter, due, sampling.heat, tokens):
            replies.put(draw, reply)
    endpoint = None if local else model_for(settings.model_copy(update={"reply_tokens": tokens}))

    def tried(task: Task, draw: Draw) -> WinSample:
        if (reply := replies.get(draw)) is None:
            if not endpoint:
                raise Paused("It was interrupted. The same command goes on.")
            errand = Errand("winbench", f"winbench {replies.digest} {task.name} {draw[1]}")
            try:
                said = endpoint.write(errand, draw[0], sampling.heat)
                reply = Reply(text=storable(said.text), whole=not said.problem)
            except Unusable:
                reply = Reply(text="", whole=False)
            replies.put(draw, reply)
        verdict = bench.verdict(task, code := code_in(reply.text, task))
        return sample_of(
            task, code, verdict, run=replies.digest, purpose="eval", model=name, number=draw[1]
        )

    work = {f"{task.name} #{draw[1] + 1}": partial(tried, task, draw) for task, draw in draws}
    store(samples := run_each(work, outcome_of, settings), settings)
    groups = scores(samples, sampling.max_lints)
    cut = sum(not it.whole for _, draw in draws if (it := replies.get(draw)))
    return Evaluation(
        model=name,
        run=replies.digest,
        sampling=sampling,
        groups=groups,
        cut_off=cut,
        reused=len(draws) - len(due),
    )
