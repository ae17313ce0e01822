"""Python as a `Language`: the one entry to this folder for the rest of Bugquarry."""

import re
from collections.abc import Sequence

from bugquarry.config_files import read_toml, string, table
from bugquarry.git import Tree
from bugquarry.settings import Settings
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import Layer
from envbuilder.languages.protocols import Language, Split
from envbuilder.languages.python import (
    building,
    discovery,
    layers,
    layout,
    lint,
    outline,
    patching,
    reachability,
    selection,
    snippets,
)
from envbuilder.languages.python.in_image.driver import STEERING
from envbuilder.languages.python.install_autofix import Autofix, mend_install
from envbuilder.languages.python.requirements import name_of, parse
from envbuilder.languages.python.resolve import resolve
from envbuilder.languages.python.run_autofix import mend_run
from envbuilder.languages.python.spec import INDISPENSABLE, Needs, PythonSpec, gather, make_spec
from envbuilder.runner.script import Driver

_FAILED_LAYER = re.compile(r"The (system|dependencies|task) layer failed")


class Python(Language):
    """Projects that uv installs and pytest tests."""

    name = "python"
    title = "Python"
    package = "envbuilder.languages.python"
    suffixes = (".py",)
    spec_type = PythonSpec
    driver = Driver("envbuilder.languages.python.in_image")
    steering = STEERING
    test_path_hints = ("cassette",)
    comment = re.compile("#.*")
    git_diff_driver = "python"
    protected_files = ("*pytest.ini",)

    make_spec = staticmethod(make_spec)
    apply_patch = staticmethod(patching.apply_patch)
    is_test = staticmethod(layout.is_test)
    select_tests = staticmethod(selection.select_tests)
    smoke_tests = staticmethod(selection.smoke_tests)
    same_program = staticmethod(outline.same_program)

    # ReadsSymbols
    definitions = staticmethod(outline.definitions)
    literals = staticmethod(outline.literals)

    # WritesTests
    may_have_snippets = staticmethod(snippets.may_have_snippets)
    extract_snippets = staticmethod(snippets.extract_snippets)
    place_test = staticmethod(selection.place_test)
    lint_test = staticmethod(lint.lint_test)
    reachability_probes = staticmethod(reachability.wire)

    # HasExtensions
    compiles_in = staticmethod(building.compiles_in)

    # Discoverable and SummarizesCode
    github_aliases: tuple[str, ...] = ("Jupyter Notebook",)
    topic_words: tuple[str, ...] = ()
    has_tests = staticmethod(discovery.has_tests)
    summarize_code = staticmethod(discovery.summarize_code)

    def min_stars(self, settings: Settings) -> int:
        return settings.agent_stars

    def declared_licenses(self, tree: Tree) -> dict[str, str]:
        project = table(read_toml(tree, "pyproject.toml"), "project")
        expression = string(project, "license") or string(project, "license", "text")
        return {"pyproject.toml": expression} if expression else {}

    def resolve(
        self, spec: PythonSpec, split: Split, images: ImageBuilder, known: Sequence[PythonSpec]
    ) -> PythonSpec:
        """Pin every version, and leave out the packages that the project takes from a URL."""
        tree = split.change.fix
        spec = resolve(spec, tree, images, known)
        # Only now is it known what a setup.py asks for.
        spec = spec.leaving_out(_needs(spec, tree).by_url)
        if _pinned_names(spec).intersection(spec.by_url):
            spec = resolve(spec, tree, images, known)
        if spec.by_url:
            note = f"Left out {', '.join(spec.by_url)}, which the project takes from a URL."
            images.attempt_log.record("mend", note)
        return spec

    def reuse(self, spec: PythonSpec, cached: PythonSpec) -> PythonSpec | None:
        if not _can_reuse(spec, cached):
            return None
        siblings = [root for root in cached.roots if root in spec.local.values()]
        reused = cached.but(
            roots=list(dict.fromkeys(spec.roots + siblings)),
            platform=spec.platform,
            local=spec.local,
            variables=cached.variables | spec.variables,
            copies=spec.copies,
        )
        return reused.leaving_out(spec.by_url)

    def layers(self, spec: PythonSpec, split: Split, environment_patches: str = "") -> list[Layer]:
        return [
            *layers.tools(spec),
            layers.dependencies(spec),
            layers.task(spec, split, environment_patches),
        ]

    def autofix(self, spec: PythonSpec, split: Split, log: str) -> Autofix | None:
        tree = split.change.fix
        if _FAILED_LAYER.match(log):
            return mend_install(spec, _needs(spec, tree), log)
        return mend_run(spec, tree, log)


def _can_reuse(spec: PythonSpec, cached: PythonSpec) -> bool:
    """Return whether a cached spec suits this project, and pins no package that it must not."""
    from_urls = _names_taken_from_urls(cached) - INDISPENSABLE
    forbidden = {*spec.local, *spec.by_url, *from_urls}
    if forbidden & _pinned_names(cached):
        return False
    if spec.needs_rust and not cached.needs_rust:
        return False
    return cached.python in spec.pythons and spec.roots[0] in cached.roots


def _names_taken_from_urls(spec: PythonSpec) -> set[str]:
    names = set()
    for project in spec.described.values():
        for line in project.requires:
            requirement = parse(line)
            if requirement and requirement.url:
                names.add(name_of(requirement.name))
    return names


def _pinned_names(spec: PythonSpec) -> set[str]:
    return {name_of(pin) for pin in spec.pins}


def _needs(spec: PythonSpec, tree: Tree) -> Needs:
    return gather(spec, tree, lambda root: spec.project(tree, root))
