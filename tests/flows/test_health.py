"""What needs a person, and telling the webhook of it once. test_serve.py has the automation."""

import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest

from bugquarry.alarms import clear_alarm, raise_alarm
from bugquarry.errors import BugquarryError, Paused, TokenRefused
from bugquarry.home import lock_home, make_home, work_in
from bugquarry.llm.ledger import Ledger
from bugquarry.records import Outcome, Recheck, Repo
from bugquarry.settings import Settings
from flows.health import webhook
from flows.health.watcher import Watcher
from miners.github.client import GitHub
from miners.github.repos import look_up_one
from tests.stand_ins.server import Response, StandIn
from tests.support import verified
from verifier.tasks.reviewing import ReviewChange, review_tasks
from warehouse import health, spool


def kinds(settings):
    return [problem.kind for problem in health.problems(settings)]


@pytest.fixture(autouse=True)
def home(settings):
    make_home(settings.home)
    return settings.home


def test_a_refused_token_is_a_problem_until_github_takes_one(github, settings, home):
    wrong = Settings(home=home, **github.settings | {"github_token": "ghp_dead0123456789"})
    with pytest.raises(TokenRefused):
        look_up_one(GitHub(wrong), "a/b")
    with lock_home(home, "serve"):  # A good token in another terminal is not the one that it has.
        look_up_one(GitHub(Settings(home=home, **github.settings)), "a/b")
    assert kinds(settings) == ["refused_token"]
    look_up_one(GitHub(Settings(home=home, **github.settings)), "a/b")
    assert kinds(settings) == []


def test_a_spent_cap_is_a_problem_until_it_is_raised(settings, home):
    with pytest.raises(Paused):
        Ledger(settings).reserve(None, [settings.daily_cap + 1])
    assert kinds(settings) == ["spent_cap"]
    assert kinds(Settings(home=home, daily_cap=100)) == []


def test_a_disk_that_is_nearly_full_is_a_problem(settings, monkeypatch):
    monkeypatch.setattr(health, "MIN_FREE_GB", 1e9)
    assert kinds(settings) == ["full_disk"]


def test_a_released_task_that_does_not_build_is_a_problem_until_it_is_excluded(settings, home):
    spool.put(home, [verified(1)])
    failed = {"outcome": Outcome.ENV_FAILED, "reason": "six is gone"}
    recheck = Recheck(instance_id="acme__agent-1", checked_at=datetime.now(UTC), **failed)
    spool.put(home, rechecks=[recheck])
    (problem,) = health.problems(settings)
    assert problem.subject == "acme__agent-1" and "six is gone" in problem.message
    review_tasks(home, ["1"], ReviewChange(decision="excluded", reason="It does not build."))
    assert kinds(settings) == []


def test_ingest_stalls_only_while_it_is_meant_to_run(settings, home):
    long_ago = time.time() - 4 * 3600
    with lock_home(home, "serve"):
        assert [(each.work, each.is_alive) for each in work_in(home)] == [("serve", True)]
        assert kinds(settings) == []
        os.utime(home / "running/serve", (long_ago, long_ago))
        assert kinds(settings) == ["stalled_ingest"]
        health.note_ingest(home)
        assert kinds(settings) == []
    assert work_in(home) == []

    killed = "import os, sys, pathlib, bugquarry.home as h\n"
    killed += "with h.lock_home(pathlib.Path(sys.argv[1]), 'serve'): os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", killed, home]).returncode == -signal.SIGKILL
    assert kinds(settings) == ["stalled_ingest"]


def test_the_webhook_has_each_problem_once_even_across_an_outage_and_a_restart(home):
    with StandIn() as chat:
        chat.answer = lambda _: Response(200)
        settings = Settings(home=home, webhook_url=f"{chat.url}/hooks/plainsecret")
        watcher = Watcher(settings)
        raise_alarm(home, "failed_run", "A test says <!channel>.", "recheck")
        assert [each.key for each in watcher.look()] == ["failed_run.recheck"]
        assert watcher.look() == []

        chat.script = [Response(503)]
        with pytest.raises(BugquarryError, match="503") as raised:
            webhook.send_unsent(settings)
        assert "plainsecret" not in str(raised.value)
        assert [webhook.send_unsent(settings) for _ in range(2)] == [1, 0]
        assert "<" not in chat.requests[-1].body["text"]
        Watcher(settings).look()
        assert webhook.send_unsent(settings) == 0

        clear_alarm(home, "failed_run", "recheck")
        watcher.look()
        raise_alarm(home, "failed_run", "It is back.", "recheck")
        assert len(watcher.look()) == webhook.send_unsent(settings) == 1


def test_neither_an_old_view_nor_a_damaged_warehouse_upsets_the_webhook(home):
    with StandIn() as chat:
        chat.answer = lambda _: Response(200)
        settings = Settings(home=home, webhook_url=chat.url)
        watcher = Watcher(settings)
        watcher.look()
        lost = Repo(repo="a/b", discovered_by="track", status="refused", wanted=True)
        spool.put(home, repo_choices=[lost])
        assert webhook.send_unsent(settings) == 1
        watcher.look()  # It has yet to read the warehouse again.
        assert webhook.send_unsent(settings) == 0

        (home / "warehouse.duckdb").write_text("no database")
        assert [each.kind for each in Watcher(settings).look()] == ["unusable_warehouse"]
        assert webhook.send_unsent(settings) == 1
