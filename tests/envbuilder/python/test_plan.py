from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from envbuilder.languages.python import requirements, versions
from envbuilder.languages.python.manifests import Project, read_project, with_metadata
from envbuilder.languages.python.spec import gather, make_spec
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


def needs_of(repository, settings, files, changed="app/a.py"):
    repository.commit("Start", files)
    split = repository.split({changed: "x = 1\n"}, settings)
    spec, tree = make_spec(split), split.change.fix
    return spec, gather(spec, tree, lambda root: read_project(tree, root))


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
def test_manifests(repository, settings, files, core, optional):
    _, needs = needs_of(repository, settings, files)
    assert (needs.core, needs.optional) == (core, optional)


def test_a_monorepo_installs_siblings_from_the_checkout(repository, settings):
    files = {
        "pyproject.toml": '[dependency-groups]\ndev = ["respx"]',
        "libs/app/pyproject.toml": manifest("app", "Core_Lib>=1"),
        "libs/app/tests/fixture/pyproject.toml": manifest("fixture"),
        "libs/core/pyproject.toml": manifest("core-lib", "six"),
        "libs/other/pyproject.toml": manifest("other", "flask"),
    }
    spec, needs = needs_of(repository, settings, files, "libs/app/app/a.py")
    assert spec.roots == ["libs/app", "libs/core"]
    assert set(spec.local) == {"app", "core-lib", "other"}
    assert (needs.core, needs.optional) == (["six"], ["respx"])


def test_built_metadata_gives_extras():
    lines = ["Name: My.App", "Requires-Dist: six", 'Requires-Dist: mock; extra == "Unit_Test"']
    project = with_metadata(Project(dynamic=True), "\n".join(lines))
    assert (project.name, project.requires, list(project.extras)) == (
        "my-app",
        ["six"],
        ["unit-test"],
    )


@given(st.tuples(*[st.integers(0, 3)] * 3).filter(any), st.tuples(*[st.integers(0, 4)] * 3))
def test_a_caret_keeps_the_first_number_that_is_not_zero(floor, version):
    fixed = next(at for at, number in enumerate(floor) if number) + 1
    specifier = requirements.poetry_specifier("^" + ".".join(map(str, floor)))
    admitted = ".".join(map(str, version)) in SpecifierSet(specifier)
    assert admitted == (version >= floor and version[:fixed] == floor[:fixed])


@given(st.text() | st.text("ab[]=<>;@:/ -#1.\n"))
def test_a_requirement_for_the_index_is_one_line_with_no_address_or_option(line):
    requirement = requirements.parse(line)
    text = str(requirement) if requirement and not requirement.url else ""
    assert not text.startswith("-")
    assert "@" not in text.split(";")[0]
    assert "\n" not in text


@pytest.mark.parametrize(
    ("requires", "ci", "day", "chosen"),
    [
        (">=3.9", ["3.9", "3.10"], "2025-01-01", "3.10"),
        ("", [], "2021-12-01", "3.9"),
        ("", ["3.x"], "2026-12-01", "3.12"),
        (">=3.13", ["3.9"], "2025-01-01", "3.13"),
        (">=3.10.4,<3.11", [], "2025-01-01", "3.10"),
    ],
)
def test_python_version(requires, ci, day, chosen):
    assert versions.choose(versions.allowed([requires]), ci, date.fromisoformat(day)) == chosen


@pytest.mark.parametrize(
    ("platform", "machine"), [("linux/amd64", "x86_64"), ("linux/arm64", "aarch64")]
)
def test_markers_see_the_engines_machine(repository, settings, platform, machine):
    lines = [f"for-{name}; platform_machine == '{name}'" for name in ("arm64", "aarch64", "x86_64")]
    repository.commit("Start", {"pyproject.toml": manifest("app")})
    split = repository.split({"app/a.py": "x = 1\n"}, settings)
    needs = gather(make_spec(split, platform), split.change.fix, lambda _: Project(requires=lines))
    assert needs.core == [f"for-{machine}"]
