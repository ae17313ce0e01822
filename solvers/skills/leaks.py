"""Whether an instruction carries something of a task, and so would not be a general lesson."""

import re
import unicodedata
from collections.abc import Collection, Iterator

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
_EVERYONES = re.compile(r"(Value|Type|Key|Index|Attribute|Runtime|Import|Assertion)Error")


def leak_in(instruction: str, task: Task, repos: Collection[str]) -> str | None:
    """`task` is the one that it was learnt from, and `repos` are those of both sides."""
    plain = unicodedata.normalize("NFKC", instruction)
    text = "".join(letter for letter in plain if unicodedata.category(letter) != "Cf")
    finds = {
        "names an issue, a commit or an address": _issues(text, task),
        "names a path": _paths(text, task),
        "names a repository": _repositories(text, task, repos),
        "quotes the fix": _quotes(text, task),
    }
    return next((f"it {what} ({it})" for what, found in finds.items() for it in found), None)


def _issues(text: str, task: Task) -> Iterator[str]:
    yield from (found[0] for found in _ISSUE.finditer(text))
    numbers = (str(number) for number in (task.pull_number, *task.issue_numbers) if number)
    yield from (n for n in numbers if len(n) > 1 and re.search(rf"(?<!\d){n}(?!\d)", text))


def _paths(text: str, task: Task) -> Iterator[str]:
    yield from (found[0] for found in _PATH.finditer(text))
    paths = re.findall(r'(?m)^diff --git "?a/(\S+?)"? ', task.patch + "\n" + task.test_patch)
    for parts in (re.sub(r"\.\w+$", "", path).split("/") for path in paths):
        for pair in zip(parts, parts[1:], strict=False):  # noqa: RUF007
            if found := re.search(r"(?i)\b" + r"(?:[/\\.]|::)".join(map(re.escape, pair)), text):
                yield found[0]


def _repositories(text: str, task: Task, repos: Collection[str]) -> Iterator[str]:
    """However its words are joined: `gpt-engineer`, `GPT Engineer`, `gpt_engineer`."""
    names = set(task.repo.split("/")) - {"local"}
    for repo in repos:  # Another's name may be an everyday word, such as `log`.
        name = repo.partition("/")[2]
        names.add(repo if re.fullmatch("[a-z]{1,7}", name) else name)
    for name in sorted(names):
        letters = r"[\W_]?".join(re.findall(r"[^\W_]", name))
        if letters and (found := re.search(rf"(?i)(?<![^\W_]){letters}(?![^\W_])", text)):
            yield found[0]


def _quotes(text: str, task: Task) -> Iterator[str]:
    """A changed line, a run of its tokens, or a name that only code would have."""
    lines = re.findall(r"(?m)^[+-](?!\+\+ |-- )(.*)", f"{task.patch}\n{task.test_patch}")
    squeezed, runs = "".join(text.split()), set(_runs(text))
    for line in map(str.strip, lines):
        code = "".join(line.removeprefix("return ").rstrip(";:{,").split())
        is_telling = len(code) >= _SHORTEST_LINE or len(_tokens(line)) > 3
        if is_telling and re.search(r"\w", code) and code in squeezed:
            yield line
        yield from (" ".join(run) for run in _runs(line) if run in runs)
    names = set(_CODE_NAME.findall("\n".join(lines + re.findall(r"(?m)^@@.*", task.patch))))
    yield from (n for n in _CODE_NAME.findall(text) if n in names and not _EVERYONES.fullmatch(n))


def _tokens(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s`]", text.lower())


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    tokens = _tokens(text)
    return zip(*(tokens[start:] for start in range(_RUN_OF_TOKENS)), strict=False)
