"""What `doctor` checks. Each check returns what it found, or raises the cause and its remedy."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bugquarry.errors import BugquarryError
from bugquarry.git import git
from bugquarry.records import LlmCall, Record
from bugquarry.settings import BOOTSTRAP, Settings
from bugquarry.text import counted
from envbuilder.docker.base import DEFAULT_BASE, bootstrapped_tag
from envbuilder.docker.client import DockerClient
from envbuilder.docker.network.mirrors import ca_bundle
from miners.github.client import GitHub
from warehouse import spool
from warehouse.queries import funnel

if TYPE_CHECKING:
    from bugquarry.llm.client import ModelClient

MIN_GIT = (2, 31)
MIN_FREE_GB = 10


class Check(Record):
    """The result of one of `doctor`'s checks."""

    name: str
    ok: bool
    detail: str
    cost_usd: float = 0


def run_checks(settings: Settings, *, call: bool = False) -> list[Check]:
    """Run every check. With `call`, the model is also called, which costs a little."""
    builders = [_docker, _base_image, _certificates]
    if settings.dask_scheduler:
        builders = [_cluster]
    checks = [_run(check, settings) for check in (_git, *builders, _disk, _warehouse, _token)]
    return checks + model_checks(settings, call=call)


def model_checks(settings: Settings, *, call: bool = False) -> list[Check]:
    """Check that the model's server answers. With `call`, also try a tool call and a schema."""
    checks = [_run(_model, settings)]
    if call:
        from bugquarry.llm import self_test

        checks.append(_run_paid("model tool call", self_test.call_a_tool, settings))
        checks.append(_run_paid("model structured reply", self_test.ask_for_an_object, settings))
    return checks


def _run(check: Callable[[Settings], str], settings: Settings) -> Check:
    name = check.__name__.strip("_").replace("_", " ")
    try:
        return Check(name=name, ok=True, detail=check(settings))
    except (BugquarryError, OSError) as error:
        return Check(name=name, ok=False, detail=str(error))


def _run_paid(name: str, check: "Callable[[ModelClient], str]", settings: Settings) -> Check:
    """Run a check that calls the model. What it spends is recorded like any other call."""
    from bugquarry.llm.client import ModelClient

    costs = []

    def record(call: LlmCall) -> None:
        costs.append(call.cost_usd)
        spool.put(settings.home, llm_calls=[call])

    try:
        settings.needed_model()
        result = Check(name=name, ok=True, detail=check(ModelClient(settings, record)))
    except (BugquarryError, OSError) as error:
        result = Check(name=name, ok=False, detail=str(error))
    if not costs:
        return result
    detail = f"{result.detail.rstrip('.')}. It cost ${sum(costs):.4f}."
    return result.but(detail=detail, cost_usd=round(sum(costs), 9))


def _git(settings: Settings) -> str:
    version = git(Path(), "version").decode().strip()
    numbers = tuple(int(number) for number in re.findall(r"\d+", version))
    if numbers < MIN_GIT:
        raise BugquarryError(f"{version} is too old. Install {MIN_GIT[0]}.{MIN_GIT[1]} or later.")
    return version


def _cluster(settings: Settings) -> str:
    from flows.runtime.choose_executor import executor_for

    with executor_for(settings) as executor:
        return f"{settings.dask_scheduler} has a fit worker, and {executor.slots()} slots in all"


def _docker(settings: Settings) -> str:
    return DockerClient(settings).check()


def _base_image(settings: Settings) -> str:
    if settings.base_image == BOOTSTRAP:
        tag = bootstrapped_tag()
        action = "bootstrap"
    else:
        tag = settings.base_image or DEFAULT_BASE
        action = "pull"
    if DockerClient(settings).has_image(tag):
        return f"{tag} is present"
    return f"the first run will {action} {tag}"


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
    limit = GitHub(settings, patience=0).query("limit", {}).require("rateLimit")
    return f"GitHub takes it, and {limit['remaining']:,} of {limit['limit']:,} points are left"


def _model(settings: Settings) -> str:
    """Check the model's server by asking for its list of models, which costs nothing."""
    if not settings.model:
        return "none, so rules judge. For a model, set BUGQUARRY_MODEL."
    from bugquarry.llm.billing import MeteredEndpoint

    metered = MeteredEndpoint(settings, record=lambda call: None)
    metered.endpoint.check()
    return f"{settings.model}, at {metered.prices().describe()}"
