"""What `doctor` checks. Each check returns what it found, or raises the cause and the mend."""

import os
import re
import shutil
from pathlib import Path

from bugquarry.errors import BugquarryError
from bugquarry.git import git
from bugquarry.records import Record
from bugquarry.settings import BOOTSTRAP, Settings
from bugquarry.text import counted
from envbuilder.base import DEFAULT_BASE, bootstrapped_tag
from envbuilder.engine import Engine
from envbuilder.mirrors import ca_bundle
from miners.github.client import GitHub, needed
from warehouse.queries import funnel

MIN_GIT = (2, 30)
MIN_FREE_GB = 10


class Check(Record):
    name: str
    ok: bool
    detail: str


def run_checks(settings: Settings) -> list[Check]:
    checks = []
    builders = [_cluster] if settings.dask_scheduler else [_docker, _base_image, _certificates]
    for check in (_git, *builders, _disk, _warehouse, _token, _model):
        name = check.__name__.strip("_").replace("_", " ")
        try:
            checks.append(Check(name=name, ok=True, detail=check(settings)))
        except (BugquarryError, OSError) as error:
            checks.append(Check(name=name, ok=False, detail=str(error)))
    return checks


def _git(settings: Settings) -> str:
    version = git(Path(), "version").decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_GIT:
        raise BugquarryError(f"{version} is too old. Install {MIN_GIT[0]}.{MIN_GIT[1]} or later.")
    return version


def _cluster(settings: Settings) -> str:
    from flows.crew import crew_for

    with crew_for(settings) as crew:
        return f"{settings.dask_scheduler} has a fit worker at {crew.place('', [])}"


def _docker(settings: Settings) -> str:
    info = Engine(settings).info
    if not (info.get("MemoryLimit") and info.get("PidsLimit")):
        raise BugquarryError("Docker cannot cap memory and processes here. Enable those cgroups.")
    return f"Docker {info['ServerVersion']}, {info['NCPU']} CPUs, storage driver {info['Driver']}"


def _base_image(settings: Settings) -> str:
    bootstrap = settings.base_image == BOOTSTRAP
    tag = bootstrapped_tag() if bootstrap else settings.base_image or DEFAULT_BASE
    if Engine(settings).has_image(tag):
        return f"{tag} is present"
    return f"the first run will {'bootstrap' if bootstrap else 'pull'} {tag}"


def _certificates(settings: Settings) -> str:
    return f"installs trust {ca_bundle(settings) or 'the certificates of the base image'}"


def _disk(settings: Settings) -> str:
    folder = next(path for path in (settings.home, *settings.home.parents) if path.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BugquarryError(f"{folder} is no folder that you may write to. Choose another --home.")
    free = shutil.disk_usage(folder).free / 1e9
    if free < MIN_FREE_GB:
        raise BugquarryError(f"Only {free:.0f} GB are free. Run `bugquarry images gc`.")
    return f"{free:.0f} GB free at {folder}, and disk_gb is {settings.disk_gb:g}"


def _warehouse(settings: Settings) -> str:
    return f"{counted(funnel(settings.home).candidates, 'candidate')} in {settings.home}"


def _token(settings: Settings) -> str:
    if not settings.github_token:
        return "none: `mine` reads git history, and `ingest` finds no fixes. Set GITHUB_TOKEN."
    limit = needed(GitHub(settings, patience=0).query("limit", {}), "rateLimit")
    return f"GitHub takes it, and {limit['remaining']:,} of {limit['limit']:,} points are left"


def _model(settings: Settings) -> str:
    """Asks only which models there are, which costs nothing."""
    if not settings.model:
        return "none, so rules judge. For a model, set BUGQUARRY_MODEL."
    from bugquarry.model.endpoint import Endpoint

    Endpoint(settings).check()
    prices = f"${settings.input_price:g} and ${settings.output_price:g} a million tokens"
    assumed = "" if "input_price" in settings.model_fields_set else " (assumed: set input_price)"
    return f"{settings.model}, at {prices}{assumed}"
