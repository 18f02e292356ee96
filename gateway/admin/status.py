"""What the gateway says about itself. The API and the metrics both read it from here."""

from dataclasses import dataclass
from typing import Any

from gateway.catalog.state import Catalog
from gateway.config.load import Setup
from gateway.delivery.dispatcher import Dispatcher
from gateway.entities.indexer import Indexer
from gateway.events.times import format_time
from gateway.quality.auditor import Auditor
from gateway.store.ledger import OUTCOMES
from gateway.store.log import Log
from gateway.store.retention import Retention
from gateway.store.trimming import wal_bytes

Json = dict[str, Any]


@dataclass
class Reporter:
    store: Log
    retention: Retention
    dispatcher: Dispatcher
    indexer: Indexer
    auditor: Auditor
    catalog: Catalog
    setup: Setup
    reload_error: str = ""

    async def ledger(self) -> Json:
        store, ledger = self.store, self.store.ledger
        behind = [name for name in self.dispatcher.names() if ledger.pending(name)]
        waiting_since = {name: await store.oldest(name) for name in behind}
        oldest = await store.oldest()
        # Nothing below waits, so that every count is of the same commit.
        now, names = store.clock(), sorted({*self.setup.config.sources, *ledger.names("source")})
        sources = {name: self._source(name) for name in names}
        counted = ("received", *OUTCOMES, "violating", "replayed")
        return {
            **{what: sum(source[what] for source in sources.values()) for what in counted},
            "sources": sources,
            "destinations": {
                name: self._destination(name, now - (waiting_since.get(name) or now))
                for name in self.dispatcher.names()
            },
            "reasons": {outcome: ledger.totals(outcome) for outcome in ("dropped", "rejected")},
            "refused": ledger.totals("refused"),
            "repairs": ledger.totals("repair"),
            "quarantine": self._counts("quarantine", "events", "bytes", "expired", "evicted"),
            "dead_letters": self._counts("dead_letters", "events", "bytes", "expired", "evicted"),
            "history": {
                "since": None if oldest is None else format_time(oldest),
                "seconds": 0 if oldest is None else max(0, now - oldest) // 1000,
                **self._counts("log", "expired", "evicted", "erased"),
            },
            "entities": {
                "bytes": self.indexer.size,
                "behind": self.indexer.behind,
                "evicted": self.indexer.state.evicted,
                "error": self.indexer.failure or None,
            },
            "audit": {
                "bytes": self.auditor.size,
                "behind": self.auditor.behind,
                "error": self.auditor.failure or None,
            },
            "disk": {
                "used_bytes": self.retention.used,
                "limit_bytes": self.retention.limit,
                "wal_bytes": wal_bytes(store.db.path),
                "seconds_until_full": self.retention.seconds_until_full(),
                "sources_refused": self.retention.held_sources,
                "shortage": self.retention.shortage or None,
                "error": store.failure or None,
                **self._counts("store", "damaged_events", "damaged_files"),
            },
            "reload_error": self.reload_error or None,
            "config_conflicts": sorted(self.catalog.conflicts),
        }

    def _counts(self, scope: str, *whats: str) -> dict[str, int]:
        return {what: self.store.ledger.counts[scope, "", what] for what in whats}

    def _source(self, name: str) -> Json:
        ledger, validator = self.store.ledger, self.catalog.in_force.get(name)
        return ledger.source(name) | {
            "violating": ledger.counts["source", name, "violating"],
            "replayed": sum(ledger.counts["replayed", name, outcome] for outcome in OUTCOMES),
            "plan": validator and {"id": validator.plan.id, "version": validator.plan.version},
        }

    def _destination(self, name: str, lag_millis: int) -> Json:
        fates, health = self.store.ledger.destination(name), self.dispatcher.health(name)
        working = (
            "paused"
            if name in self.store.paused
            else "failing"
            if health and health.error
            else "ok"
        )
        return fates | {
            "resends": self.store.ledger.destination(name, "resend"),
            "state": "removed" if health is None else working,
            "error": (health and health.error) or None,
            "failed_attempts": health.failed_attempts if health else 0,
            "lag_seconds": max(0, lag_millis) / 1000 if self.store.ledger.pending(name) else 0,
        }
