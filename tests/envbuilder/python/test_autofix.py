import pytest

from envbuilder.languages.python.dependencies import DeclaredRequirements
from envbuilder.languages.python.install_autofix import autofix_install
from envbuilder.languages.python.run_autofix import autofix_test_run
from envbuilder.languages.python.spec import PythonSpec
from tests.support import manifest

SPEC = PythonSpec(
    python="3.9", pythons=["3.8", "3.9", "3.10"], day="2024-01-01", roots=[""], local={}
)
NEAREST = "Took the nearest release for"
DECLARED = DeclaredRequirements([""], ["numpy==1.0", "db==0.4"], ["plot==2"], [])


def notes(log):
    """Return the note of every autofix that a failure leads to, if it never goes away."""
    spec = SPEC
    found = []
    while autofix := autofix_install(spec, DECLARED, log):
        spec = autofix.spec
        found.append(autofix.note.split(":")[0])
    return found


@pytest.mark.parametrize(
    ("log", "first"),
    [
        (
            "there is no version of db==0.4 and you",
            [f"{NEAREST} db==0.4", "Unpinned db", "Allowed any db", "Dropped db"],
        ),
        ("there are no versions of db and", [f"{NEAREST} db==0.4", "Dropped db"]),
        ("only x<=1.0 is available and db==0.4 depends on x>=1.2,<2, we", [f"{NEAREST} x>=1.2,<2"]),
        ("db==0.5 depends on x>=1.2 and only x<=1.0 is available, we", [f"{NEAREST} x>=1.2"]),
        ("only db<=0.4 is available and db==0.4 depends on x>=1.2, we", []),
        (
            "there are no versions of x and db==0.4 depends on x>=1, we",
            [f"{NEAREST} x>=1", "Dropped x"],
        ),
        ("there are no versions of plot and", ["Dropped plot"]),
        ("Because gone was not found in the package\n registry", ["Dropped gone"]),
        (
            "Because plot==2 depends on numpy>1 and you require numpy==1.0, we can conclude that "
            "your requirements are unsatisfiable.",
            ["Unpinned plot", "Dropped plot", "Unpinned numpy", "Dropped numpy"],
        ),
        (
            "Failed to build `psycopg2==2.9`\nError: pg_config executable not found",
            ["Added the system packages libpq-dev.", "Dropped psycopg2"],
        ),
        ("something new", []),
    ],
)
def test_install_autofixes_go_from_mild_to_drastic_and_end(log, first):
    assert notes(log) == [*first, "Fell back to the base install and pytest's plugins."]


@pytest.mark.parametrize(
    ("log", "field", "value"),
    [
        ("No module named 'yaml'", "added", ["pyyaml"]),
        ("No module named 'flask'", "extras", ["web"]),
        ("E   /opt/env/bin/python3: No module named mypy", "added", ["mypy"]),
        ("E   RuntimeError: nodeenv failed; try again", "system_packages", ["nodejs"]),
        ("could not import 'torch'", "restored", ["torch"]),
        ("async def functions are not natively supported", "added", ["pytest-asyncio"]),
        ("recursive dependency involving fixture 'httpbin' detected", "added", ["pytest-httpbin"]),
        ("module 'time' has no attribute 'clock'", "python", "3.8"),
        ("No module named 'tomllib'", "python", "3.10"),
        ("ImportError: libGL.so.1: cannot open", "system_packages", ["libgl1", "libglib2.0-0"]),
        ("E   KeyError: 'GROQ_API_KEY'", "variables", {"GROQ_API_KEY": "sk-placeholder"}),
        ("unrecognized arguments: --odd", "variables", {"PYTEST_ADDOPTS": "-o addopts="}),
    ],
)
def test_a_failed_test_run_changes_the_spec(repository, log, field, value):
    extras = '[project.optional-dependencies]\nall = ["flask", "x"]\nweb = ["Flask>2"]'
    tree = repository.tree({"pyproject.toml": manifest("app", tail=extras)})
    spec, _ = autofix_test_run(SPEC, tree, log)
    assert getattr(spec, field) == value


def test_a_nearest_release_that_does_not_build_gives_way_to_the_days():
    spec = autofix_install(SPEC, DECLARED, "there is no version of db==0.4").spec
    assert (spec.nearest, spec.late) == (["db==0.4"], ["db"])
    spec = autofix_install(spec, DECLARED, "Failed to build `db==0.5`").spec
    assert (spec.nearest, spec.late, spec.loosened, spec.dropped) == ([], [], ["db"], [])


def test_a_warning_is_ignored_only_if_it_arises_in_a_dependency(repository):
    tree = repository.tree({"a.py": ""})
    log = "{}/old.py:3: in <module>\nE   DeprecationWarning: the imp module is old: use another"
    spec, _ = autofix_test_run(SPEC, tree, log.format("/opt/env/lib"))
    assert spec.variables == {"PYTEST_ADDOPTS": "'-Wignore:the imp module is old'"}
    assert autofix_test_run(spec, tree, log.format("/opt/env/lib")) is None
    assert autofix_test_run(SPEC, tree, log.format("src/app")) is None


def test_an_unknown_failure_moves_to_cis_python_if_that_is_older(repository):
    tree = repository.tree({"a.py": ""})
    assert autofix_test_run(SPEC.but(ci_pythons=["3.8"]), tree, "E   odd").spec.python == "3.8"
    assert autofix_test_run(SPEC.but(ci_pythons=["3.8", "3.9"]), tree, "E   odd") is None


def test_the_projects_own_module_never_comes_from_an_index(repository):
    tree = repository.tree({"src/app/__init__.py": ""})
    assert autofix_test_run(SPEC, tree, "No module named 'app'\nNo module named 'app.new'") is None


def test_an_error_that_names_no_key_gets_the_one_that_the_code_reads_most(repository):
    tree = repository.tree({"a.py": "A_API_KEY, B_API_KEY", "b.py": "B_API_KEY"})
    spec, _ = autofix_test_run(SPEC, tree, "E   SetupError: configure an LLM first")
    assert list(spec.variables) == ["B_API_KEY"]
    assert autofix_test_run(SPEC, tree, "E   assert 1 == 2") is None


def test_pytest_moves_back_once_when_a_plugin_breaks_under_it(repository):
    tree = repository.tree({})
    log = "AttributeError: 'Package' object has no attribute 'obj'"
    spec, _ = autofix_test_run(SPEC.but(pins=["pytest==8.0.0"]), tree, log)
    assert spec.added == ["pytest<8"]
    assert autofix_test_run(spec, tree, log) is None


def test_a_project_that_does_not_install_gets_its_library_and_then_the_path():
    log = "Failed to build `app @ file:///testbed`\nffi.h: No such file\n"
    assert notes(f"{log}error: the project in /testbed does not install") == [
        "Added the system packages libffi-dev.",
        "Put the project in . on the path with a .pth file",
    ]


def test_a_plugin_of_pytest_3_gets_that_pytest_even_after_a_first_step_back(repository):
    tree = repository.tree({})
    log = "ImportError: cannot import name 'transfer_markers' from '_pytest.python'"
    spec, _ = autofix_test_run(SPEC.but(pins=["pytest==4.6.9"], added=["pytest<5"]), tree, log)
    assert (spec.added, spec.loosened) == (["pytest==3.10.1"], ["pytest"])
    assert autofix_test_run(spec, tree, log) is None
