"""Pinning a plan's toolchain and crates, in a sandbox."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime

from bugquarry.errors import TransientError
from bugquarry.paths import join
from bugquarry.templates import render
from bugquarry.text import resource
from envbuilder.docker import sandbox
from envbuilder.docker.base import base_recipe
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.network.control import Step, run_step
from envbuilder.languages.protocols import Split
from envbuilder.languages.rust import layers, toolchains
from envbuilder.languages.rust.skeleton import Skeleton, files_of, skeleton_of
from envbuilder.languages.rust.spec import RustSpec, can_build_on

MAX_LAYERS_BENEATH = 3
_RESULT = "=== result ==="
_offers: dict[tuple[str, date], list[str]] = {}


def resolve(
    spec: RustSpec, split: Split, images: ImageBuilder, known: Sequence[RustSpec]
) -> RustSpec:
    if not spec.folders:
        raise StepFailed(
            "Finding the crate", "error: no Cargo.toml with a package is above the fix"
        )
    recipe = base_recipe(images.docker).adding(layers.tools())
    toolchain = toolchains.choose(spec.wish, _offered(images, images.build(recipe)))
    images.attempt_log.record(
        "toolchain", f"Rust {toolchain}, where 1.{spec.wish.minor} is wanted."
    )
    image = images.build(recipe.adding(layers.toolchain(toolchain)))
    fix, base = (
        skeleton_of(t, spec.workspace, toolchain) for t in (split.change.fix, split.change.base)
    )
    sides = [fix] if base == fix or spec.workspace not in base.manifests else [fix, base]
    locks = _locks(spec, sides, images, image)
    sides = [side.but(lock=lock) for side, lock in zip(sides, locks, strict=True)]
    return _stacked(spec.but(toolchain=toolchain, sides=sides, beneath=[]), known, images)


def _stacked(spec: RustSpec, known: Sequence[RustSpec], images: ImageBuilder) -> RustSpec:
    """On the nearest dependencies that are of use and still built, if there are any."""
    base = base_recipe(images.docker)
    for cached in known:
        built = base.adding(*(stack := layers.shared(cached))).tag()
        if can_build_on(spec, cached) and images.docker.has_image(built):
            if layers.shared(same := spec.but(beneath=cached.beneath)) == stack:
                return same
            return spec.but(beneath=[*cached.beneath, stack[-1]][:MAX_LAYERS_BENEATH])
    return spec


def _offered(images: ImageBuilder, image: str) -> list[str]:
    """The versions of Rust in the conda channel, asked for once a day."""
    key = str(images.docker.settings.conda_channel), datetime.now(UTC).date()
    with images.docker.lock("rust versions"):
        if key not in _offers:
            images.attempt_log.begin("looking for a toolchain")
            script = render("envbuilder.languages.rust", "versions.sh.j2", result=_RESULT)
            with sandbox.installer(images.docker, image) as box:
                done = box.run(script, images.docker.settings.install_timeout)
            if not (versions := done.output.partition(_RESULT)[2].split()):
                raise TransientError(f"conda_channel lists no Rust toolchain: {done.output[-300:]}")
            _offers[key] = versions
    return _offers[key]


def _locks(spec: RustSpec, sides: list[Skeleton], images: ImageBuilder, image: str) -> list[str]:
    images.attempt_log.begin("resolving dependencies")
    files = {
        f"{number}/{path}": text
        for number, side in enumerate(sides)
        for path, text in files_of(side).items()
    }
    order = {
        "folders": [join(str(number), spec.workspace) for number in range(len(sides))],
        "day": spec.day.isoformat(),
        "base_time": f"{spec.base_time:%Y-%m-%dT%H:%M:%S}",
        "own": spec.own,
        "result": _RESULT,
    }
    files["order.json"] = json.dumps(order)
    files["resolver.py"] = resource("envbuilder.languages.rust.in_image", "resolver.py")
    variables = {
        "CARGO_HOME": f"{sandbox.SCRATCH}/cargo",
        "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback",
    }

    @contextmanager
    def start() -> Iterator[sandbox.Sandbox]:
        with sandbox.installer(images.docker, image) as box:
            box.put({name: text.encode() for name, text in files.items()})
            yield box

    script = f"cd {sandbox.SCRATCH}\n/usr/bin/python3 -I resolver.py"
    step = Step("Resolving dependencies", script, start, variables, services=("cargo",))
    with run_step(step, images.attempt_log) as (_, done):
        log, _marker, result = done.output.partition(_RESULT)
    images.attempt_log.record("resolve", log or "Resolved.")
    if done.status != 0:
        raise StepFailed(step.name, log)
    return list(json.loads(result))
