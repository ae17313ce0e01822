"""Each strategy of synthesis, with a scripted model and real Docker."""

import json

import pytest

from envbuilder.docker.resident import close_parked
from tests.stand_ins.model import calls
from tests.support import attempt_with, crate, manifest, shell

pytestmark = [pytest.mark.docker, pytest.mark.system]

STATS = """import math

def total(numbers):
    return math.fsum(numbers)

def mean(numbers):
%s    return total(numbers) / len(numbers)
"""
BROKEN, FIXED = STATS % "", STATS % "    if not numbers:\n        return 0.0\n"
OLD_TEST = "from stats import mean\n\ndef test_mean():\n    assert mean([1, 3]) == 2\n"
ISSUE = "The mean of no numbers crashes. It should be zero."
GOOD = "import stats\n\ndef test_empty():\n    assert stats.mean([]) == 0\n"
SNIPPET = "```python\nfrom stats import mean\nprint(mean([]))\n```\n"


@pytest.fixture
def stats(repository):
    files = {"stats/__init__.py": BROKEN, "tests/test_stats.py": OLD_TEST}
    options = "addopts = -p pytester\npytester_example_dir = .\nfilterwarnings = error"
    files["pytest.ini"] = f"[pytest]\n{options}::pytest.PytestConfigWarning\n"
    files["conftest.py"] = "def pytest_runtest_setup(item):\n    assert 'tests/' in item.nodeid\n"
    repository.commit("Start", files | {"pyproject.toml": manifest("stats")})
    return repository


@pytest.fixture
def fix(stats, tmp_path):
    """Named after its test, as the home keeps what is spent on a candidate and written for it."""
    candidate = stats.fix({"stats/__init__.py": FIXED})
    return candidate.but(problem_statement=ISSUE, instance_id=f"local__{tmp_path.name}-1")


def submit(test):
    return calls("submit", test=test)


def test_a_snippet_that_fails_as_reported_becomes_the_test(docker, stats, fix):
    decoy = "```python\nimport stats\nstats.mean(None)\n```\n"
    statement = f"{ISSUE}\n{decoy}{SNIPPET}```\nZeroDivisionError: float division by zero\n```"
    result = attempt_with(docker, None, fix.but(problem_statement=statement))
    task, file = result.task, f"test_issue_{fix.fix_commit[:8]}.py"
    assert (task.test_origin, task.failure_kind) == ("issue_snippet", "exception")
    assert [f"{file}::test_the_issues_snippet_runs"] == task.FAIL_TO_PASS
    assert task.PASS_TO_PASS == ["tests/test_stats.py::test_mean"]
    refused = [entry.text for entry in result.logs if entry.step == "snippet"]
    assert ["does not report that failure" in text for text in refused] == [True]
    script = "git apply /run/bugquarry/fix; bash /run/bugquarry/eval && git status --short"
    output = shell(docker, task.image, script, fix=task.patch, eval=task.eval_script)
    assert f"PASSED {task.FAIL_TO_PASS[0]}" in output
    assert output.endswith(f" M stats/__init__.py\n?? {file}\n")


def test_the_model_refines_its_test_on_both_sides_results(docker, model, fix):
    model.turns = [
        calls("run", command="python -c 'import stats; stats.mean([])'", side="before"),
        calls("run", command="git diff --stat; echo $OPENAI_BASE_URL"),
        submit(GOOD.replace("== 0", "== 1")),
        submit(OLD_TEST),
        submit(GOOD),
    ]
    result = attempt_with(docker, model, fix)
    assert (result.task.test_origin, result.task.flags) == ("synthesized", [])
    assert "+    assert stats.mean([]) == 0" in result.task.test_patch
    assert [j.answer for j in result.judgements if j.question == "faithful"] == ["yes"]
    before, after, wrong, idle = model.told()
    assert before.startswith("Exit status 1.") and "ZeroDivisionError" in before
    assert "2 insertions" in after and "http://127.0.0.1:" in after
    assert "does not pass after" in wrong and "ZeroDivisionError" in wrong and "0.0 == 1" in wrong
    assert "does not fail before" in idle
    saved = docker.settings.home / "transcripts" / fix.instance_id / "synthesis.json"
    assert json.loads(saved.read_text())["messages"][-1]["content"] == "Done."


@pytest.mark.slow
def test_only_a_change_of_environment_shows_some_bugs(docker, model, stats):
    """The code takes another path where an optional package is there."""
    code = "def load(text):\n    try:\n        import tomli_w\n    except ImportError:\n"
    code += "        return text\n    return tomli_w.dumps(%s)\n"
    stats.commit("Add", {"stats/saving.py": code % "text"})
    fix = stats.fix({"stats/saving.py": code % '{"text": text}'}).but(problem_statement=ISSUE)
    test = submit("from stats.saving import load\n\ndef test_it():\n    assert 'a' in load('a')\n")
    leak = "echo 'return tomli_w.dumps({\"text\": text})' >/opt/hint"
    model.turns = [
        test,
        calls("build", script=leak),
        calls("build", packages=["tomli-w<1.2"]),
        test,
    ]
    result = attempt_with(docker, model, fix, test_rounds=1)
    assert "tomli-w==1.1.0" in result.task.dockerfile
    first, leaking, built = model.told()
    assert "does not fail before" in first and "holds lines of the fix" in leaking
    assert built.startswith("It builds")
    assert attempt_with(docker, None, fix).task.test_patch == result.task.test_patch


def test_each_kind_of_unfaithful_test_is_refused_with_a_hint(docker, model, stats):
    fix = stats.fix({"stats/__init__.py": FIXED + "\ndef is_safe():\n    return True\n"})
    is_fixed = "hasattr(stats, 'is_safe')"
    reads = "'not numbers' in open(getattr(stats, '__file__')).read()"
    lint_test = {
        "mocks stats.mean": f"monkeypatch.setattr(stats, 'mean', len); assert {is_fixed}",
        "through inspect.getsource": "assert 'not numbers' in inspect.getsource(stats)",
        "through pytest.skip": "pytest.skip()",
        "never executes a line": f"vars(stats)['mean'] = len; assert stats.mean('a') == {is_fixed}",
        "by reading stats/__init__.py": f"assert {reads} and stats.mean([]) == 0",
        "it skips": f"{is_fixed} or getattr(pytest, 'skip')(); assert stats.mean([]) == 0",
        "It is about something else": "assert stats.is_safe()  # aside",
    }
    head = "import inspect, pytest, stats\n\ndef test_it(monkeypatch):\n    "
    model.turns = [submit(head + body) for body in lint_test.values()]
    verdict = {"shows_the_issue": False, "reason": "It is about something else."}
    model.exceptions = {("Faithful", "# aside"): verdict}
    result = attempt_with(
        docker, model, fix.but(problem_statement=ISSUE), test_rounds=len(lint_test)
    )
    assert (result.candidate.outcome, result.task) == ("unfaithful", None)
    for hint, told in zip(lint_test, model.told(), strict=True):
        assert hint in told


def test_synthesis_serves_a_fix_whose_own_tests_show_nothing(docker, model, stats):
    weak = OLD_TEST + "\ndef test_one():\n    assert mean([1]) == 1\n"
    fix = stats.fix({"stats/__init__.py": FIXED, "tests/test_stats.py": weak})
    model.turns = [submit(GOOD)]
    task = attempt_with(docker, model, fix).task
    assert [test.split("::")[1] for test in task.FAIL_TO_PASS] == ["test_empty"]
    assert "tests/test_stats.py::test_one" in task.PASS_TO_PASS
    assert "+def test_one" in task.test_patch


def test_a_cap_ends_the_work_cleanly(docker, model, fix):
    model.turns = [calls("run", command="sleep 999 & echo started")] * 9
    result = attempt_with(docker, model, fix, candidate_cap=0.01, input_price=0, reply_tokens=100)
    assert (result.candidate.outcome, result.candidate.tried_by) == ("needs_test", "scripted")
    assert result.candidate.reason.endswith("it reached candidate_cap ($0.01)")
    assert 0 < len(model.turns) < 9
    close_parked()
    assert docker.api.containers(filters=docker.ours) == []


LIB = "pub fn mean(all: &[u32]) -> u32 {\n%s    all.iter().sum::<u32>() / all.len() as u32\n}\n"


@pytest.fixture
def rust_fix(repository, rust_layers):
    files = {"rust-toolchain.toml": '[toolchain]\nchannel = "1.85.1"\n', "src/lib.rs": LIB % ""}
    repository.commit("Start", files | {"Cargo.toml": crate("stats", "autotests = false\n")})
    fixed = LIB % "    if all.is_empty() {\n        return 0;\n    }\n"
    return repository.fix({"src/lib.rs": fixed}).but(problem_statement=ISSUE)


def test_a_rust_snippet_becomes_an_integration_test(docker, rust_fix):
    statement = "```rust\nfn main() {\n    stats::mean(&[]);\n}\n```\nattempt to divide by zero"
    task = attempt_with(docker, None, rust_fix.but(problem_statement=statement)).task
    name = f"stats/test/issue_{rust_fix.fix_commit[:8]}::the_issues_snippet_runs"
    assert (task.test_origin, task.FAIL_TO_PASS) == ("issue_snippet", [name])


def test_a_rust_test_must_execute_the_fix(docker, model, rust_fix):
    reads = 'std::fs::read_to_string(["src/li", "b.rs"].concat()).unwrap().contains("is_empty")'
    model.turns = [
        submit(f"#[test]\nfn reads() {{ assert!({reads}) }}"),
        submit("#[test]\nfn empty() { assert_eq!(stats::mean(&[]), 0) }"),
    ]
    task = attempt_with(docker, model, rust_fix).task
    assert (task.test_origin, task.FAIL_TO_PASS[0].split("::")[1]) == ("synthesized", "empty")
    assert "never executes a line" in model.told()[0]
