"""What Python and Rust give test synthesis: snippets, the test lint and reachability probes."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.settings import Settings
from judges.evidence import FixEvidence
from judges.faithful import FAITHFUL, FailingTest
from tests.support import Repository, crate, manifest
from verifier.triage.rules import read_fix
from verifier.triage.splitting import source_edits

PYTHON = """import os
LIMIT = 1

class Agent:
    def run(self, text):
        '''Runs.'''
        if not text:
            return None
        return text

    def stop(self):
        return 0

def helper():
    return 1
"""
RUST = """pub struct Agent { pub limit: u8 }
pub fn run(n: u8) -> u8 {
    if n == 0 {
        return 1;
    }
    n
}
"""


def fix_in(folder, files, path, *changes):
    repository = Repository(folder / "kit")
    text = files[path]
    repository.commit("Start", files)
    for old, new in changes:
        text = text.replace(old, new)
    return read_fix(repository.fix({path: text}), Settings())


def python_fix(folder, *changes):
    files = {"pyproject.toml": manifest("kit"), "kit/agent.py": PYTHON}
    files["kit/__init__.py"] = "from .agent import Agent\n"
    return fix_in(folder, files, "kit/agent.py", *changes)


def rust_fix(folder, *changes):
    return fix_in(
        folder, {"Cargo.toml": crate("my-kit"), "src/lib.rs": RUST}, "src/lib.rs", *changes
    )


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return python_fix(tmp_path_factory.mktemp("python"), ("return None", "return ''"))


@pytest.fixture(scope="module")
def rust(tmp_path_factory):
    return rust_fix(tmp_path_factory.mktemp("rust"), ("return 1", "return 0"))


def assert_finding(finding, expected):
    if expected:
        assert expected in finding
    else:
        assert finding is None


def extract_snippets(fix, statement):
    return fix.language.extract_snippets(statement, fix.split)


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("```python\r\nimport kit\r\nkit.go()\r\n```", "import kit\nkit.go()\n"),
        ("1. Run\n   ~~~\n   import kit\n   ~~~", "import kit\n"),
        ("```\n>>> import kit\n>>> kit.go()\nTraceback\n```", "import kit\nkit.go()\n"),
        ("Try this:\nimport kit\nkit.go()\nThanks\n\nIt fails here.", "import kit\nkit.go()\n"),
        ("```py\nawait Agent().go()", "from kit.agent import Agent\nawait Agent().go()\n"),
        ("```\nkit.go(os.sep)\n```", "import kit\nimport os\nkit.go(os.sep)\n"),
        ("```\n!pip install kit\nimport kit\nTraceback (most recent):\n```", "import kit\n"),
        ("```\nimport kit\ndef test(): ...\ntest()\n```", "import kit\ndef test(): ...\ntest()\n"),
        ('File "C:\\x\\kit\\agent.py", line 1, in <module>', "import kit.agent\n"),
        ("```python\nimport os\nos.system('ls')\n```", None),
        ("```python\ndef run(self):\n    return helper()\n```", None),
        ("```sh\nimport kit\n```", None),
    ],
)
def test_python_snippets_are_found_as_people_write_them(python, statement, code):
    found = []
    for test in extract_snippets(python, statement):
        defined = {}
        exec(test, defined)
        found.append(defined["SNIPPET"])
    assert found == ([code] if code else [])


def test_rust_snippets_become_tests(rust):
    program = "```rust\n#[tokio::main]\nasync fn main() { my_kit::run(0); }\n```\n"
    statement = f"{program}```\nuse my_kit::run;\nrun(0);\n```\n```\nmy_kit::run(\n```"
    assert [" ".join(test.split()) for test in extract_snippets(rust, statement)] == [
        "#[tokio::test] async fn the_issues_snippet_runs() { my_kit::run(0); }",
        "#[test] fn the_issues_snippet_runs() { use my_kit::run; run(0); }",
    ]


PIECES = [
    "```",
    "```python",
    "import kit",
    ">>> ",
    "\n",
    "\n",
    "  ",
    "'",
    "\0",
    "\ud800",
    "Agent()",
]


@given(st.lists(st.sampled_from([*PIECES, "my_kit::run(0);", "fn main(", ") {", "}"]), max_size=14))
def test_whatever_an_issue_holds_its_snippets_pass_the_lint(python, rust, pieces):
    for fix in (python, rust):
        for test in extract_snippets(fix, "".join(pieces)):
            assert "the_issues_snippet_runs" in test
            assert fix.language.lint_test(test, fix.split.change.base, []) is None


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("patch('kit.agent.Agent.run')", "mocks kit.agent.Agent.run"),
        ("patch('kit.Agent')", "mocks kit.Agent"),
        ("patch.object(Agent, 'run')", "mocks"),
        ("patch.multiple(Agent, run=len)", "mocks"),
        ("bot = Agent(); bot.run = len", "mocks"),
        ("patch.dict(sys.modules, {'kit.agent': None})", "mocks kit.agent,"),
        ("sys.modules['kit.agent'] = None", "mocks"),
        ("open('kit/agent.py').read()", "inspects"),
        ("Path(kit.__file__).read_text()", "inspects"),
        ("Agent.run.__code__.co_consts", "inspects"),
        ("pytest.importorskip('x')", "skip"),
        ("pytestmark = pytest.mark.xfail", "skip"),
        ("patch('kit.agent.subprocess.run'); patch('subprocess.run')", None),
        ("patch.object(Agent, 'stop'); patch('kit.agent.helper'); kit.agent.LIMIT = 2", None),
        ("patch('kit.other.Agent')", None),
        ("client = Mock(); client.run = len; open(tmp / 'agent.py')", None),
    ],
)
def test_the_python_lint_finds_skips_source_access_and_mocks(python, line, found):
    head = "import kit, sys, pytest\nfrom kit.agent import Agent\nfrom unittest.mock import *\n"
    finding = python.language.lint_test(
        head + line, python.split.change.base, source_edits(python.split)
    )
    assert_finding(finding, found)


@pytest.mark.parametrize(
    ("test", "found"),
    [
        ("#[test] #[ignore] fn t() {}", "skip"),
        ('#[test] fn t() { include_str!("../src/lib.rs"); }', "inspects"),
        ("fn run() {} #[test] fn t() { run() }", "mocks run"),
        ('#[test] fn run() { my_kit::run(0); include_str!("data.txt"); }', None),
    ],
)
def test_the_rust_lint_finds_skips_source_access_and_mocks(rust, test, found):
    finding = rust.language.lint_test(test, rust.split.change.base, source_edits(rust.split))
    assert_finding(finding, found)


@pytest.mark.parametrize(
    ("changes", "reaches", "misses"),
    [
        ([("return None", "return ''"), ("os", "re")], "Agent().run('')", "Agent().run('a')"),
        ([("        if not text:\n            return None\n", "")], "Agent().run('a')", "helper()"),
        ([("def helper()", "def helper(n=0)")], "helper()", "Agent().stop()"),
        ([("def helper", "def new():\n    pass\n\ndef helper")], "new()", "new; helper()"),
        ([("return 1", "return 2"), ("LIMIT", "NEW = 0\nLIMIT")], "helper()", "NEW"),
        ([("LIMIT = 1", "LIMIT = 2")], "", None),
    ],
)
def test_a_python_probe_ends_what_executes_a_changed_line(tmp_path, changes, reaches, misses):
    fix = python_fix(tmp_path, *changes)
    (probed,) = fix.language.reachability_probes(source_edits(fix.split), "").values()
    assert subprocess.run([sys.executable, "-c", f"{probed}\n{reaches}"]).returncode == 97
    assert (
        not misses or not subprocess.run([sys.executable, "-c", f"{probed}\n{misses}"]).returncode
    )


def test_no_probe_is_inserted_where_it_could_not_tell(tmp_path, python, rust):
    failure = "kit/agent.py:1: in <module>\nE   ImportError"
    assert python.language.reachability_probes(source_edits(python.split), failure) == {}
    (probed,) = rust.language.reachability_probes(source_edits(rust.split), "").values()
    assert "if n == 0 { if true {" in probed and probed.count("exit(97)") == 1
    removed_method = ("    def stop(self):\n        return 0\n", "")
    new_base = ("Agent:", "Agent(dict):")
    for number, change in enumerate([removed_method, new_base]):
        fix = python_fix(tmp_path / str(number), change, ("return 1", "return 2"))
        assert fix.language.reachability_probes(source_edits(fix.split), "") == {}
    typed = rust_fix(tmp_path, ("limit: u8", "limit: u16"), ("return 1", "return 0"))
    assert typed.language.reachability_probes(source_edits(typed.split), "") == {}


@pytest.mark.parametrize(
    ("statement", "failure", "kind", "reported"),
    [
        ("It raises a KeyError.", "E   KeyError: 'a'", "exception", True),
        (
            "kit.NoTool: no tool named a",
            "E   kit.errors.NoTool: no tool named a",
            "exception",
            True,
        ),
        ("KeyError: 'text'", "E   KeyError: 'api_key'", "exception", False),
        ('OSError: no file "/home/me/a"', 'E   OSError: no file "/tmp/b"', "exception", True),
        ("TypeError: bad", "E   openai.APIConnectionError: Connection error.", "exception", False),
        ("It is wrong.", "E   NameError: name 'x' is not defined", "exception", False),
        ("assert f() == 1", "E   assert 0 == 1", "assertion", True),
        ("It never returns.", "no result within 30 s", "hang", True),
        ("It is wrong.", "no result within 30 s", "hang", False),
        (
            "panicked at 'out of range'",
            "panicked at a.rs:1:2:\nno such file here",
            "exception",
            False,
        ),
        ("error[E0277]: no Send", "error[E0277]: `T` cannot be sent", "compile", True),
    ],
)
def test_a_snippet_must_fail_with_the_reported_error(statement, failure, kind, reported):
    evidence = FailingTest(FixEvidence("a/b", statement, "", []), "", failure, kind)
    assert FAITHFUL.rule(evidence).shows_the_issue is reported
