"""What is reported of a test that failed or was skipped."""

from subprocess import CalledProcessError
from typing import Any, Optional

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

    The command's last line is marked as pytest marks an error, so it counts as the cause.
    """
    if not isinstance(error, CalledProcessError):
        return ""
    output = error.stderr or report.capstderr or error.output or ""
    if isinstance(output, bytes):
        output = output.decode(errors="replace")
    lines = [line[:MAX_LINE] for line in output.strip().splitlines()[-MAX_COMMAND_LINES:]]
    if not lines:
        return ""
    return "\n".join(["", "The command's output ended:", *lines[:-1], f"E   {lines[-1]}"])


def kind_of_skip(message: str) -> Optional[str]:
    """Return `import` for a skip by `importorskip`. Such a test may run in a better environment."""
    if "could not import" in message:
        return "import"
    return None
