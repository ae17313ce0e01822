import pytest

from envbuilder.docker.base import ensure_base
from envbuilder.docker.recipe import parse
from envbuilder.languages.python.dependencies import DeclaredRequirements
from envbuilder.languages.python.install_autofix import autofix_install
from envbuilder.languages.python.spec import PythonSpec
from tests.support import attempt_with, manifest, shell

LOOK_FOR_COPIES = """
find /usr /opt -name tomli ! -type l
find /usr /opt -name '*.whl' -exec grep -l tomli/_parser {} + || true
"""


def test_a_copy_that_cannot_be_removed_ends_the_autofixes():
    spec = PythonSpec(python="3.9", pythons=["3.9"], day="2024-01-01", roots=[""], local={})
    spec = spec.but(system_packages=["python3-pip", "swig"])
    log = "error: /usr/lib/pip/_vendor/lib is a vendored copy of lib in /testbed/src/lib"
    spec, _ = autofix_install(spec, DeclaredRequirements([""], [], [], []), log)
    assert (spec.vendored, spec.system_packages) == ({"lib": "/testbed/src/lib"}, ["swig"])
    assert autofix_install(spec, DeclaredRequirements([""], [], [], []), log) is None


@pytest.mark.docker
@pytest.mark.slow
def test_no_layer_holds_a_copy_of_a_project_that_pip_vendors(docker, repository):
    modules = {f"src/tomli/{name}.py": "x = 0\n" for name in ("__init__", "_parser", "_re")}
    repository.commit("Start", {"pyproject.toml": manifest("tomli"), **modules})
    test = "from tomli import _re\ndef test_x():\n    assert _re.x\n"
    fix = repository.fix({"src/tomli/_re.py": "x = 1\n", "tests/test_x.py": test})
    result = attempt_with(docker, None, fix)
    assert result.task, result.candidate.reason
    recipe = parse(result.task.dockerfile)
    beneath = [stage.tag() for stage in recipe.prefixes()[:-1]]
    for image in [ensure_base(docker, recipe.base), *beneath, result.task.image]:
        assert shell(docker, image, LOOK_FOR_COPIES) == "", image
