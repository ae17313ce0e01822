"""`bugquarry trace`, with this machine's own Rust."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tree_sitter
import tree_sitter_rust
from hypothesis import given
from hypothesis import strategies as st

from solvers.rust.forger import tracer_files
from solvers.rust.trace.calls import TracedCall, as_text, read_trace
from solvers.rust.trace.functions import functions_in, instrumented
from tests.support import ROOT

SAMPLE = Path(__file__).with_name("traced")
needs_rust = pytest.mark.skipif(not shutil.which("cargo"), reason="it needs cargo")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def project(bugquarry, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = shutil.copytree(SAMPLE, tmp_path / "R&D project")
    before = contents(folder)
    yield folder
    assert contents(folder) == before


def arguments(folder, names, *words, options=()):
    chosen = [word for name in names.split() for word in ("--fn", name)]
    return "trace", folder, *chosen, *options, "--", "cargo", "test", "--offline", *words


@pytest.mark.system
@needs_rust
def test_it_shows_real_values_of_every_kind_of_function(bugquarry, project):
    names = "app/src/lib.rs:Stack::top Iterator::next same sum parse evens trimmer line divide"
    done = bugquarry(*arguments(project, f"{names} wrapped slowly core/src/lib.rs:fact half"))
    assert "3 passed; 0 failed" in done.stderr
    for lines in [
        '  Stack::top(self: Stack { items: ["a\\n"] }) -> Some("a\\n")',
        '  <Stack<T> as Iterator>::next(self: Stack { items: ["é\\""] }) -> Some("é\\"")',
        "  same(value: Some(1.5)) -> Some(1.5)\n  same(value: <app::Opaque>) -> <app::Opaque>",
        "  same(value: <Debug panicked>) -> <Debug panicked>\n  same(value: Rude(2)) -> Rude(2)",
        '  sum(left: "1", right: "x") -> Err(ParseIntError { kind: InvalidDigit })\n'
        '    parse(text: "1") -> Ok(1)\n    parse(text: "x") -> Err(',
        '  wrapped(flag: true) -> "yes"\n  fact(n: 2) -> 2\n    fact(n: 1) -> 1\n',
        '  slowly(text: "1") -> Ok(1)\n    parse(text: "1") -> Ok(1)\n'
        '  slowly(text: "2") -> Ok(2)\n    parse(text: "2") -> Ok(2)\n'
        '  slowly(text: "3") [dropped before its end]',
        "thread worker\n  divide(a: 8, b: 2) -> 4",
        "thread main\n  fact(n: 2) -> 2",
        "The command ended with status 0.",
    ]:
        assert lines in done.stdout
    assert max(map(len, done.stdout.splitlines())) < 700

    again = bugquarry(*arguments(project / "core", "src/lib.rs:10", "--doc"))
    assert "Calls: 3." in again.stdout


@pytest.mark.system
@pytest.mark.slow
def test_it_works_on_the_oldest_rust_that_it_supports(bugquarry, tmp_path, monkeypatch):
    programs = ROOT / ".tools/old/rust/bin"
    if not programs.exists():
        pytest.skip("it needs Rust 1.31: see docs/contributing.md")
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = shutil.copytree(SAMPLE / "core", tmp_path / "core")
    done = bugquarry("trace", folder, "--fn", "fact", "--", "cargo", "test", "--doc")
    assert "  fact(n: 2) -> 2\n    fact(n: 1) -> 1\n" in done.stdout


@pytest.mark.system
@needs_rust
def test_a_panic_is_marked_at_its_frame_however_late_it_comes(bugquarry, project):
    words = arguments(project, "count_down divide", "late", "--", "--ignored", options=["--json"])
    found = json.loads(bugquarry(*words).stdout)
    assert (found["status"], found["complete"]) == (101, False)
    (outer,) = found["calls"]
    assert (outer["function"], outer["ending"]) == ("count_down", "unwound")
    first, *_, last = outer["calls"]
    assert (first["result"], len(outer["calls"])) == ("1", 200)
    assert (last["arguments"], last["ending"]) == ({"a": "1", "b": "0"}, "panicked")
    assert last["panic"] == f"attempt to divide by zero at app/src/lib.rs:{last['line'] + 1}"


@pytest.mark.system
@needs_rust
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_leaves_the_project_as_it_was(bugquarry, project, signal_number):
    words = arguments(project, "wait", "hangs", "--", "--ignored", "--nocapture")
    with bugquarry.start(*words) as process:
        assert any("waiting" in line for line in process.stderr)
        process.send_signal(signal_number)
        assert ("wait() [never returned]" in process.stdout.read()) == (
            signal_number == signal.SIGINT
        )
        assert "test result" not in process.stderr.read()


@pytest.mark.system
@pytest.mark.parametrize(
    ("selector", "suggestion"),
    [
        ("app/src/lib.rs:prase", "Did you mean app/src/lib.rs:parse"),
        ("app/src/lib.rs:fact", "Did you mean core/src/lib.rs:fact"),
        ("src/lib.rs:Stak::top", "has no file src/lib.rs. Did you mean app/src/lib.rs:Stack::top"),
        ("divid", "Did you mean app/src/lib.rs:divide"),
    ],
)
def test_a_wrong_name_gets_suggestions(bugquarry, project, selector, suggestion):
    assert suggestion in bugquarry(*arguments(project, selector), status=2).stderr


PIECES = [b"fn f(a: u8) -> u8 { a }", b"impl T for S {", b"}", b"const ", b"m! {", b"\r\n", b"\xff"]


@given(st.lists(st.sampled_from([*PIECES, b"async ", b"fn g(", b"-> impl\nX", b"//", b"#[a]"])))
def test_instrumenting_moves_no_line(pieces):
    source = b"".join(pieces)
    found = dict(enumerate(functions_in(source)))
    result = instrumented(source, found)
    assert result.count(b"\n") == source.count(b"\n")
    assert result.count(b"::traced(") == len(found)


def test_endless_recursion_gives_a_bounded_tree_that_ends_where_it_did():
    entries = [
        {"process": 1, "call": n, "caller": n - 1, "function": 0, "arguments": {"n": str(n)}}
        for n in range(1, 5001)
    ]
    lines = [*(json.dumps(entry).encode() for entry in entries), b'{"process": 1, "ca']
    text = as_text(read_trace(lines, [TracedCall("f", "a.rs", 1)], 101, 200))
    assert "f(n: 5000) [never returned]" in text
    assert len(text.splitlines()) < 100


def test_the_files_sent_to_a_sandbox_are_all_that_the_tracer_imports(tmp_path):
    for path, data in tracer_files().items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data)
    for library in (tree_sitter, tree_sitter_rust):
        (tmp_path / library.__name__).symlink_to(Path(library.__file__).parent)
    # With -E and -S, Python sees only the standard library and this folder.
    command = [sys.executable, "-ES", "-c", "import solvers.rust.trace.__main__"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    tools = {"macro.rs", "runtime.rs", "wrapper.sh"}
    assert tools <= {file.name for file in (tmp_path / "solvers/rust/trace").iterdir()}
