"""Puts the hidden tests into the source files, and runs the targets that a job names."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from envbuilder.in_image.hidden import TESTBED, clear, git, is_hidden, patched_paths
from envbuilder.in_image.runner import encode_id
from envbuilder.rust.in_image import restoring
from envbuilder.rust.in_image.targets import Docs, Program, Unloaded, Verdict
from envbuilder.rust.in_image.transplant import transplant

STEERING = restoring.STEERING
TARGET = Path("/opt/target")
MAX_LOG = 60_000


def run(job: dict[str, Any], here: Path) -> dict[str, Any]:
    _place_tests(job, everywhere=False)
    packages = {suite["folder"]: _packages(TESTBED / suite["folder"]) for suite in job["suites"]}
    _distrust_times([name for offered in packages.values() for name in offered])
    with _leaving_no_files(here):
        tests, unloaded = _run_suites(job, packages, here)
        # What does not compile may be only a test of the patch's own.
        if unloaded and _place_tests(job, everywhere=True):
            tests, unloaded = _run_suites(job, packages, here)
    failures = {name: v for name, v in (unloaded | tests).items() if v.get("kind")}
    log = "\n\n".join(f"---- {name}\n{verdict['message']}" for name, verdict in failures.items())
    return {"tests": tests, "unloaded": unloaded, "log": log[:MAX_LOG]}


def for_a_shell(here: Path) -> dict[str, str]:
    return {}


@contextmanager
def _leaving_no_files(here: Path) -> Iterator[None]:
    """The next run in this container must find it as this one did."""

    def untracked() -> set[bytes]:
        listed = ["git", "ls-files", "-z", "--others", "--directory"]
        return set(subprocess.run(listed, cwd=TESTBED, capture_output=True).stdout.split(b"\0"))

    before = untracked()
    os.environ["TMPDIR"] = tempfile.mkdtemp(dir=here)
    yield
    for name in untracked() - before:
        if not name.endswith(b"Cargo.lock"):
            clear(TESTBED / os.fsdecode(name))
    for path in TARGET.glob("tmp/*"):
        clear(path)


def _run_suites(
    job: dict[str, Any], packages: dict[str, dict[str, list[str]]], here: Path
) -> tuple[dict[str, Verdict], dict[str, Verdict]]:
    tests: dict[str, Verdict] = {}
    unloaded: dict[str, Verdict] = {}
    for suite in job["suites"]:
        for label in suite["files"]:
            cargo = _command(label, packages[suite["folder"]])
            kind = Docs if label.split("/")[1] == "doc" else Program
            try:
                target = kind(cargo, TESTBED / suite["folder"], here, job["test_timeout"])
                tests |= _run_target(job, label, target)
            except Unloaded as failure:
                unloaded[label] = failure.verdict
            except OSError as error:
                unloaded[label] = {"status": "skipped", "kind": "compile", "message": str(error)}
    return tests, unloaded


def _place_tests(job: dict[str, Any], *, everywhere: bool) -> list[str]:
    """Returns the files that this changed."""
    patched = patched_paths(job["base_commit"]) if job["test_patch"] else []
    names = dict.fromkeys([*job["grafts"], *filter(restoring.may_hold_tests, patched)])
    return [name for name in names if _place(name, job, everywhere)]


def _place(name: str, job: dict[str, Any], everywhere: bool) -> bool:
    """Give a file the tests that the real fix left in it, around whatever code it has now."""
    path = TESTBED / name
    if not path.exists():  # A module may have moved into a folder of its own.
        path = next(filter(Path.is_file, [path.with_suffix("") / "mod.rs"]), path)
    text = before = path.read_bytes().decode(errors="surrogateescape") if path.is_file() else ""
    if text and name not in job["spared"] and not is_hidden(name, job, STEERING):
        base = _in_the_base(name, job["base_commit"])
        if name.endswith(".toml"):
            due = bool(base)
        else:
            moved = not base and _in_the_base(name.replace("/mod.rs", ".rs"), job["base_commit"])
            graded = restoring.holds_graded(name, base, job["only"] or [])
            due = name not in job["grafts"] and not moved and (graded or everywhere)
        text = restoring.restored(name, base, text) if due else text
    if name in job["grafts"]:
        text = transplant(name, text, job["grafts"][name])
    if text != before:
        if not path.is_file() or path.is_symlink():
            clear(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="surrogateescape"))
    return text != before


def _in_the_base(name: str, commit: str) -> str:
    entry = git("--literal-pathspecs", "ls-tree", commit, "--", name).split()
    data = git("cat-file", "blob", entry[2].decode()) if entry[1:2] == [b"blob"] else b""
    return data.decode(errors="surrogateescape")


def _packages(folder: Path) -> dict[str, list[str]]:
    """The features that each of the workspace's packages has on this side of the fix."""
    command = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
    try:
        described = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    except (OSError, ValueError):
        return {}
    return {
        package["name"]: list(package["features"])
        + [d.get("rename") or d["name"] for d in package["dependencies"] if d["optional"]]
        for package in described["packages"]
    }


def _distrust_times(packages: list[str]) -> None:
    """Cargo goes by modification times, which a copied file can keep. Change times it cannot."""
    stamp = TARGET / "last-run"
    if stamp.exists():
        changed = ["-name", ".git", "-prune", "-o", "-type", "f", "-cnewer", str(stamp)]
        subprocess.run(["find", TESTBED, *changed, "-exec", "touch", "{}", "+"])
    else:
        for name in packages:
            for fingerprint in TARGET.glob(f"*/.fingerprint/{name}-{'[0-9a-f]' * 16}"):
                shutil.rmtree(fingerprint)
    TARGET.mkdir(exist_ok=True)
    stamp.touch()


def _command(label: str, offered: dict[str, list[str]]) -> list[str]:
    package, kind, *name = label.split("/")
    wanted = json.loads(os.environ.get("BUGQUARRY_FEATURES", "{}")).get(package, ["default"])
    features = [feature for feature in wanted if feature in offered.get(package, [])]
    command = ["cargo", "test", "--color", "never", f"--{kind}", *name]
    command += [] if "default" in wanted else ["--no-default-features"]
    return command + (["--features", " ".join(features)] if features else [])


def _run_target(job: dict[str, Any], label: str, target: Program | Docs) -> dict[str, Verdict]:
    """The fix's own tests first, then those of the changed code, while the budget lasts."""
    ids = {name: encode_id(f"{label}::{name}") for name in target.names}
    ids = {name: test for name, test in ids.items() if not _covers(job["excluded"], test, "::")}
    own = [name for name in ids if _covers(job["touched"], ids[name], target.joint)]
    near = [name for name in ids if _covers(job["related"], ids[name], target.joint)]
    if job["only"] is not None:
        only = set(job["only"])
        own = order = [name for name in ids if ids[name] in only]
    else:
        rest = list(ids) if isinstance(target, Program) else []  # Each doctest costs a build.
        order = list(dict.fromkeys(own + near + rest))
    deadline = time.monotonic() + job["budgets"].get(label, float("inf"))
    tests = {
        f"{label}::{name}": target.run(name)
        for name in order[: job["per_file"]]
        if name in own or time.monotonic() < deadline
    }
    expected = [name for name in job["touched"] if name.startswith(f"{encode_id(label)}::")]
    if expected and not own and job["only"] is None:
        message = "no such test is compiled with these features"
        tests[expected[0]] = {"status": "skipped", "kind": "compile", "message": message}
    if job["per_file"] and not ids:
        tests[f"{label}::(compiles)"] = {"status": "passed"}
    return tests


def _covers(names: list[str], test: str, joint: str) -> bool:
    return any(test == name or test.startswith(name + joint) for name in names)
