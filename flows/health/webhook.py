"""Sending each problem to the webhook once: an event, an automation, and a run that posts it.

The automation starts a deployment, and calls no webhook block. So the webhook's address, which is
often a secret, stays in the worker's environment and never reaches the Prefect server.
"""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

import httpx
from filelock import FileLock
from prefect import get_client
from prefect.events import emit_event
from prefect.events.actions import RunDeployment
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture

from bugquarry import alarms
from bugquarry.alarms import Problem
from bugquarry.errors import BugquarryError
from bugquarry.settings import Settings
from bugquarry.web import web_client
from warehouse import health

EVENT = "bugquarry.health.problem"
_AUTOMATION = "Bugquarry: send problems to the webhook"


def set_automation(deployment_id: UUID | None) -> None:
    """Have each problem's event start this deployment. With None, remove the automation."""
    with get_client(sync_client=True) as client:
        for earlier in client.read_automations_by_name(_AUTOMATION):
            client.delete_automation(earlier.id)
        if deployment_id:
            trigger = EventTrigger(expect={EVENT}, posture=Posture.Reactive, within=timedelta())
            action = RunDeployment(source="selected", deployment_id=deployment_id)
            client.create_automation(
                AutomationCore(name=_AUTOMATION, trigger=trigger, actions=[action])
            )


def announce(problem: Problem) -> None:
    """Put a problem into Prefect's events, where any automation can act on it."""
    resource = {"prefect.resource.id": f"bugquarry.problem.{problem.key}"}
    emit_event(EVENT, resource, payload=problem.model_dump(mode="json"))


def unsent(problems: list[Problem], settings: Settings) -> list[Problem]:
    """Return those of the problems that the webhook has not had. The list may be a little old."""
    home = settings.home
    if _marks(home) - {_mark(home, problem) for problem in problems}:
        with _lock(home):
            _forget_ended(home, health.problems(settings))
    return [problem for problem in problems if not _mark(home, problem).exists()]


def send_unsent(settings: Settings) -> int:
    """Post each problem that the webhook has not had, and return how many there were."""
    if not settings.webhook_url:
        return 0
    home = settings.home
    with _lock(home), web_client() as client:
        problems = health.problems(settings)
        _forget_ended(home, problems)
        due = [problem for problem in problems if not _mark(home, problem).exists()]
        for problem in due:
            body = problem.model_dump(mode="json") | {"home": str(home), "text": _text(problem)}
            _post(client, settings.webhook_url.get_secret_value(), body)
            with suppress(OSError):
                _mark(home, problem).touch()
    return len(due)


def _post(client: httpx.Client, url: str, body: dict[str, object]) -> None:
    """The address may be secret throughout, so no error names it."""
    try:
        response = client.post(url, json=body, follow_redirects=False)
    except httpx.HTTPError as error:
        cause = type(error).__name__
    else:
        if response.is_success:
            return
        cause = f"status {response.status_code}"
    raise BugquarryError(f"The webhook did not take a message ({cause}). Check webhook_url.")


def _text(problem: Problem) -> str:
    """Return a line for chat tools, in which mined text can be no link and no mention."""
    return f"Bugquarry: {problem.message}".replace("<", "(").replace(">", ")").replace("@", "(at)")


def _forget_ended(home: Path, problems: list[Problem]) -> None:
    """Let a problem that is over be sent again if it returns."""
    for mark in _marks(home) - {_mark(home, problem) for problem in problems}:
        mark.unlink()


def _mark(home: Path, problem: Problem) -> Path:
    """Return the file that says a problem was sent. It is empty, so that a full disk has room."""
    return home / alarms.FOLDER / f"{quote(problem.key, safe='')}.sent"


def _marks(home: Path) -> set[Path]:
    return set((home / alarms.FOLDER).glob("*.sent"))


def _lock(home: Path) -> FileLock:
    return FileLock(home / alarms.FOLDER / "webhook.lock")
