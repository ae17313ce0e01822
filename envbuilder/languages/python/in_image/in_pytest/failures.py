"""What is reported of a test that failed or was skipped."""

from subprocess import CalledProcessError
from typing import Any, List, Optional, Union

MAX_MESSAGE = 1500
MAX_LINE = 600
MAX_COMMAND_LINES = 5


def message_of(report: Any) -> str:
    """Return the end of a report's traceback, or the reason for its skip."""
    text = report.longrepr
    if isinstance(text, tuple):
        text = text[2]  # A skip has a path, a line and a reason.
    lines = [line[:MAX_LINE] for line in str(text).split("\n")]
    return "\n".join(lines)[-MAX_MESSAGE:]


def command_errors(error: BaseException, report: Any) -> str:
    """Return what to add to a message if a command failed, as Python names only its exit status.

    The last line is marked as pytest marks an error, so it counts as the cause.
    """
    if not isinstance(error, CalledProcessError):
        return ""
    # Unless the test has caught the command's stderr, pytest has, along with the test's own.
    stderr = report.capstderr if error.stderr is None else error.stderr
    endings = [lines for lines in map(_last_lines, (stderr, error.output)) if lines]
    if not endings:
        return ""
    lines = [line for ending in endings for line in ending]
    last = " | ".join(ending[-1] for ending in endings)
    cause = f"E   a command ended with status {error.returncode}, after the output: {last}"
    return "\n".join(["", "The output ended:", *lines, "", cause])


def _last_lines(output: Union[str, bytes, None]) -> List[str]:
    text = output.decode(errors="replace") if isinstance(output, bytes) else output or ""
    return [line[:MAX_LINE] for line in text.strip().splitlines()[-MAX_COMMAND_LINES:]]


def kind_of_skip(message: str) -> Optional[str]:
    """Return `import` for a skip by `importorskip`. Such a test may run in a better environment."""
    if "could not import" in message:
        return "import"
    return None
