"""Handing the programs of `in_image` to a container."""

from bugquarry.text import resource

FOLDER = "network"
_PACKAGE = "envbuilder.docker.network.in_image"


def files(program: str) -> dict[str, bytes]:
    """Return the files that a program needs, by their paths in the scratch folder."""
    folder = f"{FOLDER}/{_PACKAGE.replace('.', '/')}"
    names = ("web.py", f"{program}.py")
    return {f"{folder}/{name}": resource(_PACKAGE, name).encode() for name in names}


def command(program: str, scratch: str) -> str:
    """Return the shell command that runs a program. It writes nothing to the image."""
    return f"cd {scratch}/{FOLDER}\n/usr/bin/python3 -EsB -m {_PACKAGE}.{program}"
