"""What a model is asked, and the code in its reply."""

import re

from bugquarry.templates import render
from bugquarry.text import storable
from envbuilder.languages.rust.in_image.outline import parse
from winbench.image import WINDOWS_SYS
from winbench.tasks import Task

_BLOCK = re.compile(r"(?ms)(?<!/// )(```|^~~~)[^\n`~]*\n(.*?)(?:(?<!/// )\1|\Z)")
_ONLY_IMPORTS = re.compile(r"(\s*use [^;]*;)+\s*")
_SILENCER = re.compile(r"#!?\[\s*(?:cfg_attr\b[^\]#]*\b)?allow\s*\([\w\s:,]*\)[\s,)]*\]")
_FUNCTION = re.compile(r"\bfn\s+(\w+)")
_MAX_BLOCKS = 20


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
    blocks: list[str] = [block for _, block in _BLOCK.findall(text)] or [text]
    wanted = _FUNCTION.findall(task.opening or task.prompt)[:1]
    defining = [block for block in blocks if any(_defines(block, name) for name in wanted)]
    if not defining:
        return (task.opening if blocks[0].strip() else "") + blocks[0]
    code = defining[-1]
    for block in reversed([block for block in blocks if block not in defining][:_MAX_BLOCKS]):
        code += _lacking(code, block)
    return code


def _defines(block: str, name: str) -> bool:
    found = re.search(rf"\bfn\s+{name}\b", text := re.sub(r"//.*", "", block))
    return bool(found and "{" in text[found.end() :])


def _lacking(code: str, block: str) -> str:
    """What another block adds, if it holds the code's imports or something that the code names."""
    known = {item.key for item in parse("lib.rs", code).children}
    items = [item for item in parse("lib.rs", block).children if item.key not in known]
    words = set(re.findall(r"\w+", code))
    imports = _ONLY_IMPORTS.fullmatch(block) and "use" not in words
    needed = imports or any(item.name in words for item in items)
    return "".join(item.text for item in items) if needed else ""
