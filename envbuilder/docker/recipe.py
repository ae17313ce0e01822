"""A recipe is a stack of layers, and the Dockerfile that says the same.

The Dockerfile is the stored form: `parse(render(recipe)) == recipe`, so a release alone is
enough to build an image again, in our sandbox or with `docker build`.
"""

import hashlib
import re

from bugquarry.errors import InputError
from bugquarry.records import Record
from envbuilder.docker.run_instructions import as_one_argument, script_in, within_limits

TESTBED = "/testbed"
CHECKOUT_FOLDER = "/run/bugquarry/checkout"
USUAL_PLATFORM = "linux/amd64"
"""The only platform on which the version that recorded none was tested."""
_COPY_CHECKOUT = f"COPY checkout {CHECKOUT_FOLDER}"
_HEAD = re.compile(r"ARG BASE=(.*)\nFROM (?:--platform=([a-z0-9]+/[a-z0-9]+) )?\$BASE")
_HEADING = re.compile(r"# Layer (\w+)(?:, which writes to (.+))?")


class Layer(Record):
    name: str
    script: str
    folders: tuple[str, ...] = ()
    """Where the script writes. Empty means anywhere."""
    variables: dict[str, str] = {}
    needs_checkout: bool = False


class Recipe(Record):
    base: str
    layers: tuple[Layer, ...]
    platform: str | None = None
    """Such as `linux/amd64`. A recipe that version 0.1.0 stored has none."""

    def adding(self, *layers: Layer) -> "Recipe":
        """Return the recipe with these layers on top. One named `base` replaces the base layer."""
        if layers and layers[0].name == "base":
            return self.but(layers=layers)
        return self.but(layers=(*self.layers, *layers))

    def stages(self) -> list["Recipe"]:
        """The recipe up to its first layer, up to its second, and so on."""
        return [self.but(layers=self.layers[: end + 1]) for end in range(len(self.layers))]

    def tag(self, name: str | None = None) -> str:
        """Return a tag of `name` or the top layer's, the architecture and the Dockerfile's hash."""
        words = re.findall(r"[a-z0-9]+(?:__[a-z0-9]+)*", (name or self.layers[-1].name).lower())
        digest = hashlib.sha256(render(self).encode()).hexdigest()
        architecture = f"{architecture_of(self.platform)}-" if self.platform else ""
        return f"bugquarry/{'-'.join(words)}:{architecture}{digest[:16]}"


def architecture_of(platform: str) -> str:
    """Return `amd64` for `linux/amd64`."""
    return platform.rpartition("/")[2]


def machine_of(platform: str) -> str:
    """Return the kernel's name for a platform's architecture: `x86_64` for `linux/amd64`."""
    architecture = architecture_of(platform)
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(architecture, architecture)


def render(recipe: Recipe) -> str:
    """Return the Dockerfile. One with no platform keeps the text that its stored tag hashes."""
    option = f"--platform={recipe.platform} " if recipe.platform else ""
    run = within_limits if recipe.platform else as_one_argument
    lines = [f"ARG BASE={recipe.base}", f"FROM {option}$BASE"]
    for layer in recipe.layers:
        writes = f", which writes to {' '.join(layer.folders)}" if layer.folders else ""
        lines += ["", f"# Layer {layer.name}{writes}"]
        lines += [f"ENV {name}={_quote(value)}" for name, value in layer.variables.items()]
        if layer.needs_checkout:
            lines.append(_COPY_CHECKOUT)
        lines += run(layer.script)
    return "\n".join([*lines, "", f"WORKDIR {TESTBED}", ""])


def parse(dockerfile: str) -> Recipe:
    try:
        head, *blocks, _ = dockerfile.split("\n\n")
        start = _HEAD.fullmatch(head)
        if not start:
            raise ValueError(head)
        recipe = Recipe(base=start[1], platform=start[2], layers=tuple(map(_parse_layer, blocks)))
        if recipe.layers and render(recipe) == dockerfile:
            return recipe
    except (ValueError, LookupError, TypeError):
        pass
    raise InputError("This Dockerfile is not as Bugquarry wrote it. Use an unchanged release.")


def _parse_layer(block: str) -> Layer:
    preamble, _, command = block.partition("\nRUN ")
    heading, *instructions = preamble.split("\n")
    if not (named := _HEADING.fullmatch(heading)):
        raise ValueError(heading)
    pairs = (line[4:].split("=", 1) for line in instructions if line.startswith("ENV "))
    return Layer(
        name=named[1],
        folders=tuple((named[2] or "").split()),
        variables={name: re.sub(r"\\(.)", r"\1", value[1:-1]) for name, value in pairs},
        needs_checkout=_COPY_CHECKOUT in instructions,
        script=script_in(command),
    )


def _quote(value: str) -> str:
    return '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'
