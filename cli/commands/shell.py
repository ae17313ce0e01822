"""`bugquarry shell`."""

import shutil
import subprocess
import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import BugquarryError
from cli import output
from cli.options import CandidateId, CloneUrl, Home, Release, settings_from

if TYPE_CHECKING:
    from bugquarry.records import Candidate


def shell(
    name: CandidateId,
    command: Annotated[
        str | None, typer.Option("--command", "-c", help="Run this instead of a prompt.")
    ] = None,
    release: Release = None,
    clone_url: CloneUrl = None,
    home: Home = None,
) -> None:
    """Open a shell in a candidate's environment: offline, at the commit before the fix."""
    from bugquarry.records import Candidate, Task
    from envbuilder.docker import sandbox
    from envbuilder.docker.client import DockerClient
    from miners.clones.finding import clone_for
    from verifier.tasks.images import ensure_image, restore_image
    from verifier.tasks.publishing import as_released
    from warehouse.dataset import dataset_for
    from warehouse.queries import result_of

    settings = settings_from(home=home, clone_url=clone_url)
    subject: Task | Candidate
    if release:
        subject = as_released(dataset_for(release, settings).find(name))
    else:
        result = result_of(settings.home, name)
        subject = result.task or result.candidate
    task = subject if isinstance(subject, Task) else None
    if isinstance(subject, Candidate) and not subject.dockerfile:
        raise _no_environment(subject)
    if not shutil.which("docker"):
        raise BugquarryError("shell needs the docker command on the PATH. Install Docker's client.")
    docker = DockerClient(settings)
    find_clone = partial(clone_for, subject, settings)
    with docker.translating_errors():
        if isinstance(subject, Task):
            image = ensure_image(docker, subject, find_clone).name
        else:
            image = restore_image(docker, subject, subject.dockerfile or "", find_clone)
        with sandbox.offline(docker, image) as box:
            if task:
                box.put({"fix.patch": task.patch.encode(), "eval.sh": task.eval_script.encode()})
            if task and not command:
                folder = sandbox.SCRATCH
                output.print_message(
                    f"Test: bash {folder}/eval.sh    Fix: git apply {folder}/fix.patch"
                )
            status = _run_bash(box.container, command)
    raise typer.Exit(status)


def _no_environment(candidate: "Candidate") -> BugquarryError:
    remedy = "See `bugquarry show`."
    if candidate.outcome == "needs_test":
        remedy = "Mine it with --build-all."
    problem = f"{candidate.instance_id} has no environment: it is {candidate.outcome}."
    return BugquarryError(f"{problem} {remedy}")


def _run_bash(container: str, command: str | None) -> int:
    """Run bash in a container's checkout, attached to our terminal, and return its exit status."""
    from envbuilder.docker.recipe import TESTBED

    arguments = ["docker", "exec", "--interactive", "--workdir", TESTBED]
    if sys.stdin.isatty() and sys.stdout.isatty():
        arguments.append("--tty")
    arguments += [container, "bash"]
    if command:
        arguments += ["-c", command]
    return subprocess.run(arguments).returncode
