"""Each cure that a model can propose, and each bad proposal, in real Docker."""

import pytest

from bugquarry.llm.client import ModelClient
from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from judges.judge import Judge
from tests.support import Repository, attempt_with, crate, grade_of, manifest
from verifier.context import WorkerContext
from verifier.tasks.auditing import audit_stored

pytestmark = [pytest.mark.docker, pytest.mark.system]

CODE = "calc/__init__.py"
OLD = "    return sum(numbers) / len(numbers)\n"
REAL = "    return sum(numbers) / len(numbers) if len(numbers) else False\n"
TESTS = "import calc\n\ndef test_old():\n    assert calc.mean([1, 3]) == 2\n"
NEW_TEST = "\ndef test_new():\n    assert calc.mean([]) is False\n"
ISSUE = {"title": "mean crashes", "body": "With no numbers, of whatever kind, it should not."}
TOLD = "With no numbers, the result is False."
ADDED = "import calc\n\ndef test_a_tuple():\n    assert not calc.mean(())\n"


def fixes(old, *new, path=CODE):
    edits = [{"path": path, "old": old, "new": text} for text in new]
    return {"fixes": [{"idea": "Try this.", "edits": [edit]} for edit in edits]}


GIVES_NONE = fixes(OLD, f"    if not numbers:\n        return None\n{OLD}")
GIVES_FALSE = fixes(OLD, f"    if not numbers:\n        return False\n{OLD}")
ONLY_FOR_LISTS = fixes("if len(numbers)", "if numbers != []")
FROM_THE_ISSUE = ("ProposedFixes", "Solve the issue")
INCOMPLETE = ("ProposedFixes", "hasty programmer")
AGAIN = "was refused"


@pytest.fixture(scope="module")
def stored(docker, tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("model") / "calc")
    files = {CODE: f"def mean(numbers):\n{OLD}", "tests/test_calc.py": TESTS}
    repository.commit("Start", files | {"pyproject.toml": manifest("calc")})
    fix = repository.fix(
        {CODE: f"def mean(numbers):\n{REAL}", "tests/test_calc.py": TESTS + NEW_TEST}
    )
    task = attempt_with(docker, None, fix.but(problem_statement="Guard the division")).task
    return task, repository


@pytest.fixture
def audit(stored, docker, model, tmp_path):
    def run(task=stored[0], **changes):
        given = docker.settings.model_dump() | {"strength_budget": 120}
        with_model = Settings(**given | model.settings | {"home": tmp_path} | changes)
        judge = Judge(with_model.model and ModelClient(with_model, record=lambda call: None))
        settings = Settings(**given)
        context = WorkerContext(settings, judge, lambda: stored[1].path, DockerClient(settings))
        return audit_stored(task, context)

    return run


def refusals(result):
    texts = [entry.text for entry in result.logs if entry.text.startswith("Refused: ")]
    return [text.splitlines()[0].removeprefix("Refused: ") for text in texts]


def test_the_statement_and_the_tests_are_cured_and_the_cures_last(audit, stored, model, docker):
    model.exceptions = {
        ("Issue", ""): ISSUE,
        FROM_THE_ISSUE: GIVES_NONE,
        ("Rejection", ""): {"fix_is_right": True, "requirements": [TOLD]},
        ("ProposedFixes", TOLD): GIVES_FALSE,
        INCOMPLETE: ONLY_FOR_LISTS,
        ("Acceptance", "!= []"): {"fix_is_wrong": True},
        ("TestFile", ""): {"text": ADDED},
    }
    task = audit().task
    assert task.flags == []
    assert task.repairs == ["unclear_statement", "rejects_right_fix", "accepts_wrong_fix"]
    assert task.original_statement == "Guard the division"
    assert task.problem_statement.startswith("mean crashes\n\nWith no numbers")
    assert task.problem_statement.endswith(f"- {TOLD}\n")
    assert (task.test_strength, task.variants_tried) == (1, 3)
    assert task.FAIL_TO_PASS[-1] == f"{task.findings[-1].added_test}::test_a_tuple"

    wrong = REAL.replace("if len(numbers)", "if numbers != []")
    patch = stored[1].diff({CODE: f"def mean(numbers):\n{wrong}"}, on="HEAD~")
    assert grade_of(docker, task, patch).failed_tests == task.FAIL_TO_PASS[-1:]
    assert grade_of(docker, task, task.patch).status == "resolved"
    prompts = [str(request.body) for request in model.requests]
    from_the_issue = [prompt for prompt in prompts if "Solve the issue" in prompt]
    assert len(from_the_issue) == 2
    assert not any("else False" in prompt or "test_new" in prompt for prompt in from_the_issue)

    again = audit(task, model=None).task
    assert again.but(variants_tried=3) == task


def test_a_leak_a_stray_edit_and_a_useless_test_are_refused(audit, model):
    model.exceptions = {
        ("Issue", ""): {"body": f"Write this:\n{REAL}"},
        ("Issue", AGAIN): {"body": "Check the length first."},
        ("Statement", "Check the length"): {"leaks_fix": True},
        FROM_THE_ISSUE: {
            "fixes": fixes("", "x = 1", path="../calc.py")["fixes"] + GIVES_NONE["fixes"]
        },
        ("Rejection", ""): {"fix_is_right": True, "requirements": [REAL]},
        INCOMPLETE: {
            "fixes": fixes("== 2", "", path="tests/test_calc.py")["fixes"]
            + fixes("numbers", "values")["fixes"]
            + ONLY_FOR_LISTS["fixes"]
        },
        ("Acceptance", "!= []"): {"fix_is_wrong": True},
        ("TestFile", ""): {"text": ADDED.replace("not calc", "calc")},
        ("TestFile", AGAIN): {"text": ADDED.replace("(())", "([])")},
    }
    result = audit()
    assert refusals(result) == [
        "It holds a line of the fix.",
        "It may give the fix away: So it seems.",
        "../calc.py is none of the project's source files",
        "they hold a line of the fix",
        "tests/test_calc.py is none of the project's source files",
        f"{CODE} does not hold the old text exactly once: numbers",
        "it does not pass with the real fix",
        "every wrong fix passes it",
    ]
    task = result.task
    assert task.flags == ["rejects_right_fix", "accepts_wrong_fix", "unclear_statement"]
    assert (task.problem_statement, task.repairs) == ("Guard the division", [])
    assert (task.FAIL_TO_PASS, task.test_strength) == (["tests/test_calc.py::test_new"], 0.67)
    model.exceptions = {}
    silent = audit(task, model="other").task
    assert silent.flags == ["rejects_right_fix", "accepts_wrong_fix"]


def test_a_test_that_a_right_fix_fails_or_the_issue_does_not_imply_is_refused(audit, model):
    too_strict = f"{ADDED}\ndef test_none():\n    import pytest\n"
    too_strict += "    pytest.raises(TypeError, calc.mean, None)\n"
    model.exceptions = {
        FROM_THE_ISSUE: GIVES_FALSE,
        INCOMPLETE: ONLY_FOR_LISTS,
        ("Acceptance", "!= []"): {"fix_is_wrong": True},
        ("TestFile", ""): {"text": too_strict},
        ("TestFile", AGAIN): {"text": ADDED},
        ("Implied", ""): {"is_implied": False},
    }
    result = audit()
    assert refusals(result) == [
        "it fails a fix that passes the other tests",
        "the issue may not imply it: So it seems.",
    ]
    assert result.task.flags == ["accepts_wrong_fix"]


def test_a_task_whose_money_runs_out_keeps_the_audit_that_needs_no_model(audit):
    task = audit(candidate_cap=0).task
    assert task.flags == ["audit_undecided", "unclear_statement"]
    assert task.findings[0].judged_by, "so that a later audit with no model keeps it"
    assert task.test_strength == 1


def test_rust_gets_an_added_test_and_a_variant_that_is_right_does_not_count(
    docker, repository, model, rust_layers
):
    library = "pub fn fits(n: u8) -> bool {{\n    {}\n}}\n\npub fn one() -> u8 {{\n    {}\n}}\n"
    repository.commit(
        "Start", {"Cargo.toml": crate("pot"), "src/lib.rs": library.format("true", 1)}
    )
    test = "#[test]\nfn {}() {{ assert!(!pot::fits({})) }}\n"
    files = {"src/lib.rs": library.format("n.is_power_of_two()", "1u8")}
    fix = repository.fix(files | {"tests/fits.rs": test.format("three", 3)})
    model.exceptions = {
        INCOMPLETE: fixes("n.is_power_of_two()", "n != 3", path="src/lib.rs"),
        ("Acceptance", "n != 3"): {"fix_is_wrong": True},
        ("TestFile", ""): {"text": test.format("five", 5)},
    }
    result = attempt_with(docker, model, fix, strength_budget=120)
    assert "accepts_wrong_fix" in result.task.repairs
    assert result.task.FAIL_TO_PASS[-1].endswith("::five")
    assert "no: So it seems." in [each.text for each in result.logs if each.step == "judge: wrong"]
    assert result.task.test_strength == 1
