"""An agent that solves a training task. It can look up the API, and sees its tests' output."""

from pydantic import BaseModel, Field

from bugquarry.llm.loop import Conversation, Done, Role, Tool
from bugquarry.llm.replies import CallContext, Model
from bugquarry.progress import AttemptLog
from bugquarry.templates import render
from winbench.answers import code_in, prompt_for
from winbench.running import WineRunner
from winbench.signatures import Signatures
from winbench.tasks import WinTask


class LookUp(BaseModel):
    """Give the path and declaration of functions, types or constants of windows-sys."""

    names: list[str] = Field(
        min_length=1, max_length=20, description="A part of a name lists the names with it"
    )


class Submit(BaseModel):
    """Hand in the code. It is compiled, linted and tested."""

    code: str = Field(description="The function with its imports")


def solve(
    task: WinTask, runner: WineRunner, api: Signatures, model: Model, subject: str, max_lints: int
) -> str:
    """Return code that has passed. Raises `Stalled` if the agent finds none."""

    def look_up(form: LookUp) -> str:
        return "\n\n".join(api.look_up(name) for name in form.names)

    def submit(form: Submit) -> str | Done[str]:
        code = code_in(form.code, task)
        result = runner.run(task, code)
        if result.is_clean(max_lints):
            return Done(code)
        cause = "it passes, but must have fewer warnings" if result.passed else result.reason
        return f"Not accepted: {cause}.\n\n{result.log}"

    role = Role(render("winbench", "system.md.j2", max_lints=max_lints))
    conversation = Conversation(model, CallContext("collect", subject), AttemptLog(task.name), role)
    tools: list[Tool[str]] = [
        Tool("look_up", LookUp, look_up),
        Tool("submit", Submit, submit),
    ]
    return conversation.run(prompt_for(task, runner.rust_version, with_tools=True), tools)
