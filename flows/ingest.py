"""The ingestion flow: read GH Archive, choose repositories, and sweep them for new fixes."""

from datetime import datetime
from functools import partial

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled, Completed

from bugquarry.errors import Paused
from bugquarry.progress import reporter
from bugquarry.secrets import redact
from bugquarry.settings import Settings, load_settings
from bugquarry.web import web_client
from disk.budget import keep_budget
from flows.runtime.decorator import flow
from miners.discovery.inputs import NO_TOKEN, Ingestion
from verifier.queue.ingestion import IngestionRun, Work
from warehouse.database import load_spool


@flow(name="ingest")
def ingest(
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    settings: Settings | None = None,
) -> Ingestion:
    """Find new candidates, and build none. `since` and `until` backfill the archive's hours."""
    settings = settings or load_settings()
    run = run_ingestion(since, until, settings)
    keep_budget(settings)
    return run.summary()


def run_ingestion(
    since: datetime | None, until: datetime | None, settings: Settings
) -> IngestionRun:
    """Run each step of ingestion as a task of the current flow. A failed step stops no other."""
    run = IngestionRun(settings)
    if settings.discovery or since:
        with run.recording_errors(), web_client() as client:
            downloads = {
                f"hour {hour:%Y-%m-%d %H}h": partial(run.read_hour, client, hour)
                for hour in run.due_hours(since, until)
            }
            run.run_each(downloads, _run_as_task)

    if settings.github_token:
        github = run.connect_to_github()
        if settings.discovery:
            with run.recording_errors():
                _run_as_task("search GitHub", partial(run.search_github, github))
        with run.recording_errors():
            _run_as_task("look up repositories", partial(run.look_up_repositories, github))
        with run.recording_errors():
            sweeps = {
                f"sweep {repo.repo}": partial(run.sweep, github, repo, unread_pulls)
                for repo, unread_pulls in run.tracked_repositories()
            }
            run.run_each(sweeps, _run_as_task)
    else:
        reporter.get().say(NO_TOKEN)

    load_spool(settings.home)
    return run


def _run_as_task(title: str, work: Work) -> None:
    """Do the work as a task run with this title, and raise whatever it raised.

    A pause, such as a rate limit, shows in the UI as a grey state named Waiting.
    """
    pauses: list[Paused] = []

    @task(name="ingest", task_run_name=lambda: title, cache_policy=NO_CACHE)
    def step() -> State[None]:
        try:
            work()
        except Paused as pause:
            pauses.append(pause)
            return Cancelled(name="Waiting", message=redact(str(pause)))
        return Completed()

    state = step(return_state=True)
    if pauses:
        raise pauses[0]
    state.result()
