"""Learning one general instruction from a task that the agent failed."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from bugquarry.errors import CandidatePaused
from bugquarry.llm.replies import CallContext, Model, RateLimited, UnusableReply
from bugquarry.records import Grade, Record, Task
from bugquarry.templates import render
from bugquarry.text import printable, shorten, storable
from solvers.records import Trajectory
from solvers.skills.leaks import find_leak

MAX_INSTRUCTIONS = 25
MAX_CHARACTERS = 500
TRIES = 2


# The model's reply. A docstring would become part of the schema that it is sent.
class Update(BaseModel):
    diagnosis: str
    instruction: str | None
    replaces: int | None = Field(description="The number of the instruction that it tightens")


class Lesson(Record):
    """What became of one training task."""

    instance_id: str
    verdict: Literal["solved", "added", "tightened", "refused", "nothing learnt", "skipped"]
    diagnosis: str = ""
    instruction: str | None = None
    replaces: int | None = None
    refusals: list[str] = []


class FailedAttempt(NamedTuple):
    """What a lesson is learnt from."""

    task: Task
    trajectory: Trajectory
    grade: Grade


def has_failed(grade: Grade) -> bool:
    """Return whether a patch fails the tests, or was judged unlike the real fix."""
    return grade.status != "resolved" or grade.equivalent is False


def instructions_of(lessons: Sequence[Lesson]) -> list[str]:
    """Return the list of instructions that these lessons, in order, have made."""
    instructions: list[str] = []
    for lesson in lessons:
        if not lesson.instruction:
            continue
        if lesson.replaces and lesson.replaces <= len(instructions):
            instructions[lesson.replaces - 1] = lesson.instruction
        else:
            instructions.append(lesson.instruction)
    return instructions


def learn(
    model: Model,
    call_context: CallContext,
    attempt: FailedAttempt,
    known: list[str],
    repos: Collection[str],
) -> Lesson:
    """Ask the model to add or tighten an instruction. If that is refused, it may try once more."""
    lesson = Lesson(instance_id=attempt.task.instance_id, verdict="nothing learnt")
    for _ in range(TRIES):
        prompt = _prompt(attempt, known, lesson.refusals, model.settings.prompt_characters)
        try:
            update = model.ask(call_context, prompt, Update)
        except RateLimited:
            raise
        except (UnusableReply, CandidatePaused) as error:
            return lesson.but(diagnosis=lesson.diagnosis or str(error))
        lesson = lesson.but(diagnosis=storable(update.diagnosis))
        text = " ".join(printable(storable(update.instruction or "")).split())
        if not text or text in known:
            return lesson
        replaces = None
        if update.replaces in range(1, len(known) + 1):
            replaces = update.replaces
        refusal = _over_a_limit(text, replaces, known) or find_leak(text, attempt.task, repos)
        if not refusal:
            verdict = "tightened" if replaces else "added"
            return lesson.but(verdict=verdict, instruction=text, replaces=replaces)
        lesson = lesson.but(verdict="refused", refusals=[*lesson.refusals, shorten(refusal, 300)])
    return lesson


def _prompt(attempt: FailedAttempt, known: list[str], refusals: list[str], room: int) -> str:
    return render(
        "solvers.skills",
        "lesson.md.j2",
        task=attempt.task,
        trajectory=attempt.trajectory,
        grade=attempt.grade,
        steps=_tool_calls(attempt.trajectory),
        known=known,
        full=len(known) >= MAX_INSTRUCTIONS,
        refusals=refusals,
        longest=MAX_CHARACTERS,
        room=room,
    )


def _over_a_limit(text: str, replaces: int | None, known: list[str]) -> str | None:
    if len(text) > MAX_CHARACTERS:
        return f"it is longer than {MAX_CHARACTERS} characters"
    if not replaces and len(known) >= MAX_INSTRUCTIONS:
        return "the skill is full"
    return None


def _tool_calls(trajectory: Trajectory) -> str:
    """Return a line for each tool call that the agent made."""
    lines = []
    for message in trajectory.messages:
        for call in message.get("tool_calls", []):
            function = call["function"]
            lines.append(f"{function['name']} {shorten(function['arguments'], 200)}")
    return "\n".join(lines)
