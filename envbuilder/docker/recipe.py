"""A recipe is a stack of layers, and the Dockerfile that says the same.

The Dockerfile is the stored form: `parse(render(recipe)) == recipe`, so a release alone is
enough to build an image again, in our sandbox or with `docker build`.
"""

import hashlib
import re
from contextlib import suppress
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.records import Record
from envbuilder.docker.run_instructions import as_one_argument, script_in, within_limits

TESTBED = "/testbed"
CHECKOUT_FOLDER = "/run/bugquarry/checkout"
REPOS_FOLDER = "/run/bugquarry/repos"
USUAL_PLATFORM = "linux/amd64"
"""The platform that is assumed for version 0.1.0, which recorded none and ran on no other."""
DEPENDENCIES_LAYER = "dependencies"
"""The name of the layer that installs a repository's dependencies, with its download cache."""
TASK_LAYER = "task"
"""The name of the top layer, which holds one task's checkout."""
_STORED_TOOL_LAYERS = ("base", "python", "cargo", "rust")
"""The names that stored recipes give their layers of tools."""
_COPY_CHECKOUT = f"COPY checkout {CHECKOUT_FOLDER}"
_COPY_OTHER = re.compile(r"COPY repos/([\w-]+/(?!\.+/)[\w.-]+)/([0-9a-f]{40,64})\.pack .*")
_HEAD = re.compile(r"ARG BASE=(.*)\nFROM (?:--platform=([a-z0-9]+/[a-z0-9]+) )?\$BASE")
_HEADING = re.compile(r"# Layer (\w+)(?:, which writes to (.+))?")


class OtherCommit(NamedTuple):
    """A commit of another repository, which `clone_url` gives as it does the project."""

    repo: str
    commit: str

    @property
    def pack(self) -> str:
        """The path of its objects in a build's context."""
        return f"repos/{self.repo}/{self.commit}.pack"


class Layer(Record):
    """A script that adds one layer to an image."""

    name: str
    script: str
    folders: tuple[str, ...] = ()
    """Where the script writes. Empty means anywhere."""
    variables: dict[str, str] = {}
    """Environment variables for the script, which the image keeps."""
    needs_checkout: bool = False
    """Whether the script is handed the base commit, in `CHECKOUT_FOLDER`."""
    other_commits: tuple[OtherCommit, ...] = ()
    """The script is handed these too, in `REPOS_FOLDER`."""

    @property
    def holds_tools(self) -> bool:
        """Whether it installs only well-known tools, so that its failure is never a candidate's.

        A Dockerfile stores only the layer's name, so a new layer of tools ends in `_tools`.
        """
        return self.name.endswith("_tools") or self.name in _STORED_TOOL_LAYERS


class Recipe(Record):
    """A base image and the layers on it, from the bottom up."""

    base: str
    layers: tuple[Layer, ...]
    platform: str | None = None
    """Such as `linux/amd64`. A recipe that version 0.1.0 stored has none."""

    def adding(self, *layers: Layer) -> "Recipe":
        """Return the recipe with these layers on top. One named `base` replaces the base layer."""
        if layers and layers[0].name == "base":
            return self.but(layers=layers)
        return self.but(layers=(*self.layers, *layers))

    def prefixes(self) -> list["Recipe"]:
        """Return the recipe up to its first layer, up to its second, and so on."""
        return [self.but(layers=self.layers[: end + 1]) for end in range(len(self.layers))]

    def tag(self, name: str | None = None) -> str:
        """Return a tag of `name` or the top layer's, the architecture and the Dockerfile's hash."""
        name = name or self.layers[-1].name
        words = re.findall(r"[a-z0-9]+(?:__[a-z0-9]+)*", name.lower())
        version = hashlib.sha256(render(self).encode()).hexdigest()[:16]
        if self.platform:
            version = f"{architecture_of(self.platform)}-{version}"
        return f"bugquarry/{'-'.join(words)}:{version}"


def architecture_of(platform: str) -> str:
    """Return `amd64` for `linux/amd64`."""
    return platform.rpartition("/")[2]


def machine_of(platform: str) -> str:
    """Return the kernel's name for a platform's architecture: `x86_64` for `linux/amd64`."""
    architecture = architecture_of(platform)
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(architecture, architecture)


def render(recipe: Recipe) -> str:
    """Return the Dockerfile. One with no platform keeps the text that its stored tag hashes."""
    lines = [f"ARG BASE={recipe.base}"]
    if recipe.platform:
        lines.append(f"FROM --platform={recipe.platform} $BASE")
        run_instructions = within_limits
    else:
        lines.append("FROM $BASE")
        run_instructions = as_one_argument
    for layer in recipe.layers:
        heading = f"# Layer {layer.name}"
        if layer.folders:
            heading += f", which writes to {' '.join(layer.folders)}"
        lines += ["", heading]
        lines += [f"ENV {name}={_quote(value)}" for name, value in layer.variables.items()]
        if layer.needs_checkout:
            lines.append(_COPY_CHECKOUT)
        lines += [f"COPY {each.pack} /run/bugquarry/{each.pack}" for each in layer.other_commits]
        lines += run_instructions(layer.script)
    return "\n".join([*lines, "", f"WORKDIR {TESTBED}", ""])


def parse(dockerfile: str) -> Recipe:
    """Return the recipe of a Dockerfile. Raises `InputError` unless `render` wrote that text."""
    with suppress(ValueError, LookupError, TypeError):
        recipe = _parse_recipe(dockerfile)
        if recipe.layers and render(recipe) == dockerfile:
            return recipe
    raise InputError("This Dockerfile is not as Bugquarry wrote it. Use an unchanged release.")


def _parse_recipe(dockerfile: str) -> Recipe:
    head, *blocks, _ = dockerfile.split("\n\n")
    start = _HEAD.fullmatch(head)
    if not start:
        raise ValueError(head)
    layers = tuple(_parse_layer(block) for block in blocks)
    return Recipe(base=start[1], platform=start[2], layers=layers)


def _parse_layer(block: str) -> Layer:
    preamble, _, command = block.partition("\nRUN ")
    first_line, *instructions = preamble.split("\n")
    heading = _HEADING.fullmatch(first_line)
    if not heading:
        raise ValueError(first_line)
    variables = {}
    for line in instructions:
        if line.startswith("ENV "):
            name, quoted = line.removeprefix("ENV ").split("=", 1)
            variables[name] = _unquote(quoted)
    copies = filter(None, map(_COPY_OTHER.fullmatch, instructions))
    return Layer(
        name=heading[1],
        folders=tuple((heading[2] or "").split()),
        variables=variables,
        needs_checkout=_COPY_CHECKOUT in instructions,
        other_commits=tuple(OtherCommit(copy[1], copy[2]) for copy in copies),
        script=script_in(command),
    )


def _unquote(quoted: str) -> str:
    return re.sub(r"\\(.)", r"\1", quoted[1:-1])


def _quote(value: str) -> str:
    return '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'
