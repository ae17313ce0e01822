"""Errors that reach the user as a message. Each names its cause and the mend."""

import errno

FULL_DISK = (
    "The disk is full. Free some space, as with `bugquarry images gc`, or lower disk_gb. "
    "The next run goes on from here."
)


class BugquarryError(Exception):
    """The run cannot do what was asked."""

    exit_status = 1


class UsageError(BugquarryError):
    """The call or a setting is wrong."""

    exit_status = 2


class InputError(BugquarryError):
    """One source, row or commit cannot be used. Other work goes on."""


class TransientError(BugquarryError):
    """The infrastructure failed, and trying again may help."""


class Paused(BugquarryError):
    """A cap, a rate limit or an outage stops the work for now. Nothing is lost."""


class CandidatePaused(Paused):
    """One candidate has spent its allowance. Other work goes on."""


class EngineError(BugquarryError):
    """Docker or the base image is missing, so no candidate can be built."""


def described(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{place}{FULL_DISK}"
    return f"{place}{error.strerror or error}. Check the path and its permissions."
