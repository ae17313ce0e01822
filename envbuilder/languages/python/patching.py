"""Applying an environment patch to a Python environment spec."""

from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.python import requirements
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.requirements import name_of
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.python.versions import PYTHONS


def apply_patch(spec: PythonSpec, environment_patch: EnvironmentPatch) -> PythonSpec:
    """Return the spec with a patch's changes, or raise a `ValueError` that says what is wrong.

    What the patch says of a package replaces whatever the spec said of it.
    """
    if environment_patch.version:
        spec = _with_python(spec, environment_patch.version)
    _check_packages(spec, environment_patch)
    parsed = requirements.applicable(environment_patch.packages, spec.python, spec.platform)
    added = [str(requirement) for requirement in parsed]
    with_limits = [str(requirement) for requirement in parsed if requirement.specifier]
    added_names = [name_of(line) for line in added]
    dropped_names = [name_of(line.strip()) for line in environment_patch.without]

    def unpatched(lines: list[str]) -> list[str]:
        return [line for line in lines if name_of(line) not in added_names + dropped_names]

    return spec.but(
        added=unpatched(spec.added) + added,
        insisted=unpatched(spec.insisted) + added_names,
        overridden=unpatched(spec.overridden) + with_limits,
        late=unpatched(spec.late) + [name_of(line) for line in added if "==" in line],
        nearest=unpatched(spec.nearest),
        loosened=unpatched(spec.loosened),
        dropped=unpatched(spec.dropped) + dropped_names,
        restored=unpatched(spec.restored)
        + [name for name in added_names if name in KNOWLEDGE.heavy],
        system_packages=sorted({*spec.system_packages, *environment_patch.system_packages}),
        variables=spec.variables | environment_patch.variables,
        install_variables=spec.install_variables | environment_patch.variables,
    )


def _with_python(spec: PythonSpec, version: str) -> PythonSpec:
    python = ".".join(version.split(".")[:2])
    if python not in PYTHONS:
        raise ValueError(f"the version of Python must be one of {', '.join(PYTHONS)}")
    return spec.but(python=python, pythons=[python])


def _check_packages(spec: PythonSpec, environment_patch: EnvironmentPatch) -> None:
    for line in environment_patch.packages + environment_patch.without:
        requirement = requirements.parse(line)
        if not requirement or requirement.url:
            raise ValueError(f"{line!r} is no requirement from the index")
        name = name_of(line)
        if line in environment_patch.packages and name in spec.by_url:
            raise ValueError(f"the project takes {name} from a URL, never from the index")
        if name in spec.local:
            raise ValueError(f"{name} is the project, which comes from the checkout")
