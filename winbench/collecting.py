"""An agent that solves a training task with real signatures, and the compiler's and tests' help."""

from pydantic import BaseModel, Field

from bugquarry.llm.loop import Conversation, Done, Role, Tool
from bugquarry.llm.replies import CallContext, Model
from bugquarry.progress import AttemptLog
from bugquarry.templates import render
from winbench.answers import code_in, prompt_for
from winbench.running import Bench
from winbench.signatures import Signatures
from winbench.tasks import Task


class LookUp(BaseModel):
    """Give the path and declaration of functions, types or constants of windows-sys."""

    names: list[str] = Field(
        min_length=1, max_length=20, description="A part of a name lists the names with it"
    )


class Submit(BaseModel):
    """Hand in the code. It is compiled, linted and tested."""

    code: str = Field(description="The function with its imports")


def solve(
    task: Task, bench: Bench, api: Signatures, model: Model, subject: str, max_lints: int
) -> str:
    """Code that has passed. Raises `Stalled` where the agent finds none."""

    def submit(form: Submit) -> str | Done[str]:
        verdict = bench.verdict(task, code := code_in(form.code, task))
        if verdict.is_clean(max_lints):
            return Done(code)
        cause = "it passes, but must have fewer warnings" if verdict.passed else verdict.reason
        return f"Not accepted: {cause}.\n\n{verdict.log}"

    role = Role(render("winbench", "system.md.j2", max_lints=max_lints))
    conversation = Conversation(model, CallContext("collect", subject), AttemptLog(task.name), role)
    tools: list[Tool[str]] = [
        Tool("look_up", LookUp, lambda form: "\n\n".join(map(api.look_up, form.names))),
        Tool("submit", Submit, submit),
    ]
    return conversation.run(prompt_for(task, bench.rust, with_tools=True), tools)
