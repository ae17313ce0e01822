"""Python, as `envbuilder.languages.protocols.Language` asks for it."""

import re
from collections.abc import Sequence

from bugquarry.git import Tree
from bugquarry.patches import Change
from bugquarry.records import Track
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import Layer
from envbuilder.languages.protocols import Split
from envbuilder.languages.python import (
    building,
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


class Python:
    name = "python"
    package = "envbuilder.languages.python"
    track: Track = "general"
    spec_type = PythonSpec
    driver = Driver("envbuilder.languages.python.in_image")
    steering = STEERING
    compiles = False
    has_inline_tests = False
    comment = re.compile("#.*")

    is_test = staticmethod(layout.is_test)
    compiles_in = staticmethod(building.compiles_in)
    select_tests = staticmethod(selection.select_tests)
    smoke_tests = staticmethod(selection.smoke_tests)
    make_spec = staticmethod(make_spec)
    apply_patch = staticmethod(patching.apply_patch)
    same_program = staticmethod(outline.same_program)
    definitions = staticmethod(outline.definitions)
    literals = staticmethod(outline.literals)
    may_have_snippets = staticmethod(snippets.may_have_snippets)
    extract_snippets = staticmethod(snippets.extract_snippets)
    place_test = staticmethod(selection.place_test)
    lint_test = staticmethod(lint.lint_test)
    reachability_probes = staticmethod(reachability.wire)

    def owns(self, path: str) -> bool:
        return path.endswith(".py")

    def divide(self, change: Change, path: str) -> None:
        return None

    def resolve(
        self, spec: PythonSpec, split: Split, images: ImageBuilder, known: Sequence[PythonSpec]
    ) -> PythonSpec:
        tree = split.change.fix
        spec = resolve(spec, tree, images, known)
        # Only now is it known what a setup.py asks for.
        spec = spec.leaving_out(_needs(spec, tree).by_url)
        if set(spec.by_url) & set(map(name_of, spec.pins)):
            spec = resolve(spec, tree, images, known)
        if spec.by_url:
            names = ", ".join(spec.by_url)
            images.attempt_log.record(
                "mend", f"Left out {names}, which the project takes from a URL."
            )
        return spec

    def reuse(self, spec: PythonSpec, cached: PythonSpec) -> PythonSpec | None:
        declared = (line for project in cached.described.values() for line in project.requires)
        by_url = {name_of(each.name) for each in filter(None, map(parse, declared)) if each.url}
        barred = {*spec.local, *spec.by_url, *by_url - INDISPENSABLE}
        if barred & set(map(name_of, cached.pins)) or cached.python not in spec.pythons:
            return None
        if spec.needs_rust and not cached.needs_rust:
            return None
        if spec.roots[0] not in cached.roots:
            return None
        siblings = [root for root in cached.roots if root in spec.local.values()]
        return cached.but(
            roots=list(dict.fromkeys(spec.roots + siblings)),
            platform=spec.platform,
            local=spec.local,
            variables=cached.variables | spec.variables,
            copies=spec.copies,
        ).leaving_out(spec.by_url)

    def layers(self, spec: PythonSpec, split: Split, environment_patches: str = "") -> list[Layer]:
        return [
            *layers.tools(spec),
            layers.dependencies(spec),
            layers.task(spec, split, environment_patches),
        ]

    def autofix(self, spec: PythonSpec, split: Split, log: str) -> Autofix | None:
        tree = split.change.fix
        if re.match(r"The (system|dependencies|task) layer failed", log):
            return mend_install(spec, _needs(spec, tree), log)
        return mend_run(spec, tree, log)


def _needs(spec: PythonSpec, tree: Tree) -> Needs:
    return gather(spec, tree, lambda root: spec.project(tree, root))
