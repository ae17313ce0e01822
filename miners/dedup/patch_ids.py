"""An id for what a fix does to the code, which a fork, a backport and a re-land all share.

It is a hash of the added and removed lines. Context, tests, docs and comments are left out, since
they differ between copies. Ids are stored, so a change here needs a migration that clears them.
For that reason the patterns below are fixed heuristics, which apply to every language alike.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

from bugquarry.git import git, posix_pattern
from envbuilder.languages.registry import languages
from miners.commits import resolve

_BATCH_SIZE = 250
_FEW_LINES = 6
"""A change this small may recur in another function as another fix, so its id covers the place."""
_DEFINITION = r"(pub[^ ]* )?(unsafe |async |const )*(class|def|fn|impl|trait|mod|struct|enum)[ <]"
_ENCLOSING_HEADINGS = (
    rf"^({_DEFINITION}.*)",
    rf"^(({_DEFINITION}| +(pub[^ ]* )?(unsafe )?(class|impl|trait)[ <]).*)",
)
"""Patterns for other headings: the outermost definition, and the nearest class or `impl`."""
_DIFF_SEPARATOR = re.compile(rb"(?m)^[0-9a-f]{40,64} [0-9a-f]{40,64}\n")
_NOT_CODE = re.compile(
    rb"(?i)(^|/)(tests?|testing|docs?|changelog\.d|changes|news|newsfragments)/"
    rb"|(^|/)(test_[^/]*|[^/]*_tests?\.\w+|tests?\.\w+|conftest\.py)$"
    rb"|(^|/)(changelog|changes|history|news|authors|contributors)(\.txt)?$|\.(mdx?|rst|lock)$"
)
_INLINE_TEST = re.compile(rb"(?m)^\+\s*#\[(cfg\(test\)|(\w+::)?test\b)")
_CHANGED_LINE = re.compile(rb"(?m)^[+-](?![ \t]*(?:#(?: |$)|//))[ \t]*\S(?:.*\S)?")
"""An added or removed line that is neither blank nor a comment."""
_BLOB = re.compile(rb"(?m)^index \w+\.\.(\w+)")


def patch_ids(clone: Path, changes: Sequence[tuple[str, str]]) -> Iterator[str | None]:
    """Yield the id of each change, given as its commits before and after.

    It is None where the clone lacks one of them. Raises `GitError` if the clone cannot be read.
    """
    trees = resolve(clone, (commit for change in changes for commit in change), "tree")
    for start in range(0, len(changes), _BATCH_SIZE):
        batch = changes[start : start + _BATCH_SIZE]
        readable = [(before, after) for before, after in batch if {before, after} <= trees.keys()]
        found = _ids(clone, [(trees[before], trees[after]) for before, after in readable])
        ids = dict(zip(readable, found, strict=True))
        yield from (ids.get(change) for change in batch)


def file_names(clone: Path, changes: Sequence[tuple[str, str]]) -> list[set[bytes]]:
    """Return the files that may count for each change's id. That is far quicker than the ids.

    Two changes with the same id share one of these names.
    """
    trees = resolve(clone, (commit for change in changes for commit in change), "tree")
    readable = [change for change in changes if set(change) <= trees.keys()]
    pairs = "".join(f"{trees[before]} {trees[after]}\n" for before, after in readable).encode()
    listing = ("-c", "core.quotePath=true", "diff-tree", "--stdin", "-r", "--name-only")
    listed = _DIFF_SEPARATOR.split(git(clone, *listing, stdin=pairs))[1:]
    names = {}
    for change, lines in zip(readable, listed, strict=True):
        names[change] = set(map(_short_name, _counted_paths(lines.replace(b'"', b"").splitlines())))
    return [names.get(change, set()) for change in changes]


def _counted_paths(paths: list[bytes]) -> list[bytes]:
    """Return the paths of code, or all paths if none is code."""
    return [path for path in paths if not _NOT_CODE.search(path)] or paths


def _short_name(path: bytes) -> bytes:
    """Return a path's last two parts, as a package may have moved into src/."""
    return b"/".join(path.split(b"/")[-2:])


def _ids(clone: Path, trees: list[tuple[str, str]]) -> list[str]:
    """Return each change's id. That of a small change also covers its enclosing classes."""
    ids = [patch_id(patch) for patch in _patches(clone, trees)]
    small = [index for index, found in enumerate(ids) if found != lines_part(found)]
    if not small:
        return ids
    for heading in _ENCLOSING_HEADINGS:
        patches = _patches(clone, [trees[index] for index in small], heading)
        for index, patch in zip(small, patches, strict=True):
            ids[index] += patch_id(patch).removeprefix(lines_part(ids[index]))
    return ids


def patch_id(patch: bytes, *, names_functions: bool = True) -> str:
    """Return a patch's id, or "" if it changes nothing that counts.

    Pass `names_functions=False` unless its hunks are headed as `patch_ids` heads them.
    """
    files = {}
    for section in (b"\n" + patch).split(b"\ndiff --git ")[1:]:
        path = section.partition(b"\n")[0].replace(b'"', b"").rpartition(b" b/")[2]
        files[path] = section
    lines = []
    functions = set()
    for path in _counted_paths(list(files)):
        name = _short_name(path)
        for function, changed in _hunks(files[path]):
            lines += [name + line for line in changed]
            functions.add(function)
    if not lines:
        return ""
    if names_functions and len(lines) <= _FEW_LINES:
        return f"{_digest(lines)}-{_digest(functions)}"
    return _digest(lines)


def lines_part(patch_id: str) -> str:
    """Return the part of an id that stands for the changed lines."""
    return patch_id.partition("-")[0]


def is_same_fix(one: str, other: str) -> bool:
    """Return whether two ids agree, in their lines and in their places if both name any."""
    if not one or not other:
        return False
    return one.startswith(other) or other.startswith(one)


def _hunks(section: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
    """Yield the function and the changed lines of each hunk. A binary file has its blob."""
    header, *hunks = section.split(b"\n@@ ")
    if not hunks:
        yield b"", _BLOB.findall(header)
    for hunk in hunks:
        heading, _, body = hunk.partition(b"\n")
        code = _INLINE_TEST.split(body, maxsplit=1)[0]
        changed = _CHANGED_LINE.findall(code)
        if changed:
            yield _name_in(heading.partition(b"@@")[2].strip()), changed


def _name_in(definition: bytes) -> bytes:
    """Return a definition's first line without what may differ between branches."""
    definition = re.sub(rb"^pub\S* ", b"", definition)
    if re.match(rb"(unsafe )?impl\b", definition):
        return definition.rstrip(b" {")
    return definition.partition(b"(")[0].rstrip(b" :{")


def _digest(texts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join(sorted(texts))).hexdigest()[:24]


def _diff_drivers() -> dict[str, str]:
    """Return git's diff driver by file suffix. It heads each hunk with the enclosing function."""
    drivers: dict[str, str] = {}
    for language in languages():
        if language.git_diff_driver:
            drivers |= dict.fromkeys(language.suffixes, language.git_diff_driver)
    return drivers


def _patches(clone: Path, trees: list[tuple[str, str]], heading: str = "") -> list[bytes]:
    """Return each change's patch. `heading` matches the lines that are to head its hunks."""
    drivers = _diff_drivers()
    headings = []
    if heading:
        for driver in dict.fromkeys(drivers.values()):
            headings += ["-c", f"diff.{driver}.xfuncname={posix_pattern(heading)}"]
    # As a bare repository, so that a work tree's .gitattributes has no say.
    folder = clone / ".git" if (clone / ".git").is_dir() else clone
    tree_pairs = "".join(f"{before} {after}\n" for before, after in trees).encode()
    with NamedTemporaryFile("w") as attributes:
        for suffix, driver in drivers.items():
            attributes.write(f"*{suffix} diff={driver}\n")
        attributes.flush()
        output = git(
            folder,
            *("-c", "core.bare=true", "-c", f"core.attributesFile={attributes.name}"),
            *("-c", "core.bigFileThreshold=1m", "-c", "core.quotePath=true"),
            *headings,
            *("diff-tree", "--stdin", "-r", "-p", "-U0", "--full-index", "-M", "-l100"),
            stdin=tree_pairs,
        )
    return _DIFF_SEPARATOR.split(output)[1:]
