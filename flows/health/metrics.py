"""`/metrics` for Prometheus. It has only counts and times, so it needs no login."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Metric, make_asgi_app
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bugquarry.home import work_in
from bugquarry.records import Outcome
from flows.health.watcher import Watcher
from flows.runtime.redacting import AsgiApp
from warehouse import health
from warehouse.releases import release_store


class _HomeCollector(Collector):
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def collect(self) -> Iterator[Metric]:
        home = self._watcher.settings.home
        problems = self._watcher.problems
        yield _gauge("healthy", "1 while nothing needs a person.", not problems)
        kinds = Counter(problem.kind for problem in problems)
        yield _gauges("problems", "What needs a person.", "kind", kinds)
        running = {str(each.work): each.is_alive for each in work_in(home)}
        yield _gauges("running", "1 for each kind of work that runs.", "work", running)
        yield _gauge("disk_free_bytes", "Free on the home's disk.", shutil.disk_usage(home).free)
        last_ingest = health.last_ingest(home)
        if last_ingest:
            moment = last_ingest.timestamp()
            yield _gauge("last_ingest_timestamp_seconds", "When one last did all its work.", moment)
        release = release_store.latest(home)
        if release and release.splits:
            sizes = release.splits.model_dump(exclude={"doubts"})
            yield _gauges("released_tasks", "In the newest release.", "split", sizes)
        if self._watcher.warehouse:
            funnel, pool = self._watcher.warehouse
            outcomes = {str(outcome): funnel.outcomes.get(outcome, 0) for outcome in Outcome}
            yield _gauges("candidates", "In the warehouse.", "outcome", outcomes)
            yield _gauges("repositories", "In the pool.", "status", pool)
            yield _gauge("spent_dollars", "On model calls, in all.", funnel.cost_usd)


def metrics_app(watcher: Watcher) -> AsgiApp:
    registry = CollectorRegistry()
    registry.register(_HomeCollector(watcher))
    app: AsgiApp = make_asgi_app(registry)
    return app


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"bugquarry_{name}", meaning, float(value))


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"bugquarry_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
