"""The repair agent on Rust and Python tasks, with a scripted model and real Docker."""

import json
import re

import pytest

from bugquarry.errors import InputError
from bugquarry.llm.client import ModelClient
from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from solvers.agent import solve_task
from solvers.records import Strategy
from tests.stand_ins.model import calls, failure
from tests.support import Repository, attempt, crate, grade_of, manifest
from verifier.audit.statements import with_final_statement

pytestmark = [pytest.mark.docker, pytest.mark.system]

LIBRARY = (
    "pub fn add(a: u8, b: u8) -> u8 {{\n    a {} b\n}}\n\n#[test]\nfn zero() {{ add(0, 0); }}\n"
)
HIDDEN = "#[test]\nfn hidden_sum() { assert_eq!(add(1, 1), 2); }\n"
REPRO = '#[test]\nfn it() { assert_eq!(itoa::Buffer::new().format(calc::add(3, 1)), "4"); }\n'
ODD = "# </think> https://me:word@host"
EDIT = calls("edit", path="calc/src/lib.rs", old="a | b", new="b + a")


@pytest.fixture
def solved(docker, model, request):
    def solved(task, *turns, strategy=None, **changes):
        settings = Settings(**docker.settings.model_dump() | model.settings | changes)
        model.turns = list(turns)
        answering = ModelClient(settings, record=lambda call: None)
        strategy = strategy or Strategy()
        return solve_task(task, strategy, DockerClient(settings), answering, request.node.name)

    return solved


@pytest.fixture(scope="module")
def rust(docker, rust_layers, tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("solved") / "sums")
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["calc"]\n[workspace.dependencies]\nitoa = "1"\n',
        "calc/Cargo.toml": crate("calc", tail="[dependencies]\nitoa.workspace = true\n"),
        "calc/src/lib.rs": LIBRARY.format("|"),
        "calc/src/main.rs": 'fn main() { print!("{}", calc::add(5, 1)) }\n',
    }
    repository.commit("Start", files)
    return attempt(repository.fix({"calc/src/lib.rs": LIBRARY.format("+") + HIDDEN}), docker).task


@pytest.fixture(scope="module")
def python(docker, tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("solved") / "twice")
    code = "def twice(a):\r\n    return a {} 2\r\n"
    repository.commit("Start", {"pyproject.toml": manifest("twice"), "twice.py": code.format("+")})
    test = "from twice import twice\ndef test_hidden(): assert twice(3) == 6\n"
    task = attempt(repository.fix({"twice.py": code.format("*"), "test_a.py": test}), docker).task
    return with_final_statement(task.but(interface=["twice(a)"]))


def changed(trajectory):
    return re.findall(r"(?m)^diff --git a/(\S+)", trajectory.model_patch)


def test_a_rust_task_goes_through_workspace_trace_edit_and_grade(solved, rust, model, docker):
    program = '#[test]\nfn a() { bugquarry_repro::program("calc").status().unwrap(); }\n'
    command = "cd /repro && cargo test --test issue"
    found = solved(
        rust,
        calls("create", path="/repro/tests/issue.rs", text=REPRO),
        calls("create", path="/repro/tests/program.rs", text=program),
        calls("shell", command=f"{command} -v"),
        calls("trace", functions=["calc/src/lib.rs:ad"], command=command),
        calls(
            "trace",
            functions=["calc/src/lib.rs:add"],
            command="cd /repro; cargo test --no-fail-fast",
        ),
        EDIT,
        calls("trace", functions=["add"], command=command),
        calls("report", summary="It was an or.", reproduction=command),
    )
    _, _, failing, misspelt, before, _, after = model.told()
    assert "Exit status 101" in failing and "Fresh itoa v1.0.15" in failing
    assert "Did you mean calc/src/lib.rs:add" in misspelt
    assert "add(a: 3, b: 1) -> 3" in before and "add(a: 5, b: 1) -> 5" in before
    assert "add(a: 3, b: 1) -> 4" in after
    assert changed(found) == ["calc/src/lib.rs"] and "bugquarry" not in found.model_patch
    assert found.reproduction.reproduced
    assert grade_of(docker, rust, found.model_patch).status == "resolved"


def test_without_workspace_and_trace_a_test_beside_the_fix_still_reproduces(solved, rust, model):
    own = "#[test]\nfn mine() { assert_eq!(add(3, 1), 4); }"
    found = solved(
        rust,
        calls("shell", command=f"ls /repro; echo '{own}' >>calc/src/lib.rs"),
        EDIT,
        calls("report", summary="", reproduction="cargo test --lib mine"),
        strategy=Strategy(workspace=False, trace=False),
    )
    asked = model.requests[0].body
    assert "trace" not in json.dumps(asked) and "Cargo project" not in json.dumps(asked)
    assert model.told()[0] == "Exit status 0.\n"
    assert "left: 3" in found.reproduction.before.output
    assert found.reproduction.reproduced and "1 passed" in found.reproduction.after.output


def test_a_python_task_is_solved_from_its_statement_alone(solved, python, model, docker):
    found = solved(
        python,
        calls("view", path="."),
        calls("view", path="twice.py", first_line=2),
        calls(
            "create", path="/repro/it.py", text=f"import twice\nassert twice.twice(5) == 10\n{ODD}"
        ),
        calls("view", path="/repro/it.py"),
        calls("edit", path="twice.py", old="a", new="b"),
        calls("edit", path="twice.py", old="(a):\n    return a + 2", new="(a):\n    return a + a"),
        calls("shell", command="python /repro/it.py && git commit -qam mine"),
        calls("report", summary="Done.", reproduction="python /repro/it.py"),
        strategy=Strategy(skill="Measure twice."),
    )
    listing, lines, _, viewed, refused, *_ = model.told()
    assert ODD in viewed
    assert "twice.py" in listing and "test_a.py" not in listing
    assert lines == "2\t    return a + 2\n" and "occurs 2 times" in refused
    asked = json.dumps([request.body for request in model.requests])
    assert (
        "Measure twice." in asked and "twice(a)" in model.requests[0].body["messages"][1]["content"]
    )
    assert not re.search(r"test_hidden|a \* 2|\"usage\"", asked)
    assert "+    return a + a\r\n" in found.model_patch
    assert (found.steps, found.input_tokens, found.cost_usd) == (8, 8000, 0.036)
    assert found.reproduction.reproduced
    assert grade_of(docker, python, found.model_patch).status == "resolved"


@pytest.mark.parametrize("command", ["true", "false", "grep 'a + a' twice.py"])
def test_a_command_that_does_not_tell_the_real_fix_is_no_reproduction(solved, python, command):
    found = solved(
        python,
        calls("edit", path="twice.py", old="a + 2", new="a + a"),
        calls("report", summary="", reproduction=command),
    )
    assert not found.reproduction.reproduced


def test_a_task_whose_prompt_alone_is_refused_is_unworkable(solved, python, model):
    with pytest.raises(InputError, match=r"gave no reply.*Too long"):
        solved(python, *[failure(400, "Too long")] * 2)


def test_work_outlasts_a_lost_sandbox_and_the_last_step(solved, python, model):
    found = solved(
        python,
        calls("shell", command=r"printf 'caf\xe9\n' >latin.txt; echo kept >/repro/note"),
        calls("shell", command="python -c 'bytearray(b\"x\") * 2**31'"),
        calls("shell", command="cat /repro/note; head -c 2000000 /dev/urandom >big"),
        calls("view", path="latin.txt"),
        agent_steps=4,
        memory_mb=300,
        max_patch_mb=1,
    )
    _, lost, large = model.told()
    assert "memory limit" in lost and "kept" in large and "too large" in large
    assert (changed(found), found.ending) == (["latin.txt"], "it reached solve_steps (4)")
