"""Writing a task's prompt, and finding the code in a model's reply."""

import re

from bugquarry.templates import render
from bugquarry.text import storable
from envbuilder.languages.rust.in_image.outline import parse
from winbench.image import WINDOWS_SYS
from winbench.tasks import WinTask

_BLOCK = re.compile(r"(?ms)(?<!/// )(```|^~~~)[^\n`~]*\n(.*?)(?:(?<!/// )\1|\Z)")
_ONLY_IMPORTS = re.compile(r"(\s*use [^;]*;)+\s*")
_ALLOW = re.compile(r"#!?\[\s*(?:cfg_attr\b[^\]#]*\b)?allow\s*\([\w\s:,]*\)[\s,)]*\]")
_FUNCTION = re.compile(r"\bfn\s+(\w+)")
_MAX_BLOCKS = 20


def prompt_for(task: WinTask, rust_version: str, with_tools: bool = False) -> str:
    """Return what a model is asked. An agent `with_tools` is not told to reply with code."""
    versions = {"rust": rust_version, "windows_sys": WINDOWS_SYS}
    return render("winbench", "prompt.md.j2", task=task, with_tools=with_tools, **versions)


def reply_with(code: str) -> str:
    """Return the reply that a training example shows for this code."""
    text = re.sub(r"\n\s*\n", "\n\n", without_tests_and_allows(code)).strip()
    return f"```rust\n{text}\n```"


def without_tests_and_allows(code: str) -> str:
    """Return code without its own tests, which may not build, and without its `#[allow]`s.

    No line moves, so that the compiler's line numbers still fit.
    """
    file = parse("lib.rs", _ALLOW.sub(lambda match: _blank_lines(match[0]), code))
    text = ""
    for item in file.children:
        if item.is_test:
            text += _blank_lines(item.text)
        else:
            text += item.text
    return text + file.tail


def code_in(reply: str, task: WinTask) -> str:
    """Return the last code block that defines the wanted function, with what it needs of others.

    If no block defines it, return the first block, or else the whole reply.
    """
    text = storable(reply.rpartition("</think>")[2]).replace("\r\n", "\n")
    blocks: list[str] = [block for _, block in _BLOCK.findall(text)] or [text]
    wanted = _FUNCTION.search(task.opening or task.prompt)
    defining = [block for block in blocks if wanted and _defines(block, wanted[1])]
    if not defining:
        if blocks[0].strip():
            return task.opening + blocks[0]
        return blocks[0]
    code = defining[-1]
    others = [block for block in blocks if block not in defining]
    for block in reversed(others[:_MAX_BLOCKS]):
        code += _needed_items(code, block)
    return code


def _blank_lines(text: str) -> str:
    return "\n" * text.count("\n")


def _defines(block: str, name: str) -> bool:
    text = re.sub(r"//.*", "", block)
    signature = re.search(rf"\bfn\s+{name}\b", text)
    return signature is not None and "{" in text[signature.end() :]


def _needed_items(code: str, block: str) -> str:
    """Return another block's new items, if it holds the code's imports or a name that it uses."""
    known = {item.key for item in parse("lib.rs", code).children}
    items = [item for item in parse("lib.rs", block).children if item.key not in known]
    words = set(re.findall(r"\w+", code))
    holds_the_imports = _ONLY_IMPORTS.fullmatch(block) and "use" not in words
    if holds_the_imports or any(item.name in words for item in items):
        return "".join(item.text for item in items)
    return ""
