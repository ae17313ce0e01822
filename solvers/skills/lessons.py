"""Learning one general instruction from a task that the agent failed."""

from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from bugquarry.errors import CandidatePaused
from bugquarry.llm.replies import CallContext, Model, RateLimited, Unusable
from bugquarry.records import Grade, Record, Task
from bugquarry.templates import render
from bugquarry.text import printable, shorten, storable
from solvers.records import Trajectory
from solvers.skills.leaks import leak_in

MAX_INSTRUCTIONS = 25
MAX_CHARACTERS = 500
TRIES = 2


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


def has_failed(grade: Grade) -> bool:
    return grade.status != "resolved" or grade.equivalent is False


def instructions_of(lessons: Sequence[Lesson]) -> list[str]:
    found: list[str] = []
    for lesson in lessons:
        if lesson.instruction:
            at = lesson.replaces - 1 if lesson.replaces else len(found)
            found[at : at + 1] = [lesson.instruction]
    return found


def learn(
    model: Model,
    call_context: CallContext,
    failure: tuple[Task, Trajectory, Grade],
    known: list[str],
    repos: Collection[str],
) -> Lesson:
    """A refused update may be written once more."""
    task, trajectory, grade = failure
    lesson = Lesson(instance_id=task.instance_id, verdict="nothing learnt")
    for _ in range(TRIES):
        prompt = render(
            "solvers.skills",
            "lesson.md.j2",
            task=task,
            it=trajectory,
            grade=grade,
            steps=_steps(trajectory),
            known=known,
            full=len(known) >= MAX_INSTRUCTIONS,
            refusals=lesson.refusals,
            longest=MAX_CHARACTERS,
            room=model.settings.prompt_characters,
        )
        try:
            update = model.ask(call_context, prompt, Update)
        except RateLimited:
            raise
        except (Unusable, CandidatePaused) as error:
            return lesson.but(diagnosis=lesson.diagnosis or str(error))
        lesson = lesson.but(diagnosis=storable(update.diagnosis))
        text = " ".join(printable(storable(update.instruction or "")).split())
        if not text or text in known:
            return lesson
        replaces = update.replaces if update.replaces in range(1, len(known) + 1) else None
        if not (fault := _fault(text, replaces, known) or leak_in(text, task, repos)):
            verdict = "tightened" if replaces else "added"
            return lesson.but(verdict=verdict, instruction=text, replaces=replaces)
        lesson = lesson.but(verdict="refused", refusals=[*lesson.refusals, shorten(fault, 300)])
    return lesson


def _fault(text: str, replaces: int | None, known: list[str]) -> str | None:
    if len(text) > MAX_CHARACTERS:
        return f"it is longer than {MAX_CHARACTERS} characters"
    return "the skill is full" if not replaces and len(known) >= MAX_INSTRUCTIONS else None


def _steps(trajectory: Trajectory) -> str:
    calls = (c["function"] for each in trajectory.messages for c in each.get("tool_calls", []))
    return "\n".join(f"{call['name']} {shorten(call['arguments'], 200)}" for call in calls)
