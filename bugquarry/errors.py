"""Errors that reach the user as a message. Each names its cause and the mend."""

import errno

FULL_DISK = (
    "The disk is full. Free some space, as with `bugquarry images gc`, or lower disk_gb. "
    "The next run goes on from here."
)


class BugquarryError(Exception):
    """The run cannot do what was asked."""

    exit_status = 1

    def __str__(self) -> str:
        return _without_secrets(super().__str__())


class UsageError(BugquarryError):
    """The call or a setting is wrong."""

    exit_status = 2


class ModelRefused(UsageError):
    """The model's server refuses the key or the model's name, which only a run can find out."""

    exit_status = 1


class InputError(BugquarryError):
    """One source, row or commit cannot be used. Other work goes on."""


class TransientError(BugquarryError):
    """The infrastructure failed, and trying again may help."""


class Paused(BugquarryError):
    """A cap, a rate limit or an outage stops the work for now. Nothing is lost."""


class CandidatePaused(Paused):
    """One candidate has spent its allowance. Other work goes on."""


class WorkerLost(BugquarryError):
    """Several workers of a cluster died while they did the same piece of work."""


class DockerError(BugquarryError):
    """Docker, its disk or the base image fails, so no candidate can be built."""


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_about_space(message: object) -> bool:
    return "no space left on device" in str(message).lower()


def explained(error: BaseException) -> str:
    """Return what to tell the user of an error. It holds no secret."""
    return _without_secrets(_explained(error))


def _explained(error: BaseException) -> str:
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        other = f"{error.strerror or error}. Check the path and its permissions."
        return place + (FULL_DISK if is_full_disk(error) else other)
    return str(error) if isinstance(error, BugquarryError) else f"a bug in Bugquarry: {error!r}"


def _without_secrets(text: str) -> str:
    from bugquarry.secrets import without_secrets  # It loads pydantic, which would slow `--help`.

    return without_secrets(text)
