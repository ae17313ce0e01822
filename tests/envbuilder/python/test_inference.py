import pytest

from envbuilder.languages.python.dependencies import collect_requirements
from envbuilder.languages.python.inference import make_spec
from envbuilder.languages.python.manifests import ProjectMetadata
from tests.support import manifest

POETRY = """
[tool.poetry]
name = "My_App"
[tool.poetry.dependencies]
python = "^3.10"
httpx = {version = "~0.27.1", extras = ["http2"]}
tomli = {version = "*", python = "<3.11"}
boto3 = {version = "^1.2", optional = true}
[tool.poetry.group.test.dependencies]
pytest-mock = "3.14.0"
[tool.poetry.group.docs.dependencies]
sphinx = "*"
"""
GROUPS = """
[project.optional-dependencies]
test = ["app[web]"]
web = ["flask", "pywin32; sys_platform == 'win32'"]
gpu = ["torch"]
[dependency-groups]
dev = [{include-group = "checks"}]
checks = ["respx @ git+https://example.invalid/respx"]
[tool.pdm.dev-dependencies]
testing = ["syrupy"]
"""
SETUP_CFG = """
[metadata]
name = app
[options]
install_requires =
    attrs>=20
[options.extras_require]
tests = freezegun
"""


def infer(repository, settings, files, changed="app/a.py"):
    repository.commit("Start", files)
    split = repository.split({changed: "x = 1\n"}, settings)
    spec = make_spec(split)
    tree = split.change.fix
    return spec, collect_requirements(spec, tree)


@pytest.mark.parametrize(
    ("files", "core", "optional"),
    [
        ({"pyproject.toml": POETRY}, ["httpx[http2]<0.28,>=0.27.1"], ["pytest-mock==3.14.0"]),
        (
            {"pyproject.toml": manifest("app", "six", tail=GROUPS)},
            ["six"],
            ["flask", "syrupy"],
        ),
        ({"setup.cfg": SETUP_CFG}, ["attrs>=20"], ["freezegun"]),
        (
            {
                "requirements.txt": "six",
                "requirements-dev.txt": "mock",
                "requirements-docs.txt": "x",
            },
            ["mock", "six"],
            [],
        ),
        ({"pyproject.toml": "[project]\nname = 3\ndependencies = 'no'"}, [], []),
    ],
)
def test_requirements_come_from_each_kind_of_manifest(repository, settings, files, core, optional):
    _, declared = infer(repository, settings, files)
    assert (declared.core, declared.optional) == (core, optional)


def test_a_monorepo_installs_siblings_from_the_checkout(repository, settings):
    files = {
        "pyproject.toml": '[dependency-groups]\ndev = ["respx"]',
        "libs/app/pyproject.toml": manifest("app", "Core_Lib>=1"),
        "libs/app/tests/fixture/pyproject.toml": manifest("fixture"),
        "libs/core/pyproject.toml": manifest("core-lib", "six"),
        "libs/other/pyproject.toml": manifest("other", "flask"),
    }
    spec, declared = infer(repository, settings, files, "libs/app/app/a.py")
    assert spec.roots == ["libs/app", "libs/core"]
    assert set(spec.local) == {"app", "core-lib", "other"}
    assert (declared.core, declared.optional) == (["six"], ["respx"])


@pytest.mark.parametrize(
    ("platform", "machine"), [("linux/amd64", "x86_64"), ("linux/arm64", "aarch64")]
)
def test_markers_see_the_engines_machine(repository, settings, platform, machine):
    lines = [f"for-{name}; platform_machine == '{name}'" for name in ("arm64", "aarch64", "x86_64")]
    repository.commit("Start", {"pyproject.toml": manifest("app")})
    split = repository.split({"app/a.py": "x = 1\n"}, settings)
    declared = collect_requirements(
        make_spec(split, platform), split.change.fix, lambda _: ProjectMetadata(requires=lines)
    )
    assert declared.core == [f"for-{machine}"]
