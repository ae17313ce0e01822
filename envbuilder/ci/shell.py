"""The commands that a shell script would run, followed into make and into other scripts."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from bugquarry.git import Tree

MAX_COMMANDS = 2000
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PREFIXES = {"sudo", "env", "export", "time", "then", "else", "do", "exec", "{"}


class Command(NamedTuple):
    folder: str
    words: list[str]

    def after(self, *names: str) -> list[str] | None:
        """The words that follow these, where they all occur in this order."""
        words = iter(self.words)
        if all(any(posixpath.basename(word) == name for word in words) for name in names):
            return list(words)
        return None

    def path(self, word: str) -> str:
        """A word as a path from the top of the repository, which is the empty path."""
        path = posixpath.normpath(posixpath.join(self.folder, word))
        return "" if path == "." else path


class ShellReader:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.commands: list[Command] = []
        self.variables: dict[str, str] = {}
        self._followed: set[tuple[str, str]] = set()

    def read(self, script: str, folder: str = "") -> None:
        folder = Command("", []).path(folder)
        for words in split_commands(script):
            while words and (words[0] in _PREFIXES or _ASSIGNMENT.fullmatch(words[0])):
                if assigned := _ASSIGNMENT.fullmatch(words.pop(0)):
                    self.variables[assigned[1]] = assigned[2]
            if not words or len(self.commands) >= MAX_COMMANDS:
                continue
            command = Command(folder, words)
            self.commands.append(command)
            if words[0] == "cd" and words[1:]:
                folder = command.path(words[1])
            elif (targets := command.after("make")) is not None:
                for target in targets:
                    self._follow_make(command.path("Makefile"), target, folder)
            else:
                for path in map(command.path, words[:2]):
                    if path.endswith(".sh") and self._first_visit(path):
                        self.read(self.tree.read(path), folder)

    def _follow_make(self, path: str, target: str, folder: str) -> None:
        if not self._first_visit(path, target):
            return
        text = self.tree.read(path).replace("\\\n", " ")
        values = dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)$", text))
        text = re.sub(r"\$[({](\w+)[)}]", lambda name: values.get(name[1], name[0]), text)
        rule = rf"(?m)^{re.escape(target)} *:(?!=)([^#\n]*).*\n((?:(?:\t.*)?\n)*)"
        if found := re.search(rule, text + "\n"):
            for prerequisite in found[1].split():
                self._follow_make(path, prerequisite, folder)
            for line in found[2].replace("$(MAKE)", "make").splitlines():
                self.read(line.lstrip("\t@-+"), folder)

    def _first_visit(self, path: str, part: str = "") -> bool:
        new = path in self.tree and (path, part) not in self._followed
        self._followed.add((path, part))
        return new and len(self._followed) < 200


def split_commands(script: str) -> Iterator[list[str]]:
    """Each simple command's words, without redirections. Unreadable lines are passed over."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:
            continue
        words: list[str] = []
        redirected = False
        for token in [*tokens, ";"]:
            if re.fullmatch(r"[;&|()]+", token):
                yield words
                words, redirected = [], False
            elif re.fullmatch(r"[<>&]+", token):
                redirected = True
            elif not redirected:
                words.append(token)
