"""The commands that work on images."""

import shutil
import subprocess
import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import BugquarryError
from cli.options import AsJson, CandidateId, CloneUrl, Home, TaskIds, Workers, settings_from

if TYPE_CHECKING:
    from flows.images import Restored

app = typer.Typer(
    help="Rebuild images from a release, publish them, or free disk.", no_args_is_help=True
)


@app.command()
def build(
    ids: TaskIds = None,
    release: Annotated[
        str | None,
        typer.Option(metavar="PATH_OR_URL", help="A release. [default: the home's latest]"),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Then run each task before and after its fix.")
    ] = False,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Pull or build a release's missing images. Needs no warehouse."""
    from cli.running import running_flows

    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    latest = settings.home / "releases" / "latest"
    if not release and not latest.exists():
        raise BugquarryError(f"{settings.home} has no release. Name one with --release.")
    with running_flows(settings.home):
        from bugquarry.progress import reporter
        from flows.images import build_images

        results = build_images(release or latest, ids, verify=verify, settings=settings)
        stopped = reporter.get().draining.is_set()
    _finish(results, as_json, stopped)


@app.command()
def push(
    ids: TaskIds = None,
    registry: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="One repository for all, as in registry.example/team/tasks."
        ),
    ] = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Publish the tasks' images, and then a release that names them."""
    from cli.mining import describe_release
    from cli.output import complain
    from cli.running import running_flows

    settings = settings_from(home=home, workers=workers, clone_url=clone_url, registry=registry)
    with running_flows(settings.home):
        from bugquarry.progress import reporter
        from flows.images import push_images
        from verifier.tasks.publishing import publish

        results = push_images(ids, settings=settings)
        stopped = reporter.get().draining.is_set()
        complain(describe_release(publish(settings)))
    _finish(results, as_json, stopped)


def _finish(results: "list[Restored]", as_json: bool, stopped: bool) -> None:
    from cli import output

    if as_json:
        output.print_json(results)
    elif results:
        rows = [(r.instance_id, r.state, r.problem or r.image) for r in results]
        output.print_table(["task", "state", "image or problem"], rows)
    raise typer.Exit(1 if stopped or any(result.problem for result in results) else 0)


@app.command()
def gc(
    everything: Annotated[
        bool, typer.Option("--all", help="Also the tasks' images, which `images build` restores.")
    ] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Remove this home's download caches, and its images that no task needs."""
    from bugquarry.text import counted
    from cli import output
    from disk.budget import free_images

    images, caches = free_images(settings_from(home=home), everything=everything)
    if as_json:
        output.print_json({"images": images, "caches": caches})
    else:
        output.say(f"Removed {counted(len(images), 'image')} and {counted(len(caches), 'cache')}.")


def shell(
    name: CandidateId,
    command: Annotated[
        str | None, typer.Option("--command", "-c", help="Run this instead of a prompt.")
    ] = None,
    home: Home = None,
) -> None:
    """Open a shell in a candidate's environment: offline, at the commit before the fix."""
    from cli.output import complain
    from envbuilder.docker import sandbox
    from envbuilder.docker.client import DockerClient
    from envbuilder.docker.recipe import TESTBED
    from miners.clones.finding import clone_for
    from verifier.tasks.images import ensure_image, restore_image
    from warehouse.queries import result_of

    settings = settings_from(home=home)
    result = result_of(settings.home, name)
    it, task = result.candidate, result.task
    if not it.dockerfile:
        remedy = (
            "Mine it with --build-all." if it.outcome == "needs_test" else "See `bugquarry show`."
        )
        raise BugquarryError(f"{it.instance_id} has no environment: it is {it.outcome}. {remedy}")
    if not shutil.which("docker"):
        raise BugquarryError("shell needs the docker command on the PATH. Install Docker's client.")
    docker = DockerClient(settings)
    clone = partial(clone_for, task or it, settings)
    with docker.translating_errors():
        if task:
            image = ensure_image(docker, task, clone).name
        else:
            image = restore_image(docker, it, it.dockerfile, clone)
        with sandbox.offline(docker, image) as box:
            if task:
                box.put({"fix.patch": task.patch.encode(), "eval.sh": task.eval_script.encode()})
            if task and not command:
                folder = sandbox.SCRATCH
                complain(f"Test: bash {folder}/eval.sh    Fix: git apply {folder}/fix.patch")
            mode = "-it" if sys.stdin.isatty() and sys.stdout.isatty() else "-i"
            program = ["bash", "-c", command] if command else ["bash"]
            done = subprocess.run(["docker", "exec", mode, "-w", TESTBED, box.container, *program])
    raise typer.Exit(done.returncode)
