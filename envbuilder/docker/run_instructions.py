"""Writing a script as a Dockerfile's RUN instructions, and reading it back.

Linux allows 128 KiB in one argument and 2 MiB in all of a command's, and a Dockerfile's line may
hold 64 KiB. A script with a lock file in it can exceed each of these.
"""

import json
from functools import lru_cache

_MAX_ARGUMENT_BYTES = (128 << 10) - 1
_MAX_LINE_BYTES = (64 << 10) - 2
# A character takes up to 4 bytes in an argument, and up to 12 once it is escaped in a line.
_LINE_CHARACTERS = 4_000
_ARGUMENT_CHARACTERS = 30_000
_INSTRUCTION_CHARACTERS = 400_000
_FILE = "/bugquarry-layer.sh"
_APPEND = f'RUN ["bash", "-ec", "printf %s \\"$@\\" >>{_FILE}", "bash", "\\'
_RUN_THE_FILE = f'RUN ["bash", "-ec", "bash -e {_FILE}; rm {_FILE}"]'


def as_one_argument(script: str) -> list[str]:
    """Return the lines of one instruction that hands bash the whole script."""
    lines = [f"{_escape(line)}\\" for line in script.splitlines(keepends=True)]
    return ['RUN ["bash", "-ec", "\\', *lines, '"]']


def within_limits(script: str) -> list[str]:
    """Return the lines that run a script. A large one is first written to a file, in pieces."""
    if len(script.encode(errors="replace")) <= _MAX_ARGUMENT_BYTES:
        lines = as_one_argument(script)
        if max(map(len, lines)) <= _MAX_LINE_BYTES:
            return lines
    lines = []
    for part in _cut(script, _INSTRUCTION_CHARACTERS):
        lines += _appending(part)
    return [*lines, _RUN_THE_FILE]


def script_in(instructions: str) -> str:
    """Return the script that these RUN instructions run. Raises `ValueError` for other text."""
    joined = instructions.replace("\\\n", "").split("\n")
    commands = [json.loads(instruction.removeprefix("RUN ")) for instruction in joined]
    if len(commands) == 1:
        return "".join(commands[0][2:])
    return "".join(argument for command in commands for argument in command[4:])


def _appending(text: str) -> list[str]:
    """Return the lines of one instruction that adds this text to the file."""
    lines = [_APPEND]
    for argument in _cut(text, _ARGUMENT_CHARACTERS):
        for line in argument.splitlines(keepends=True):
            lines += _continued_lines(line)
        lines.append('", "\\')
    return [*lines[:-1], '"]']


@lru_cache(maxsize=1024)  # A lock file repeats many of its lines.
def _continued_lines(line: str) -> tuple[str, ...]:
    """Return a line of a script as Dockerfile lines, each of which goes on in the next."""
    lines = []
    for piece in _cut(line, _LINE_CHARACTERS):
        escaped = _escape(piece)
        # BuildKit does not take a backslash for a continuation where another comes before it.
        if piece.endswith("\\"):
            escaped = escaped.removesuffix("\\\\") + "\\u005c"
        lines.append(escaped + "\\")
    return tuple(lines)


def _cut(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def _escape(line: str) -> str:
    """Return a line as the inside of a JSON string."""
    escaped = json.dumps(line)[1:-1]
    # Docker would drop a line that starts with "#", even in the middle of an instruction.
    if escaped.lstrip(" ").startswith("#"):
        return escaped.replace("#", "\\u0023", 1)
    return escaped
