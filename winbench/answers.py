"""What a model is asked, and the code in its reply."""

import re

from bugquarry.templates import render
from bugquarry.text import storable
from winbench.image import WINDOWS_SYS
from winbench.tasks import Task

_BLOCK = re.compile(r"(?ms)^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)")
_FUNCTION = re.compile(r"\bfn\s+(\w+)")


def prompt_for(task: Task, rust: str) -> str:
    return render("winbench", "prompt.md.j2", task=task, rust=rust, windows_sys=WINDOWS_SYS)


def reply_with(code: str) -> str:
    return f"```rust\n{code.strip()}\n```"


def code_in(reply: str, task: Task) -> str:
    """The last block that defines the wanted function; failing that, the first; or the reply."""
    text = storable(reply.rpartition("</think>")[2]).replace("\r\n", "\n")
    blocks = _BLOCK.findall(text) or [text]
    wanted = set(_FUNCTION.findall(task.prompt)[:1] or _FUNCTION.findall(task.opening)[-1:])
    defining = [b for b in blocks if any(re.search(rf"fn\s+{n}\b[^;`]*\{{", b) for n in wanted)]
    code: str = defining[-1] if defining else blocks[0]
    return code
