"""A model's amendment, as a change to the plan."""

from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.python import requirements
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.requirements import name_of
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.python.versions import PYTHONS


def apply_patch(spec: PythonSpec, environment_patch: EnvironmentPatch) -> PythonSpec:
    python = ".".join(environment_patch.version.split(".")[:2]) or spec.python
    if python not in PYTHONS:
        raise ValueError(f"version must be one of {', '.join(PYTHONS)}")
    for line in environment_patch.packages + environment_patch.without:
        requirement = requirements.parse(line)
        if not requirement or requirement.url:
            raise ValueError(f"{line!r} is no requirement from the index")
        if line in environment_patch.packages and name_of(line) in spec.by_url:
            raise ValueError(f"the project takes {name_of(line)} from a URL, never from the index")
        if name_of(line) in spec.local:
            raise ValueError(f"{name_of(line)} is the project, which comes from the checkout")
    lines = list(requirements.applicable(environment_patch.packages, python, spec.platform))
    added = [name_of(line.name) for line in lines]
    dropped = [name_of(line.strip()) for line in environment_patch.without]

    def others(names: list[str]) -> list[str]:
        return [line for line in names if name_of(line) not in added + dropped]

    return spec.but(
        python=python,
        pythons=[python] if environment_patch.version else spec.pythons,
        added=others(spec.added) + list(map(str, lines)),
        overridden=others(spec.overridden) + [str(line) for line in lines if line.specifier],
        late=others(spec.late) + [name_of(str(line)) for line in lines if "==" in str(line)],
        loosened=others(spec.loosened),
        dropped=others(spec.dropped) + dropped,
        restored=spec.restored + [name for name in added if name in KNOWLEDGE.heavy],
        system_packages=sorted({*spec.system_packages, *environment_patch.system_packages}),
        variables=spec.variables | environment_patch.variables,
    )
