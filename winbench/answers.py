"""What a model is asked, and the code in its reply."""

import re

from bugquarry.templates import render
from bugquarry.text import storable
from envbuilder.rust.in_image.outline import parse
from winbench.image import WINDOWS_SYS
from winbench.tasks import Task

_BLOCK = re.compile(r"(?ms)(?<!/// )```[\w+, -]*\n(.*?)(?:(?<!/// )```|\Z)")
_ONLY_IMPORTS = re.compile(r"(\s*use [^;]*;)+\s*")
_SILENCER = re.compile(r"#!?\[\s*allow\s*\([\w\s:,]*\)\s*\]")
_FUNCTION = re.compile(r"\bfn\s+(\w+)")


def prompt_for(task: Task, rust: str, with_tools: bool = False) -> str:
    versions = {"rust": rust, "windows_sys": WINDOWS_SYS}
    return render("winbench", "prompt.md.j2", task=task, with_tools=with_tools, **versions)


def reply_with(code: str) -> str:
    text = re.sub(r"\n\s*\n", "\n\n", bare(code)).strip()
    return f"```rust\n{text}\n```"


def bare(code: str) -> str:
    """Without its own tests, which may not build, and its `#[allow]`s. No line moves."""
    items = parse("lib.rs", _SILENCER.sub(lambda found: "\n" * found[0].count("\n"), code))
    kept = ("\n" * it.text.count("\n") if it.is_test else it.text for it in items.children)
    return "".join(kept) + items.tail


def code_in(reply: str, task: Task) -> str:
    """The last block that defines the wanted function; failing that, the first; or the reply."""
    text = storable(reply.rpartition("</think>")[2]).replace("\r\n", "\n")
    blocks: list[str] = _BLOCK.findall(text) or [text]
    wanted = _FUNCTION.findall(task.opening or task.prompt)[:1]
    defining = [b for b in blocks if any(re.search(rf"fn\s+{n}\b[^`]*\{{", b) for n in wanted)]
    if not defining:
        return (task.opening if blocks[0].strip() else "") + blocks[0]
    imports = (b for b in blocks if _ONLY_IMPORTS.fullmatch(b) and "use " not in defining[-1])
    return "".join([*imports, defining[-1]])
