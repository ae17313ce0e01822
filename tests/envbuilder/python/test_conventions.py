"""Tests that lie where a project's own settings put them, and commands that run them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuilder.languages.python.alternatives import alternatives
from envbuilder.languages.python.inference import make_spec
from envbuilder.languages.python.manifests import read_project, with_listed_metadata
from envbuilder.languages.python.selection import smoke_tests
from envbuilder.languages.python.setup_script import setup_arguments
from verifier.triage.prefilter import prefilter
from verifier.triage.rules import read_fix

CODE = {"app/__init__.py": "", "app/core.py": "def f():\n    return 0\n"}
FIXED = {"app/core.py": "def f():\n    return 1\n"}
CHECKS = "[pytest]\npython_files = check_*.py\npython_functions = should_* check"
EXAMPLE = ">>> 1\n1\n"
DJANGO = "import django\n"
TEST = "def test_a(): ...\n"


@pytest.mark.parametrize(
    ("settings_files", "path", "text", "touched"),
    [
        ({"pytest.ini": CHECKS}, "app/check_f.py", "def should_be(): ...\n", "::should_be"),
        ({"pytest.ini": CHECKS}, "app/check_f.py", "def helper(): ...\n", None),
        (
            {"pytest.ini": CHECKS, "app/cli.py": "import check_f"},
            "check_f.py",
            "def check(): 1",
            None,
        ),
        ({"pyproject.toml": '[tool.pytest]\npython_files = ["*.py"]'}, "b.py", TEST, "::test_a"),
        ({"tox.ini": "[pytest]\naddopts = --doctest-glob='*.md'"}, "README.md", EXAMPLE, ""),
        ({"Makefile": "test:\n\tpython -m doctest docs/use.rst"}, "docs/use.rst", EXAMPLE, ""),
        ({}, "README.md", EXAMPLE, None),
        ({"tox.ini": "--doctest-glob=*.md", "a.md": EXAMPLE}, "a.md", f"Prose\n\n{EXAMPLE}", None),
        ({"pytest.ini": "[pytest]\npython_files = *.py"}, "db.py", f"class A:\n    {TEST}", None),
        ({}, "tests/input.rst", EXAMPLE, None),
    ],
)
def test_the_projects_settings_say_what_a_test_is(
    repository, settings, settings_files, path, text, touched
):
    repository.commit("Start", CODE | settings_files)
    fix = repository.fix(FIXED | {path: text})
    test_spec = read_fix(fix, settings).test_spec
    if touched is None:
        assert test_spec is None
    else:
        assert (test_spec.suites[0].files, test_spec.touched) == ([path], [path + touched])
        assert list(prefilter([fix], settings)) == [fix]


def test_a_docstring_is_a_test_only_where_the_fix_has_no_other(repository, settings):
    def module(value, doc):
        return {"app/core.py": f"class A:\r\n    def f(self):\r\n{doc}        return {value}\r\n"}

    doc = '        """\r\n        >>> A().f()\r\n        {}\r\n        """\r\n'
    repository.commit("Start", module(0, "") | {"Makefile": "all:\n\tpytest --doctest-modules"})
    fix = read_fix(repository.fix(module(1, doc.format(1))), settings)
    assert fix.test_spec.touched == ["app/core.py::A.f"]
    assert fix.split.halves["app/core.py"][:2] == (
        *module(1, "").values(),
        *module(0, doc.format(1)).values(),
    )
    other = read_fix(repository.fix(module(2, doc.format(2)) | {"test_a.py": TEST}), settings)
    assert not other.split.halves


@pytest.mark.parametrize(
    ("files", "folder", "command"),
    [
        ({"site/manage.py": DJANGO, "requirements.txt": "Django"}, "", "site/manage.py test"),
        (
            {"setup.py": "django", "tests/runtests.py": DJANGO, "examples/manage.py": DJANGO},
            "",
            "tests/runtests.py",
        ),
        (
            {
                "tox.ini": "[testenv]\nchangedir = tests\n"
                "commands = {envpython} -m django test {posargs} -v 2 --settings conf"
            },
            "tests",
            "-m django test --settings=conf",
        ),
        (
            {"setup.cfg": "django", "tests/settings.py": "INSTALLED_APPS = []"},
            "",
            "-m django test --settings=tests.settings",
        ),
        ({"manage.py": DJANGO, "requirements-dev.txt": "pytest-django"}, "", ""),
        ({"tests/sample/manage.py": DJANGO}, "", ""),
        (
            {
                "test_b.py": DJANGO,
                "tox.ini": "[testenv]\ndeps = django\ncommands = pytest test_b.py",
            },
            "",
            "",
        ),
        ({"manage.py": "import flask"}, "", ""),
    ],
)
def test_django_runs_under_the_projects_own_command(repository, settings, files, folder, command):
    repository.commit("Start", CODE | files)
    (suite,) = read_fix(
        repository.fix(FIXED | {"tests/test_a.py": TEST}), settings
    ).test_spec.suites
    assert (suite.folder, suite.command) == (folder, command.split())


def test_tox_gives_its_variables_and_packages_where_no_ci_is_found(repository, settings):
    tox = "[testenv]\ndeps = mock\nsetenv =\n  DJANGO_SETTINGS_MODULE = conf\n  A = {env:B}"
    repository.commit("Start", CODE | {"tox.ini": tox, "requirements.txt": "six"})
    spec = make_spec(repository.split(FIXED, settings))
    assert (spec.variables, spec.packages) == ({"DJANGO_SETTINGS_MODULE": "conf"}, ["mock", "six"])


def test_a_bug_is_sought_on_later_pythons_in_turn_only_on_a_sign(repository, settings):
    travis = "python: ['3.9', '3.10', '3.12', '3.13', '3.14']\nscript: pytest"
    repository.commit("Start", CODE | {".travis.yml": travis})
    split = repository.split(FIXED, settings)

    def tried(skipped):
        return [spec.python for spec, _ in alternatives(make_spec(split), split, skipped=skipped)]

    assert (tried(False), tried(True)) == (["3.9"], ["3.9", "3.13", "3.14"])


def test_a_setup_script_that_cannot_run_is_read(repository):
    script = """
CORE = ["six", compute()]
options = dict(install_requires=CORE + ["attrs>1"], tests_require="mock\\npytz")
setuptools.setup(extras_require={"Web": [*CORE], ":python_version<'3'": ["enum34"]}, **options)
"""
    pipfile = '[dev-packages]\nhttpbin = "==0.5"\nfancy = {version = "*", extras = ["all"]}'
    tree = repository.tree({"setup.py": script, "Pipfile": pipfile})
    project = with_listed_metadata(read_project(tree, ""), tree, "")
    assert project.requires == ["six", "attrs>1", "enum34; python_version<'3'"]
    assert project.extras == {"web": ["six"]}
    assert project.groups == {"test": ["mock", "pytz"], "dev": ["httpbin==0.5", "fancy[all]"]}


NAMES = st.sampled_from("abc")
VALUES = st.recursive(
    NAMES | st.just("'x'"),
    lambda inner: st.builds(
        str.format, st.sampled_from(["[{}, *{}]", "({} + {})", "{{{}: {}}}"]), inner, inner
    ),
)


@given(st.dictionaries(NAMES, VALUES), VALUES)
def test_names_that_refer_to_each_other_are_read_to_an_end(assigned, value):
    script = "".join(f"{name} = {text}\n" for name, text in assigned.items())
    assert list(setup_arguments(f"{script}setup(requires={value})")) == ["requires"]


@pytest.mark.parametrize(
    ("top", "smoked"), [({}, "bugquarry_test.py"), ({"__init__.py": ""}, "tests/test_db.py")]
)
def test_a_test_file_that_imports_from_above_the_project_is_no_smoke_test(
    repository, settings, top, smoked
):
    test = "from ..db import A\n\ndef test_a():\n    assert A\n"
    repository.commit("Start", top | {"db.py": "A = 0\n", "tests/test_db.py": test})
    (test_spec,) = smoke_tests(repository.split({"db.py": "A = 1\n"}, settings), settings)
    assert test_spec.suites[0].files == [smoked]
