"""Errors that reach the user as a message. Each names its cause and its remedy."""

import errno

from bugquarry.known_secrets import known_secrets

FULL_DISK = (
    "The disk is full. Free some space, as with `bugquarry images gc`, or lower disk_gb. "
    "The next run goes on from here."
)


class BugquarryError(Exception):
    """The run cannot do what was asked."""

    exit_status = 1

    def __str__(self) -> str:
        return known_secrets.remove_from(super().__str__())


class UsageError(BugquarryError):
    """The call or a setting is wrong."""

    exit_status = 2


class ModelRefused(UsageError):
    """The model's server refuses the key or the model's name, which only a run can find out."""

    exit_status = 1


class TokenRefused(UsageError):
    """GitHub refuses the token, or it lacks a scope."""


class InputError(BugquarryError):
    """One source, row or commit cannot be used. Other work goes on."""


class TransientError(BugquarryError):
    """The infrastructure failed, and trying again may help."""


class Paused(BugquarryError):
    """A cap, a rate limit or an outage stops the work for now. Nothing is lost."""


class CreditSpent(Paused):
    """The model's account has no credit left."""


class CandidatePaused(Paused):
    """One candidate has spent its allowance. Other work goes on."""


class WorkerLost(BugquarryError):
    """Several workers of a cluster died while they did the same piece of work."""


class DockerError(BugquarryError):
    """Docker, its disk or the base image fails, so no candidate can be built."""


def is_full_disk(error: BaseException) -> bool:
    """Return whether an error says that the disk is full, or that a quota is used up."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_about_space(message: object) -> bool:
    """Return whether another program's message says that the disk is full."""
    return "no space left on device" in str(message).lower()


def explained(error: BaseException) -> str:
    """Return what to tell the user of an error. It holds no secret."""
    return known_secrets.remove_from(_describe(error))


def _describe(error: BaseException) -> str:
    if isinstance(error, BugquarryError):
        return str(error)
    if not isinstance(error, OSError):
        return f"a bug in Bugquarry: {error!r}"
    if is_full_disk(error):
        message = FULL_DISK
    else:
        message = f"{error.strerror or error}. Check the path and its permissions."
    if error.filename:
        return f"{error.filename}: {message}"
    return message
