"""Python as a `Language`: the one entry to this folder for the rest of Bugquarry."""

import re
from collections.abc import Callable, Collection, Sequence

from bugquarry.config_files import read_toml, string, table
from bugquarry.git import Tree
from bugquarry.settings import Settings
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import TESTBED, Layer
from envbuilder.languages.protocols import Language, Split
from envbuilder.languages.python import (
    alternatives,
    building,
    choices,
    conventions,
    discovery,
    doctests,
    expectations,
    layers,
    layout,
    lint,
    mutations,
    outline,
    patching,
    reachability,
    selection,
    snippets,
)
from envbuilder.languages.python.autofix import PythonAutofix
from envbuilder.languages.python.dependencies import collect_requirements
from envbuilder.languages.python.in_image.driver import STEERING
from envbuilder.languages.python.inference import make_spec
from envbuilder.languages.python.install_autofix import autofix_install
from envbuilder.languages.python.requirements import names_of, names_with_urls
from envbuilder.languages.python.resolve import resolve
from envbuilder.languages.python.run_autofix import autofix_test_run
from envbuilder.languages.python.spec import ALWAYS_INSTALLED, PythonSpec
from envbuilder.languages.services import has_services_of
from envbuilder.runner.script import Driver

_FAILED_LAYER = re.compile(r"The (system|dependencies|task) layer failed")


class Python(Language):
    """Projects that uv installs and pytest tests."""

    name = "python"
    title = "Python"
    package = "envbuilder.languages.python"
    suffixes = (".py",)
    spec_type = PythonSpec
    version_setting = "python"
    driver = Driver(
        "envbuilder.languages.python.in_image",
        warm_package="envbuilder.languages.python.warm.in_image",
        task_folders=(TESTBED, "/opt/project", "/root"),
    )
    steering = STEERING
    test_path_hints = ("cassette",)
    test_settings = conventions.CONFIG_PATHS
    comment = re.compile("#.*")
    git_diff_driver = "python"
    protected_files = ("*pytest.ini",)

    make_spec = staticmethod(make_spec)
    apply_patch = staticmethod(patching.apply_patch)
    is_test = staticmethod(layout.is_test)
    select_tests = staticmethod(selection.select_tests)
    smoke_tests = staticmethod(selection.smoke_tests)
    changes_only_prose = staticmethod(doctests.changes_only_prose)
    divide = staticmethod(doctests.divide)
    alternatives = staticmethod(alternatives.alternatives)
    same_program = staticmethod(outline.same_program)

    # ReadsSymbols
    definitions = staticmethod(outline.definitions)
    literals = staticmethod(outline.literals)

    # VariesCode
    broken_code: re.Pattern[str] | None = mutations.BROKEN_CODE
    manifests = re.compile(
        r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile)$|requirements.*\.(txt|in)$"
    )
    choices = staticmethod(choices.choices)
    same_behaviour = staticmethod(mutations.same_behaviour)
    mutations = staticmethod(mutations.mutations)
    expectations = staticmethod(expectations.expectations)

    # WritesTests
    may_have_snippets = staticmethod(snippets.may_have_snippets)
    extract_snippets = staticmethod(snippets.extract_snippets)
    place_test = staticmethod(selection.place_test)
    lint_test = staticmethod(lint.lint_test)
    reachability_probes = staticmethod(reachability.insert_probes)

    # HasExtensions
    compiles_in = staticmethod(building.compiles_in)

    # Discoverable and SummarizesCode
    github_aliases: tuple[str, ...] = ("Jupyter Notebook",)
    topic_words: tuple[str, ...] = ()
    has_tests = staticmethod(discovery.has_tests)
    summarize_code = staticmethod(discovery.summarize_code)

    def has_unusual_tests(self, tree: Tree) -> bool:
        return conventions.at_the_top(tree).are_unusual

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
        spec = spec.leaving_out(collect_requirements(spec, tree).by_url)
        if names_of(spec.pins).intersection(spec.by_url):
            spec = resolve(spec, tree, images, known)
        if spec.by_url:
            note = f"Left out {', '.join(spec.by_url)}, which the project takes from a URL."
            images.attempt_log.record("autofix", note)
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

    def could_differ(
        self,
        own: PythonSpec,
        reused: PythonSpec,
        imported: Collection[str],
        resolve_own: Callable[[], PythonSpec],
    ) -> bool:
        if own.python != reused.python or own.system_packages != reused.system_packages:
            return True
        own_pins = set(resolve_own().pins)
        if names_of(own_pins) - names_of(reused.pins):
            return True  # The code may have tried to import one, and done without it.
        return not names_of(set(reused.pins) - own_pins).isdisjoint(names_of(imported))

    def layers(self, spec: PythonSpec, split: Split, environment_patches: str = "") -> list[Layer]:
        return [*layers.shared(spec), layers.task(spec, split, environment_patches)]

    def autofix(self, spec: PythonSpec, split: Split, log: str) -> PythonAutofix | None:
        tree = split.change.fix
        if layers.COPY_IN_A_LOWER_LAYER in log and spec.may_stack:
            return PythonAutofix(spec.but(may_stack=False), "Left other fixes' layers out.")
        if _FAILED_LAYER.match(log):
            return autofix_install(spec, collect_requirements(spec, tree), log)
        return autofix_test_run(spec, tree, log)


def _can_reuse(spec: PythonSpec, cached: PythonSpec) -> bool:
    """Return whether a cached spec suits this project, and pins no package that it must not."""
    declared = [line for project in cached.described.values() for line in project.requires]
    from_urls = names_with_urls(declared) - ALWAYS_INSTALLED
    forbidden = {*spec.local, *spec.by_url, *from_urls}
    if forbidden & names_of(cached.pins):
        return False
    if cached.reused_layers and not set(spec.local) <= set(cached.local):
        return False  # The lower layers may hold a published release of one of the projects.
    if spec.needs_rust and not cached.needs_rust:
        return False
    if not has_services_of(cached.variables, spec.variables):
        return False
    return cached.python in spec.pythons and spec.roots[0] in cached.roots
