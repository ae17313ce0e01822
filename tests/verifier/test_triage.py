import pytest

from bugquarry.settings import Settings
from verifier.triage.prefilter import prefilter
from verifier.triage.rules import read_fix, triage_candidate

TEST = "def test_a():\n    assert f()\n"
BASE = {
    "app/core.py": "def f():\n    if x:\n        a()\n    b()\n",
    "app/__init__.py": "",
    "app/bits.py": "x = 0xFF\n",
    "app/test_runner.py": "def run(): ...\n",
    "tests/test_core.py": TEST,
    "tests/test_data.py": "def test_b():\n    open('answers.json')\n",
    "tests/test_far.py": "from app.core import f\n" + TEST,
}
FIXED = {"app/core.py": "def f():\n    return 1\n"}


@pytest.mark.parametrize(
    ("files", "outcome", "reason"),
    [
        ({"README.md": "x", "docs/conf.py": "x", "uv.lock": "x"}, "filtered", "docs and lock"),
        ({"tests/test_core.py": TEST * 2}, "filtered", "only tests"),
        ({}, "filtered", "nothing"),
        (
            {"app/core.py": BASE["app/core.py"].replace("\n", "  \r\n\r\n")},
            "filtered",
            "whitespace",
        ),
        (
            {"app/core.py": BASE["app/core.py"].replace("    b", "        b")},
            "needs_test",
            "no test",
        ),
        ({"app/prompts/system.md": "Be kind."}, "needs_test", "no test"),
        ({"app/test_runner.py": "def run(): 1\n"}, "needs_test", "no test"),
        ({"app/changes.py": "x = 1\n"}, "needs_test", "no test"),
        ({"app/docs/loader.py": "x = 1\n"}, "needs_test", "it ships no test"),
        ({"app/test_generation/make.py": "x = 1\n"}, "needs_test", "it ships no test"),
        ({"fixtures/a.json": "1", "tests/test_a.py": TEST}, "filtered", "only tests"),
        ({"app/core.py": "# Why.\n" + BASE["app/core.py"]}, "filtered", "comments"),
        ({"app/bits.py": "x = 0xff\n"}, "filtered", "whitespace"),
        ({"app/__init__.py": "# Why.\n", "docs/conf.py": "x"}, "filtered", "comments"),
        ({"app/core.py": "x = " + "+".join("1" * 1200)}, "needs_test", "no test"),
        ({"web/app.ts": "x"}, "unsupported_language", ".ts"),
        (FIXED | {"tests/test_core.py": TEST * 2}, "pending", "waiting"),
    ],
)
def test_outcomes_by_rule(repository, settings, files, outcome, reason):
    repository.commit("Start", BASE)
    candidate = triage_candidate(fix := repository.fix(files), settings)
    assert candidate.outcome == outcome
    assert reason in candidate.reason
    assert list(prefilter([fix], settings)) in ([candidate], [fix])


def test_the_prefilter_decides_what_paths_and_changed_lines_show(repository, settings):
    repository.commit("Start", BASE)
    changes = [{"README.md": "x"}, FIXED, {"app/a\nb é.py": "x"}, {"tests/test_a.py": TEST}, {}]
    changes += [{"app/core.py": f"{FIXED['app/core.py']}# {word}\n"} for word in ("a", "b")]
    fixes = [repository.fix(files) for files in changes]
    fixes.append(repository.fix({"app/x.py": "x"}).but(problem_statement="```\nimport app\n```"))
    assert [each.outcome for each in prefilter(fixes, settings)] == [
        *("filtered", "needs_test", "pending", "pending", "filtered"),
        *("pending", "pending", "pending"),
    ]


def test_the_prefilter_leaves_a_missing_commit_for_triage_to_name(repository, settings):
    repository.commit("Start", BASE)
    fixes = [repository.fix({}).but(fix_commit="1" * 40), repository.fix(FIXED)]
    assert list(prefilter(fixes, settings)) == fixes


def test_a_huge_file_is_refused_unread(repository):
    repository.commit("Start", BASE | {"app/table.py": "x = 1\n" * 2000})
    fix = repository.fix({"app/table.py": "x = 1\n" * 2000 + "y = 2\n"})
    assert "too large" in triage_candidate(fix, Settings(max_patch_mb=0.001)).reason
    assert triage_candidate(fix, Settings(max_patch_mb=0.002)).outcome == "needs_test"


@pytest.mark.parametrize("limit", [{"max_patch_files": 1}, {"max_patch_mb": 1e-5}])
def test_a_patch_past_a_limit_is_filtered(repository, limit):
    repository.commit("Start", BASE)
    candidate = triage_candidate(repository.fix(FIXED | {"b.py": "1"}), Settings(**limit))
    assert candidate.outcome == "filtered"
    assert next(iter(limit)) in candidate.reason


def test_changed_tests_run_first_and_then_those_of_the_changed_modules(repository, settings):
    repository.commit("Start", BASE)
    changed = TEST.replace("f()", "f( )") + "class TestNew:\n    def test_c(self): ...\n"
    test_spec = read_fix(
        repository.fix(FIXED | {"tests/test_core.py": changed}), settings
    ).test_spec
    assert test_spec.suites[0].files == ["tests/test_core.py", "tests/test_far.py"]
    assert test_spec.touched == [
        "tests/test_core.py::TestNew",
        "tests/test_core.py::TestNew::test_c",
    ]


def test_changed_data_runs_the_tests_that_name_it(repository, settings):
    repository.commit("Start", BASE)
    fix = read_fix(repository.fix(FIXED | {"tests/answers.json": "1"}), settings)
    assert fix.test_spec.changed == ["tests/test_data.py"]
    assert "answers.json" in fix.test_patch
    assert "answers.json" not in fix.patch


def test_a_test_whose_helper_changed_has_changed(repository, settings):
    tests = "def reply():\n    return 0\ndef test_uses():\n    reply()\ndef test_not(): ...\n"
    repository.commit("Start", BASE | {"tests/test_core.py": tests})
    fix = repository.fix(FIXED | {"tests/test_core.py": tests.replace("0", "1")})
    assert read_fix(fix, settings).test_spec.touched == ["tests/test_core.py::test_uses"]
