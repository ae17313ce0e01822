import pytest

from bugquarry.records import Outcome, Result
from bugquarry.settings import Settings
from tests.support import NO_DOCKER, verified
from verifier.queue.estimates import estimate
from warehouse import spool


@pytest.fixture(autouse=True)
def no_docker(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", NO_DOCKER["DOCKER_HOST"])


def built(number, repo, seconds, outcome=Outcome.VERIFIED):
    candidate = verified(number).candidate.but(repo=repo, seconds=seconds)
    return Result(candidate=candidate.ended(outcome, "it ran"))


def test_a_repository_is_judged_by_its_own_history_once_it_has_enough(settings):
    waiting = [verified(number).candidate for number in range(50, 60)]
    assert estimate(waiting, settings).seconds is None

    history = [built(number, "acme/slow", 1000) for number in range(1, 5)]
    history += [built(number, "acme/agent", 100) for number in range(5, 9)]
    never_built = built(9, "acme/agent", 1, Outcome.FILTERED).candidate.but(env_built=False)
    spool.put(settings.home, [*history, Result(candidate=never_built)])
    found = estimate(waiting, settings)
    assert (found.based_on, found.seconds, found.tasks, found.cost_usd) == (8, 10 * 550 / 2, 10, 0)

    spool.put(settings.home, [built(10, "acme/agent", 100, Outcome.FLAKY)])
    found = estimate(waiting, Settings(home=settings.home, workers=4, model="never-used"))
    assert (found.seconds, found.tasks, found.cost_usd, found.disk_gb) == (250, 8, None, None)
