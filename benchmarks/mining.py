"""The cost of verifying a repository's fixes: `python -m benchmarks.mining CLONE FOLDER`."""

import json
import re
import subprocess
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Annotated, Any

import typer

from benchmarks.measure import BUGQUARRY, machine_cost_of, run
from bugquarry.errors import InputError
from bugquarry.records import Candidate
from bugquarry.settings import Settings, load_settings
from cli import output
from envbuilder.docker.client import DockerClient
from envbuilder.docker.disk_usage import disk_usage
from miners.clones.opening import open_source
from miners.history import find_fixes
from verifier.triage.rules import Rejected, read_fix

_ABOVE_THE_BASE = re.compile(r"bugquarry/(?!(bootstrap|base):)")
_ABOVE_THE_TOOLS = re.compile(r"bugquarry/(?!(bootstrap|base|python|cargo|rust|\w+[-_]tools):)")
"""Our images, except the base, interpreters and toolchains, which other pipelines pull."""
_SETTINGS = {"BUGQUARRY_STRENGTH_BUDGET": "0", "BUGQUARRY_DISK_GB": "1000"}
_SECONDS_IN_TESTS = r"""SELECT sum(try_cast(regexp_extract(text, '^.* ([\d.]+) s in tests', 1)
    AS DOUBLE)) AS seconds FROM logs"""


def main(
    clone: Path,
    folder: Annotated[Path, typer.Argument(help="A new folder. It keeps the run's home.")],
    fixes: int = 20,
    program: Annotated[Path | None, typer.Option(help="Another version's `bugquarry`.")] = None,
) -> None:
    """Mine the newest fixes that ship tests, and print what that cost the whole machine.

    It starts from an engine that holds only the tools of the newest fix.
    """
    folder = folder.resolve()
    if folder.exists():
        raise InputError(f"{folder} exists, and its environments would be reused. Name a new one.")
    settings = load_settings(home=folder / "choosing")
    docker = DockerClient(settings)
    if _images(docker, _ABOVE_THE_BASE):
        raise InputError(
            "The engine holds images that could be reused. Run `bugquarry images gc --all`."
        )
    chosen = _newest_with_tests(clone, fixes, settings)
    (folder / "local").mkdir(parents=True)
    (folder / "local/repo").symlink_to(clone.resolve())
    bugquarry = [str(program.absolute())] if program else list(BUGQUARRY)

    # In this checkout, version 0.1.0 would import our packages in place of its own.
    machine_cost_of(_mine(bugquarry, chosen[:1], folder / "tools"), _SETTINGS, folder)
    _keep_only_tools(docker, folder / "tools")
    bytes_before = _engine_bytes(docker)
    home = folder / "home"
    cost = machine_cost_of(_mine(bugquarry, chosen, home), _SETTINGS, folder)
    in_home = sum(file.lstat().st_size for file in home.rglob("*"))
    megabytes = (_engine_bytes(docker) - bytes_before + in_home) / 1e6

    images = [row["image"] for row in _query(bugquarry, home, "SELECT image FROM tasks")]
    in_tests = _query(bugquarry, home, _SECONDS_IN_TESTS)[0]["seconds"]
    output.say(f"Verified: {len(images)} of {len(chosen)}, in {cost.seconds:,.0f} s")
    output.say(f"CPU: {cost.cpu_seconds:,.0f} s, of which {in_tests or 0:,.0f} s inside tests")
    output.say(f"Disk: {megabytes:,.0f} MB, of which {in_home / 1e6:,.0f} MB in the home")
    if images:
        docker_of_the_run = _docker_of(home, docker)
        own = mean(each.size for each in disk_usage(docker_of_the_run) if each.name in images)
        output.say(f"A task's own layer: {own / 1e6:,.1f} MB on average")


def _newest_with_tests(clone: Path, count: int, settings: Settings) -> list[Candidate]:
    history = find_fixes(open_source(str(clone), settings))
    chosen = list(islice((fix for fix in history if _ships_a_test(fix, settings)), count))
    if not chosen:
        raise InputError(f"{clone} has no fix that ships a test.")
    return chosen


def _ships_a_test(candidate: Candidate, settings: Settings) -> bool:
    try:
        return bool(read_fix(candidate, settings).test_spec)
    except (Rejected, InputError):
        return False


def _mine(bugquarry: list[str], fixes: list[Candidate], home: Path) -> list[object]:
    """Write a pairs file of these fixes, and return the command that mines it."""
    columns = {"base_commit", "fix_commit", "pull_number"}
    rows = [fix.model_dump(include=columns) | {"repo": "local/repo"} for fix in fixes]
    pairs = home.with_suffix(".jsonl")
    pairs.write_text("\n".join(map(json.dumps, rows)))
    mirror = f"{home.parent}/{{owner}}/{{name}}"
    return [*bugquarry, "mine", "--pairs", pairs, "--clone-url", mirror, "--home", home]


def _query(bugquarry: list[str], home: Path, sql: str) -> list[dict[str, Any]]:
    command = [*bugquarry, "sql", "--json", "--home", str(home), sql]
    return list(json.loads(subprocess.check_output(command, cwd=home)))


def _images(docker: DockerClient, pattern: re.Pattern[str]) -> list[str]:
    """Return the names that match, the newest first."""
    names = [name for image in reversed(docker.images()) for name in image.names]
    return list(filter(pattern.match, names))


def _keep_only_tools(docker: DockerClient, home: Path) -> None:
    """Remove the projects' images and the download caches that a run in this home has left."""
    for name in _images(docker, _ABOVE_THE_TOOLS):
        docker.api.remove_image(name)
    for volume in docker.api.volumes(filters=_docker_of(home, docker).ours)["Volumes"] or []:
        docker.api.remove_volume(volume["Name"])


def _docker_of(home: Path, docker: DockerClient) -> DockerClient:
    return DockerClient(docker.settings.model_copy(update={"home": home}))


def _engine_bytes(docker: DockerClient) -> int:
    usage = docker.api.df()
    volumes = sum(volume["UsageData"]["Size"] for volume in usage["Volumes"] or [])
    return int(usage["LayersSize"] + volumes)


if __name__ == "__main__":
    run(main)
