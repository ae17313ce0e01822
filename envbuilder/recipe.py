"""A recipe is a stack of layers, and the Dockerfile that says the same.

The Dockerfile is the stored form: `parse(render(recipe)) == recipe`, so a release alone is
enough to build an image again, in our sandbox or with `docker build`.
"""

import hashlib
import json
import re

from bugquarry.errors import InputError
from bugquarry.records import Record

TESTBED = "/testbed"
CHECKOUT_FOLDER = "/run/bugquarry/checkout"
_COPY_CHECKOUT = f"COPY checkout {CHECKOUT_FOLDER}"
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

    def adding(self, *layers: Layer) -> "Recipe":
        """Return the recipe with these layers on top. One named `base` replaces the base layer."""
        if layers and layers[0].name == "base":
            return self.but(layers=layers)
        return self.but(layers=(*self.layers, *layers))

    def stages(self) -> list["Recipe"]:
        """The recipe up to its first layer, up to its second, and so on."""
        return [self.but(layers=self.layers[: end + 1]) for end in range(len(self.layers))]

    def tag(self, name: str | None = None) -> str:
        """The image's tag: `name`, or the top layer's, and the hash of the Dockerfile."""
        words = re.findall(r"[a-z0-9]+(?:__[a-z0-9]+)*", (name or self.layers[-1].name).lower())
        digest = hashlib.sha256(render(self).encode()).hexdigest()
        return f"bugquarry/{'-'.join(words)}:{digest[:16]}"


def render(recipe: Recipe) -> str:
    lines = [f"ARG BASE={recipe.base}", "FROM $BASE"]
    for layer in recipe.layers:
        writes = f", which writes to {' '.join(layer.folders)}" if layer.folders else ""
        lines += ["", f"# Layer {layer.name}{writes}"]
        lines += [f"ENV {name}={_quote(value)}" for name, value in layer.variables.items()]
        if layer.needs_checkout:
            lines.append(_COPY_CHECKOUT)
        lines.append('RUN ["bash", "-ec", "\\')
        lines += [f"{_escape(line)}\\" for line in layer.script.splitlines(keepends=True)]
        lines.append('"]')
    return "\n".join([*lines, "", f"WORKDIR {TESTBED}", ""])


def parse(dockerfile: str) -> Recipe:
    try:
        head, *blocks, _ = dockerfile.split("\n\n")
        base = head.split("\n")[0].removeprefix("ARG BASE=")
        recipe = Recipe(base=base, layers=tuple(map(_parse_layer, blocks)))
        if recipe.layers and render(recipe) == dockerfile:
            return recipe
    except (ValueError, IndexError):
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
        script=json.loads(command.replace("\\\n", ""))[2],
    )


def _quote(value: str) -> str:
    return '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'


def _escape(line: str) -> str:
    # Docker would drop a line that starts with "#", even in the middle of an instruction.
    return re.sub(r"^( *)#", r"\1\\u0023", json.dumps(line)[1:-1])
