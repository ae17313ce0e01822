"""Finding what an instruction gives away of a task, which makes it no general lesson."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import pairwise

from bugquarry.records import Task

_SHORTEST_LINE = 12
_RUN_OF_TOKENS = 6
_ISSUE = re.compile(
    r"(?i)#\s?\d+|\b(issue|pull request|pull|pr|bug|ticket|gh)[\s-]*(no\.?|number)?\s*\d+"
    r"|\w+://\S+|\bwww\.\S+|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b"
)
_PATH = re.compile(
    r"(?i)[\w/\\.-]*\w\.(pyi?|rs|toml|lock|cfg|ini|ya?ml|jsonl?|md|rst|txt|sh|j2|[jt]sx?|html)\b"
    r"|(?<![\w)`'\"])(\.{0,2}|~)/\w[\w./-]*|\b(src|lib|crates|tests?|docs|examples)[/\\]\w*"
    r"|[\w-]+/(?=\s|$|[`'\"])"
)
_CODE_NAME = re.compile(
    r"\b(?:[A-Za-z0-9]+_\w+|_[A-Za-z]\w+|[A-Z]?[a-z0-9]+[A-Z]\w+|[A-Z]{2,}[a-z]{2}\w*)\b"
)
_COMMON_NAME = re.compile(r"(Value|Type|Key|Index|Attribute|Runtime|Import|Assertion)Error")


def find_leak(instruction: str, task: Task, repos: Collection[str]) -> str | None:
    """Return the first thing that an instruction gives away, as a reason to refuse it.

    `task` is the one that it was learnt from. `repos` are those of training and testing alike.
    """
    plain = unicodedata.normalize("NFKC", instruction)
    text = "".join(letter for letter in plain if unicodedata.category(letter) != "Cf")
    checks = {
        "names an issue, a commit or an address": _issues(text, task),
        "names a path": _paths(text, task),
        "names a repository": _repositories(text, task, repos),
        "quotes the fix": _quotes(text, task),
    }
    for fault, matches in checks.items():
        first = next(matches, None)
        if first is not None:
            return f"it {fault} ({first})"
    return None


def _issues(text: str, task: Task) -> Iterator[str]:
    for match in _ISSUE.finditer(text):
        yield match[0]
    for number in (task.pull_number, *task.issue_numbers):
        if number and number >= 10 and re.search(rf"(?<!\d){number}(?!\d)", text):
            yield str(number)


def _paths(text: str, task: Task) -> Iterator[str]:
    """Yield what looks like a path, and any two neighbouring parts of a path of the fix."""
    for path_like in _PATH.finditer(text):
        yield path_like[0]
    for path in re.findall(r'(?m)^diff --git "?a/(\S+?)"? ', f"{task.patch}\n{task.test_patch}"):
        parts = re.sub(r"\.\w+$", "", path).split("/")
        for outer, inner in pairwise(parts):
            match = re.search(rf"(?i)\b{re.escape(outer)}(?:[/\\.]|::){re.escape(inner)}", text)
            if match:
                yield match[0]


def _repositories(text: str, task: Task, repos: Collection[str]) -> Iterator[str]:
    """Yield repositories' names, however joined: `gpt-engineer`, `GPT Engineer`, `gpt_engineer`."""
    names = set(task.repo.split("/")) - {"local"}
    for repo in repos:
        name = repo.partition("/")[2]
        if re.fullmatch("[a-z]{1,7}", name):
            names.add(repo)  # Alone, it may be an everyday word, such as `log`.
        else:
            names.add(name)
    for name in sorted(names):
        letters = r"[\W_]?".join(re.findall(r"[^\W_]", name))
        match = re.search(rf"(?i)(?<![^\W_]){letters}(?![^\W_])", text)
        if letters and match:
            yield match[0]


def _quotes(text: str, task: Task) -> Iterator[str]:
    """Yield the fix's changed lines, runs of their tokens, and names that only code would have."""
    lines = re.findall(r"(?m)^[+-](?!\+\+ |-- )(.*)", f"{task.patch}\n{task.test_patch}")
    without_spaces = "".join(text.split())
    runs_in_text = set(_token_runs(text))
    for line in map(str.strip, lines):
        code = "".join(line.removeprefix("return ").rstrip(";:{,").split())
        is_distinctive = len(code) >= _SHORTEST_LINE or len(_tokens(line)) > 3
        if is_distinctive and re.search(r"\w", code) and code in without_spaces:
            yield line
        for run in _token_runs(line):
            if run in runs_in_text:
                yield run
    hunk_headers = re.findall(r"(?m)^@@.*", task.patch)
    names_in_fix = set(_CODE_NAME.findall("\n".join(lines + hunk_headers)))
    for name in _CODE_NAME.findall(text):
        if name in names_in_fix and not _COMMON_NAME.fullmatch(name):
            yield name


def _tokens(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s`]", text.lower())


def _token_runs(text: str) -> Iterator[str]:
    tokens = _tokens(text)
    for start in range(len(tokens) - _RUN_OF_TOKENS + 1):
        yield " ".join(tokens[start : start + _RUN_OF_TOKENS])
