"""The commands that a shell script would run, followed into make and into other scripts.

Scripts are read line by line with `shlex`, so that a line which is not shell costs only itself.
They come from mined repositories and are read on the host, which rules out tree-sitter-bash:
its version 0.25.1 crashes on some characters, and needs gigabytes for some short scripts.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from bugquarry.git import Tree

MAX_COMMANDS = 2000
_MAX_FOLLOWED = 200
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PREFIXES = {"sudo", "env", "export", "time", "then", "else", "do", "exec", "{"}
"""Words that stand before a command and do not change what it is."""
_SEPARATOR = re.compile(r"[;&|()]+")
_REDIRECTION = re.compile(r"[<>&]+")
_MAKE_VARIABLE = re.compile(r"(?m)^(\w+) *[:?]?= *(.*)$")
_MAKE_REFERENCE = re.compile(r"\$[({](\w+)[)}]")


class ShellCommand(NamedTuple):
    """A simple command, and the folder of the repository in which it runs."""

    folder: str
    words: list[str]

    def after(self, *names: str) -> list[str] | None:
        """Return the words that follow these names, or None unless all occur in this order."""
        rest = self.words
        for name in names:
            basenames = [posixpath.basename(word) for word in rest]
            if name not in basenames:
                return None
            rest = rest[basenames.index(name) + 1 :]
        return rest

    def path(self, word: str) -> str:
        """Return a word as a path from the top of the repository, which is the empty path."""
        return _path_from_top(self.folder, word)


class ShellReader:
    """Collects the commands and the variables of the scripts that it is given."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.commands: list[ShellCommand] = []
        self.variables: dict[str, str] = {}
        self._followed: set[tuple[str, str]] = set()

    def read(self, script: str, folder: str = "") -> None:
        """Add what a script runs, with the make targets and the `.sh` files that it calls."""
        folder = _path_from_top("", folder)
        for all_words in split_commands(script):
            words = self._take_prefixes(all_words)
            if not words or len(self.commands) >= MAX_COMMANDS:
                continue
            command = ShellCommand(folder, words)
            self.commands.append(command)
            if words[0] == "cd" and len(words) > 1:
                folder = command.path(words[1])
            else:
                self._follow(command)

    def _take_prefixes(self, words: list[str]) -> list[str]:
        """Record the variables that stand before a command, and return the command itself."""
        for index, word in enumerate(words):
            assignment = _ASSIGNMENT.fullmatch(word)
            if assignment:
                self.variables[assignment[1]] = assignment[2]
            elif word not in _PREFIXES:
                return words[index:]
        return []

    def _follow(self, command: ShellCommand) -> None:
        targets = command.after("make")
        if targets is not None:
            for target in targets:
                self._follow_make(command.path("Makefile"), target, command.folder)
            return
        for word in command.words[:2]:  # As in `./test.sh` or `bash test.sh`.
            path = command.path(word)
            if path.endswith(".sh") and self._first_visit(path):
                self.read(self.tree.read(path), command.folder)

    def _follow_make(self, makefile: str, target: str, folder: str) -> None:
        if not self._first_visit(makefile, target):
            return
        text = _with_variables_filled(self.tree.read(makefile))
        pattern = rf"(?m)^{re.escape(target)} *:(?!=)([^#\n]*).*\n((?:(?:\t.*)?\n)*)"
        rule = re.search(pattern, text + "\n")
        if not rule:
            return
        prerequisites, recipe = rule.groups()
        for prerequisite in prerequisites.split():
            self._follow_make(makefile, prerequisite, folder)
        for line in recipe.replace("$(MAKE)", "make").splitlines():
            self.read(line.lstrip("\t@-+"), folder)

    def _first_visit(self, path: str, target: str = "") -> bool:
        """Mark a script or a make target as followed, and return whether to read it now."""
        is_new = path in self.tree and (path, target) not in self._followed
        self._followed.add((path, target))
        return is_new and len(self._followed) < _MAX_FOLLOWED


def split_commands(script: str) -> Iterator[list[str]]:
    """Yield each simple command's words, up to its first redirection."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:  # A quote is not closed on this line.
            continue
        words: list[str] = []
        redirected = False
        for token in tokens:
            if _SEPARATOR.fullmatch(token):
                yield words
                words = []
                redirected = False
            elif _REDIRECTION.fullmatch(token):
                redirected = True
            elif not redirected:
                words.append(token)
        yield words


def _with_variables_filled(makefile: str) -> str:
    text = makefile.replace("\\\n", " ")
    values = dict(_MAKE_VARIABLE.findall(text))
    return _MAKE_REFERENCE.sub(lambda reference: values.get(reference[1], reference[0]), text)


def _path_from_top(folder: str, word: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, word))
    return "" if path == "." else path
