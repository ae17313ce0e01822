"""Refusing two values for an option that takes one. Typer would keep the last, in silence."""

from copy import copy
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from bugquarry.errors import UsageError


class CheckedGroup(TyperGroup):
    """The root of the command line. It checks the options of every command below it."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Find the command that the words name, having checked its options."""
        command: Any = self
        words = list(args)
        while isinstance(command, TyperGroup) and words:
            command = command.get_command(ctx, words.pop(0))
        if isinstance(command, TyperCommand):
            _refuse_repeats(command, words)
        return super().resolve_command(ctx, args)


def _refuse_repeats(command: TyperCommand, words: list[str]) -> None:
    """Raise `UsageError` at a wrong repeat. To see one, parse as if any option could repeat."""
    lenient = copy(command)
    lenient.params = [copy(parameter) for parameter in command.params]
    single_valued = []
    for option in lenient.params:
        if isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
            option.multiple = True
            single_valued.append(option)
    context = typer.Context(lenient, resilient_parsing=True)
    values, _, _ = lenient.make_parser(context).parse_args(words)
    for option in single_valued:
        distinct_values = set(values.get(option.name or "", []))
        if len(distinct_values) > 1:
            raise UsageError(
                f"{option.opts[0]} takes one value, but is given more than once. "
                "Give it once, or run the command once for each value."
            )
