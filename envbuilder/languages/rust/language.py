"""Rust, as `envbuilder.languages.protocols.Language` asks for it."""

import re
from collections.abc import Sequence

from bugquarry.records import Track
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import Layer
from envbuilder.languages.protocols import Split
from envbuilder.languages.rust import (
    autofix,
    layers,
    reading,
    selection,
    shipping,
    splitting,
    writing,
)
from envbuilder.languages.rust.in_image.restoring import STEERING
from envbuilder.languages.rust.resolve import resolve
from envbuilder.languages.rust.spec import RustSpec, make_spec, reuse
from envbuilder.runner.script import Driver


class Rust:
    name = "rust"
    package = "envbuilder.languages.rust"
    track: Track = "rust"
    spec_type = RustSpec
    driver = Driver("envbuilder.languages.rust.in_image")
    steering = STEERING
    compiles = True
    has_inline_tests = True
    comment = re.compile("//.*")

    is_test = staticmethod(shipping.is_test)
    divide = staticmethod(splitting.divide)
    same_program = staticmethod(splitting.same_program)
    select_tests = staticmethod(selection.select_tests)
    smoke_tests = staticmethod(selection.smoke_tests)
    reuse = staticmethod(reuse)
    apply_patch = staticmethod(autofix.apply_patch)
    definitions = staticmethod(reading.definitions)
    literals = staticmethod(reading.literals)
    extract_snippets = staticmethod(writing.extract_snippets)
    place_test = staticmethod(writing.place_test)
    lint_test = staticmethod(writing.lint_test)
    reachability_probes = staticmethod(writing.reachability_probes)

    def owns(self, path: str) -> bool:
        return path.endswith(".rs")

    def make_spec(self, split: Split, platform: str) -> RustSpec:
        return make_spec(split)

    def may_have_snippets(self, statement: str) -> bool:
        return "```" in statement or "~~~" in statement

    def resolve(
        self, spec: RustSpec, split: Split, images: ImageBuilder, known: Sequence[RustSpec]
    ) -> RustSpec:
        return resolve(spec, split, images, known)

    def layers(self, spec: RustSpec, split: Split, environment_patches: str = "") -> list[Layer]:
        task = layers.task(spec, split.change.base, split.change.fix, environment_patches)
        return [*layers.shared(spec), task]

    def autofix(self, spec: RustSpec, split: Split, log: str) -> autofix.Autofix | None:
        return autofix.autofix(spec, log)
