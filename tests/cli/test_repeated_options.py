"""No command drops one of two values in silence."""

import pytest
import typer
from typer.core import TyperGroup, TyperOption

from bugquarry.errors import UsageError
from cli.main import app

ROOT = typer.main.get_command(app)


def single_valued_options(command, words=()):
    if isinstance(command, TyperGroup):
        for name, below in command.commands.items():
            yield from single_valued_options(below, (*words, name))
    for option in command.params:
        if isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
            yield words, option.opts[0]


def resolve(*words):
    return ROOT.resolve_command(typer.Context(ROOT), list(words))[0]


def test_every_option_that_takes_one_value_refuses_two():
    options = list(single_valued_options(ROOT))
    assert (("export", "harbor"), "--out") in options
    for words, option in options:
        with pytest.raises(UsageError, match=f"{option} takes one value"):
            resolve(*words, option, "1", f"{option}=2")


def test_repeats_that_lose_nothing_are_allowed():
    assert resolve("grade", "--id", "a", "--id", "b", "--json", "--json") == "grade"
    assert resolve("report", "--home", "a", "--home", "a") == "report"
    assert resolve("trace", ".", "--", "cargo", "--timeout", "1", "--timeout", "2") == "trace"


def test_two_releases_are_a_wrong_call_that_shows_neither(bugquarry):
    done = bugquarry("report", "--release", "a", "--release", "b?token=hunter2", status=2)
    assert "--release takes one value" in done.stderr
    assert "hunter2" not in done.stderr
