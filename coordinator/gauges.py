"""Prometheus metrics, read from the coordinator's state when they are scraped."""

import hmac
from collections import Counter
from collections.abc import Iterable, Iterator
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from coord.backend import demand
from coord.base import access
from coord.errors import InputError
from coordinator.service import Coordinator

_BY_POOL = {
    "queue_depth": "Jobs that wait for a slot.",
    "jobs_running": "Jobs that a worker has claimed.",
    "studies": "Studies that are queued or running.",
    "workers": "Workers that are alive.",
    "workers_wanted": "Workers that the pool's studies could use.",
    "slots": "Slots of the workers that are alive.",
}


class Gauges(Collector):
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._pools = {"cpu", "gpu"}  # A pool that has emptied keeps reporting 0.

    def collect(self) -> Iterator[GaugeMetricFamily]:
        coordinator = self._coordinator
        yield GaugeMetricFamily("coord_leader", "1 if it leads.", value=coordinator.leading)
        if not coordinator.leading:
            return
        values = Counter[tuple[str, str]]()
        jobs = GaugeMetricFamily("coord_study_jobs", "Jobs with an outcome.", labels=["study"])
        for worker in coordinator.workers:
            values["workers", worker.pool] += 1
            values["slots", worker.pool] += worker.slots
        # Copies, because the loop changes these in another thread.
        states = [s.state for s in list(coordinator.studies.values()) if s.state.exists]
        for state in states:
            homes, open_jobs = state.settings.home_pools, list(state.open.values())
            places = coordinator.shares.places_of(state.signature)
            values.update(("studies", pool) for pool in homes)
            for job in open_jobs:
                place = places.get(job.job.id)
                name = "queue_depth" if job.state == "queued" else "jobs_running"
                values[name, place.pool if place else homes[0]] += 1
            jobs.add_metric([state.signature], len(state.jobs) - len(open_jobs))
        self._pools |= {pool for _, pool in values}
        for pool in self._pools:
            wanted = demand.workers_wanted(pool, states, coordinator.workers, coordinator.quotas)
            values["workers_wanted", pool] = wanted
        for name, meaning in _BY_POOL.items():
            gauge = GaugeMetricFamily(f"coord_{name}", meaning, labels=["pool"])
            for pool in sorted(self._pools):
                gauge.add_metric([pool], values[name, pool])
            yield gauge
        yield jobs


def serve(coordinator: Coordinator, host: str, port: int) -> int:
    token, registry = access.metrics_token(host), CollectorRegistry()
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(
            f"--metrics-port: cannot listen on {host}:{port}: {error.strerror}. Choose another."
        ) from None
    server.set_app(_guarded(make_wsgi_app(registry), token))
    registry.register(Gauges(coordinator))  # Only now, so that no metric is ever unguarded.
    return server.server_port


def _guarded(app: WSGIApplication, token: str | None) -> WSGIApplication:
    def guard(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if token:
            given = request.get("HTTP_AUTHORIZATION", "").encode()
            if not hmac.compare_digest(given, f"Bearer {token}".encode()):
                respond("401 Unauthorized", [("WWW-Authenticate", "Bearer")])
                return []
        elif access.is_foreign(request.get("HTTP_HOST", "localhost"), request.get("HTTP_ORIGIN")):
            respond("403 Forbidden", [])
            return []
        return app(request, respond)

    return guard
