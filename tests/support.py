"""Real git repositories and the real command, for tests."""

import json
import os
import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from bugquarry.git import Tree
from bugquarry.llm.client import ModelClient
from bugquarry.records import Candidate, Outcome, Prediction, Result, Task
from bugquarry.settings import Settings
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.languages.protocols import Split
from evaluation.grading import grade_patches
from evaluation.runs import ungraded
from judges.judge import Judge
from miners.clones.opening import open_dependency
from verifier.context import WorkerContext
from verifier.pipeline import attempt_candidate
from verifier.stages.running import run_stage
from verifier.triage.rules import read_fix

ROOT = Path(__file__).parent.parent
NOWHERE = "http://127.0.0.1:9"
NO_DOCKER = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


def outside_data(name):
    """A path in the folder of public data beside the checkout. The test skips without it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"it needs ../shared/{name}, which is not part of the project")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def variables(**settings):
    """Settings as the environment gives them."""
    texts = {
        k: json.dumps(v) if isinstance(v, list | dict) else str(v) for k, v in settings.items()
    }
    usual = ("github_token", "openai_api_key", "openai_base_url")
    return {k.upper() if k in usual else f"BUGQUARRY_{k.upper()}": v for k, v in texts.items()}


def manifest(name, *requires, tail=""):
    return (
        f'[project]\nname = "{name}"\nversion = "1.0"\nrequires-python = "==3.11.*"\n'
        f"dependencies = {json.dumps(requires)}\n"
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n' + tail
    )


def crate(name, tail=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{tail}'


def shell(docker, image, script, **files):
    """What a script prints, run in the image's checkout with these files in /run/bugquarry."""
    with sandbox.offline(docker, image) as box:
        box.put({name: text.encode() for name, text in files.items()})
        return box.run(f"mkdir -p /testbed; cd /testbed\n{script}", 300).output


def attempt_in(context, candidate):
    """All of a candidate's stages, one after another, with no Prefect."""
    return attempt_candidate(candidate, context.settings, partial(run_stage, context=context))


def attempt(candidate, docker, judge=None):
    clone = partial(Path, candidate.clone)
    others = partial(open_dependency, docker.settings)
    context = WorkerContext(docker.settings, judge or Judge(), clone, docker, others)
    return attempt_in(context, candidate)


def attempt_with(docker, model, candidate, **changes):
    """An attempt with the scripted model, if any, and some other settings."""
    given = docker.settings.model_dump() | (model.settings if model else {}) | changes
    settings = Settings(**given)
    judge = Judge(model and ModelClient(settings, record=lambda call: None))
    return attempt(candidate, DockerClient(settings), judge)


class Repository:
    def __init__(self, path, day="2025-03-03"):
        self.path = path
        self.moment = datetime.fromisoformat(day).replace(tzinfo=UTC)
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments, stdin=None, strip=True):
        self.moment += timedelta(seconds=10)
        person = {"NAME": "Test", "EMAIL": "test@example.invalid", "DATE": self.moment.isoformat()}
        variables = {f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in person.items()}
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.path,
            env=os.environ | variables | {"GIT_CONFIG_GLOBAL": os.devnull},
            input=stdin,
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip() if strip else done.stdout.decode()

    def commit(self, message, files):
        """`None` removes a file."""
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def fix(self, files):
        base = self.git("rev-parse", "HEAD")
        fix = self.commit("Fix it", files)
        return Candidate(
            instance_id=f"local__{self.path.name}-{fix[:12]}",
            repo=f"local/{self.path.name}",
            base_commit=base,
            fix_commit=fix,
            clone=str(self.path),
        )

    def split(self, files, settings) -> Split:
        return read_fix(self.fix(files), settings).split

    def diff(self, files, *options, on="HEAD"):
        """A patch that makes these changes to a commit. The branch stays as it is."""
        self.git("checkout", "--quiet", "--detach", on)
        self.commit("Try", files)
        patch = self.git("diff", *options, "HEAD~", "HEAD", strip=False)
        self.git("checkout", "--quiet", "main")
        return patch

    def tree(self, files):
        return Tree(self.path, self.commit("Add files", files))


def copy_of_the_project(folder):
    """The files that git would take, changes included, as a repository of their own."""
    copy = Repository(folder / "copy")
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listed, cwd=ROOT, text=True).splitlines()
    copy.commit("All", {n: (ROOT / n).read_bytes() for n in names if (ROOT / n).exists()})
    return copy


def program(name):
    """One that a slow test needs."""
    folders = os.pathsep.join(map(str, ROOT.glob(".tools/*/bin")))
    if not (found := shutil.which(name, path=folders) or shutil.which(name)):
        pytest.skip(f"it needs {name}: see docs/contributing.md")
    return found


class Command:
    """`bugquarry` in a process of its own, run from an empty folder."""

    def __init__(self, folder, program=(sys.executable, "-m", "cli.main")):
        self.folder = folder
        self.home = folder / ".bugquarry"
        self.program = program
        folder.mkdir(exist_ok=True)

    def start(self, *arguments, log=False, **variables):
        """With `log`, stderr goes to a file, so that a long run never fills a pipe."""
        return subprocess.Popen(
            [*self.program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=(self.folder / "stderr.log").open("w") if log else subprocess.PIPE,
            text=True,
        )

    def __call__(self, *arguments, status=0, **variables):
        with self.start(*arguments, **variables) as process:
            out, err = process.communicate()
        assert process.returncode == status, out + err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


def verified(number, **changes):
    """A result as verification returns it."""
    shared = {
        "instance_id": f"acme__agent-{number}",
        "repo": "acme/agent",
        "base_commit": "a" * 40,
        "fix_commit": "b" * 40,
        "pull_number": number,
        "issue_numbers": [],
        "problem_statement": "It's broken'); DROP TABLE tasks; -- \x1b[31m[bold]",
        "statement_source": "commit_message",
        "merged_at": datetime(2025, 3, 3, tzinfo=UTC),
        "language": "python",
        "dockerfile": "FROM x",
    }
    texts = ("patch", "test_patch", "version", "created_at", "environment_setup_commit")
    sizes = ("patch_files", "patch_hunks", "patch_lines", "test_patch_lines")
    task = Task(
        **shared,
        **dict.fromkeys((*texts, "image", "image_name", "eval_script"), "text\r\n"),
        **dict.fromkeys(sizes, 1),
        FAIL_TO_PASS=["tests/test_a.py::test_b"],
        PASS_TO_PASS=[],
        failure_kind="assertion",
        license="MIT",
    )
    candidate = Candidate(**shared, outcome=Outcome.VERIFIED, reason="proved", env_built=True)
    return Result(candidate=candidate, task=task.but(**changes))


def graded(number, status="resolved", run="first", **changes):
    """A grade of the task that `verified` gives."""
    task = verified(number).task
    prediction = Prediction(instance_id=task.instance_id, model="agent", patch="patch")
    return ungraded(prediction, task, run, Settings()).but(status=status, **changes)


def grades_of(docker, task, patches, **options):
    predictions = [
        Prediction(instance_id=task.instance_id, model="agent", patch=p) for p in patches
    ]
    blanks = [ungraded(prediction, task, "run", docker.settings) for prediction in predictions]
    return grade_patches(blanks, task, docker, **options)


def grade_of(docker, task, patch):
    return grades_of(docker, task, [patch])[0]
