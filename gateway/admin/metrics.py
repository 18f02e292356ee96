"""The ledger for Prometheus. Labels are names from the config and our own codes, never input."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway.admin.status import Json
from gateway.store.ledger import FATES, OUTCOMES
from gateway.store.log import Log

_COMMIT_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
# These start at 0, since `rate()` misses a series' first value. A test holds them to the code.
_REFUSALS = """
    disk_full incomplete internal_error invalid_form invalid_gzip invalid_host invalid_http
    invalid_json invalid_write_key missing_batch missing_write_key overloaded rate_limited
    shutting_down source_disabled storage_failed timeout too_deep too_large too_many_events
    undecodable unknown_route unsupported_encoding wrong_method
"""


class Metrics(Collector):
    def __init__(self, store: Log) -> None:
        self._ledger: Json = {}
        self._log = store
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        commits = Histogram(
            "gateway_commit_seconds",
            "Time a group commit takes.",
            buckets=_COMMIT_BUCKETS,
            registry=self._registry,
        )
        store.on_commit.append(lambda _, seconds: commits.observe(seconds))

    def render(self, ledger: Json) -> bytes:
        self._ledger = ledger
        return generate_latest(self._registry)

    def _before_moves(self, scope: str, rows: Json, keys: tuple[str, ...]) -> "Samples":
        """A replay or a retry lowers one of the ledger's counts, and a counter must never fall."""
        return {
            (name, key): self._log.ledger.counts[scope, name, key] for name in rows for key in keys
        }

    def collect(self) -> Iterator[Metric]:
        ledger = self._ledger
        sources, destinations, disk = ledger["sources"], ledger["destinations"], ledger["disk"]
        entities = ledger["entities"]
        stores = {name: ledger[name] for name in ("history", "quarantine", "dead_letters")}
        yield _counter(
            "events",
            "Events received.",
            self._before_moves("source", sources, OUTCOMES),
            "source",
            "outcome",
        )
        yield _counter(
            "replayed_events",
            "Events accepted out of quarantine.",
            _column(sources, "replayed"),
            "source",
        )
        yield _counter(
            "violating_events",
            "Events that broke their plan.",
            _column(sources, "violating"),
            "source",
        )
        yield _counter(
            "deliveries",
            "Accepted events that are settled.",
            self._before_moves("destination", destinations, FATES),
            "destination",
            "fate",
        )
        yield _counter(
            "failed_attempts",
            "Sends that failed.",
            _column(destinations, "failed_attempts"),
            "destination",
        )
        refused = dict.fromkeys(_REFUSALS.split(), 0) | ledger["refused"]
        yield _counter("refused_requests", "Requests turned away whole.", _flat(refused), "reason")
        yield _counter("repairs", "Values mended or flagged.", _flat(ledger["repairs"]), "kind")
        yield _counter(
            "removed_events",
            "Events that left a store.",
            _grid(stores, ("expired", "evicted")),
            "store",
            "cause",
        )
        yield _counter(
            "damaged_events", "Events in unreadable blocks.", {(): disk["damaged_events"]}
        )
        yield _gauge(
            "pending_events",
            "Events that wait for delivery.",
            {(name,): self._log.ledger.pending(name) for name in destinations},
            "destination",
        )
        yield _gauge(
            "lag_seconds",
            "Age of the oldest pending event.",
            _column(destinations, "lag_seconds"),
            "destination",
        )
        up: Samples = {
            (name,): fields["state"] in ("ok", "paused") for name, fields in destinations.items()
        }
        yield _gauge("destination_up", "Whether the last send worked.", up, "destination")
        for name, text, value in (
            ("history_seconds", "Age of the oldest stored event.", ledger["history"]["seconds"]),
            ("quarantined_events", "Events in quarantine.", ledger["quarantine"]["events"]),
            ("disk_used_bytes", "Size of the store.", disk["used_bytes"]),
            ("disk_limit_bytes", "Size that the store may reach.", disk["limit_bytes"]),
            ("unindexed_events", "Events that a lookup cannot see yet.", entities["behind"]),
            ("wal_bytes", "Size of the write-ahead file.", disk["wal_bytes"]),
            ("storage_up", "Whether the last commit worked.", not disk["error"]),
            ("config_valid", "Whether the last reload worked.", not ledger["reload_error"]),
        ):
            yield _gauge(name, text, {(): value})


Samples = dict[tuple[str, ...], Any]


def _flat(values: Json) -> Samples:
    return {(name,): value for name, value in values.items()}


def _column(rows: Json, key: str) -> Samples:
    return {(name,): row[key] for name, row in rows.items()}


def _grid(rows: Json, keys: tuple[str, ...]) -> Samples:
    return {(name, key): row[key] for name, row in rows.items() for key in keys}


def _family(kind: Any, name: str, text: str, samples: Samples, *labels: str) -> Metric:
    family = kind(f"gateway_{name}", text, labels=labels)
    for values, number in samples.items():
        family.add_metric(values, float(number))
    return cast(Metric, family)


_counter = partial(_family, CounterMetricFamily)
_gauge = partial(_family, GaugeMetricFamily)
