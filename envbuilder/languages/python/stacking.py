"""Putting a spec's dependencies on those of another, so that only the difference is stored."""

from collections.abc import Sequence

from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.languages.python import layers
from envbuilder.languages.python.requirements import names_of
from envbuilder.languages.python.spec import PythonSpec

MAX_REUSED_LAYERS = 4


def stacked(
    spec: PythonSpec, earlier: PythonSpec, known: Sequence[PythonSpec], docker: DockerClient
) -> PythonSpec:
    """Return a pinned spec on top of the built dependencies that have most of its pins, if any.

    `earlier` is the same spec before its latest autofix, and `known` are those of other fixes.
    """
    spec = spec.but(reused_layers=[])
    if not spec.may_stack:
        return spec
    bases = [base for base in known if _has_no_release_of_the_project(base, spec)]
    # Its layer may hold a nested copy of the project, which must stay in sight of the checks.
    if set(earlier.pins) <= set(spec.pins) and _has_no_release_of_the_project(earlier, spec):
        bases.append(earlier)
    bases.sort(key=lambda other: -len(set(other.pins) & set(spec.pins)))
    for base in bases:
        if layers.tools(base) != layers.tools(spec):
            continue
        if base.pins == spec.pins and base.system_packages == spec.system_packages:
            # With these fields the same as well, both specs share one dependencies layer.
            return spec.but(imports=base.imports, day=base.day, reused_layers=base.reused_layers)
        if spec.vendored or len(set(base.pins) & set(spec.pins)) <= len(spec.pins) / 3:
            continue
        if docker.take_image(base_recipe(docker).adding(*layers.shared(base)).tag()):
            return spec.but(reused_layers=layers.on_the_tools(base)[:MAX_REUSED_LAYERS])
    return spec


def _has_no_release_of_the_project(other: PythonSpec, spec: PythonSpec) -> bool:
    """Return whether the other spec's layers hold no published release of a local project."""
    if other.reused_layers:
        return set(spec.local) <= set(other.local)
    return names_of(other.pins).isdisjoint(spec.local)
