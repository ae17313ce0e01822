"""Rust as a `Language`: the one entry to this folder for the rest of Bugquarry."""

import re
from collections.abc import Sequence

from bugquarry.config_files import read_toml, string
from bugquarry.git import Tree
from bugquarry.records import Track
from bugquarry.settings import Settings
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import Layer
from envbuilder.languages.protocols import Language, Split
from envbuilder.languages.rust import (
    autofix,
    choices,
    compile_errors,
    expectations,
    layers,
    lint,
    mutations,
    placement,
    reachability,
    selection,
    shipped,
    snippets,
    splitting,
    symbols,
)
from envbuilder.languages.rust.in_image.restoring import STEERING
from envbuilder.languages.rust.resolve import resolve
from envbuilder.languages.rust.spec import RustSpec, make_spec, reuse, top_up
from envbuilder.runner.script import Driver

_TEST_ATTRIBUTE = r"#\[([a-z_]+::)?(test|rstest|test_case)([^[:alnum:]_]|$)"


class Rust(Language):
    """Cargo workspaces, whose tests may lie inside their source files."""

    name = "rust"
    title = "Rust"
    package = "envbuilder.languages.rust"
    suffixes = (".rs",)
    track: Track = "rust"
    spec_type = RustSpec
    version_setting = "toolchain"
    driver = Driver("envbuilder.languages.rust.in_image")
    steering = STEERING
    compiles = True
    has_inline_tests = True
    test_path_hints = (
        "benches",
        r"\.(std(err|out)|trycmd)$",
        "(spec|case|suite|sample|golden|corpu)s?/",
    )
    comment = re.compile("//.*")
    git_diff_driver = "rust"

    reuse = staticmethod(reuse)
    top_up = staticmethod(top_up)
    apply_patch = staticmethod(autofix.apply_patch)
    is_test = staticmethod(shipped.is_test)
    select_tests = staticmethod(selection.select_tests)
    smoke_tests = staticmethod(selection.smoke_tests)
    divide = staticmethod(splitting.divide)
    same_program = staticmethod(splitting.same_program)

    # ReadsSymbols
    definitions = staticmethod(symbols.definitions)
    literals = staticmethod(symbols.literals)

    # VariesCode
    broken_code: re.Pattern[str] | None = None
    manifests = re.compile(r"(^|/)Cargo\.toml$")
    choices = staticmethod(choices.choices)
    same_behaviour = staticmethod(mutations.same_behaviour)
    mutations = staticmethod(mutations.mutations)
    expectations = staticmethod(expectations.expectations)

    # WritesTests
    extract_snippets = staticmethod(snippets.extract_snippets)
    place_test = staticmethod(placement.place_test)
    lint_test = staticmethod(lint.lint_test)
    reachability_probes = staticmethod(reachability.reachability_probes)

    # ReadsCompileErrors
    compile_error_codes = staticmethod(compile_errors.codes_in)
    compile_error_group = staticmethod(compile_errors.group_of)

    # Discoverable
    github_aliases: tuple[str, ...] = ()
    topic_words: tuple[str, ...] = ("rust", "rs", "cargo", "crate", "crates", "tokio", "panicked")

    def min_stars(self, settings: Settings) -> int:
        return settings.rust_stars

    def has_tests(self, tree: Tree) -> bool:
        return bool(tree.grep(_TEST_ATTRIBUTE, "*.rs"))

    def declared_licenses(self, tree: Tree) -> dict[str, str]:
        manifest = read_toml(tree, "Cargo.toml")
        expression = string(manifest, "package", "license")
        if not expression:
            expression = string(manifest, "workspace", "package", "license")
        if not expression:
            return {}
        return {"Cargo.toml": expression}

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

    def alternatives(
        self, spec: RustSpec, split: Split, *, skipped: bool
    ) -> list[tuple[RustSpec, str]]:
        return autofix.on_nightly(spec, split)
