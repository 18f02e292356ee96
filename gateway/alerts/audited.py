"""Which alerts the audit calls for: new kinds of violation, and regular events that stopped."""

import sqlite3
from collections.abc import Collection

from gateway.alerts.conditions import Alert, alert_id, alert_of
from gateway.config.model import AlertKind, Alerts
from gateway.events.times import format_time
from gateway.fields.paths import format_path
from gateway.quality.metrics import kind_id
from gateway.quality.wording import display_name
from gateway.store import audit
from gateway.store.audit import BySource, KindCounts, Seen

KINDS: dict[AlertKind, str] = {"new_violation": "new violations", "silent_event": "silent events"}
_STEADY_SPANS = 24  # an event is regular after this many times `silent_after` without such a pause
_MAX_OF_A_KIND = 20  # for one source; any more are one alert together
_MORE = "more"  # ends the id of that alert


def holding(
    db: sqlite3.Connection,
    config: Alerts,
    now: int,
    started: int,
    sources: Collection[str],
    active: Collection[str],
) -> list[Alert]:
    """Runs on the audit's thread. `active` has the ids of alerts."""
    found: list[Alert] = []
    if "new_violation" not in config.mute:
        known = _known("new_violation", active)
        kinds = audit.new_kinds(db, now - int(config.quiet_after * 1000), list(known))
        shown, more = _capped("new_violation", kinds, active)
        found += [*map(_violation, audit.kinds_by_id(db, shown)), *more]
    if "silent_event" not in config.mute:
        pause, known = int(config.silent_after * 1000), _known("silent_event", active)
        is_due = now - started > pause  # nothing comes while the gateway is down
        events = {
            source: [id_ for id_ in ids if is_due or id_ in known]
            for source, ids in audit.stopped_events(db, now - pause, pause * _STEADY_SPANS).items()
            if source in sources
        }
        shown, more = _capped("silent_event", events, active)
        found += [*map(_silence, audit.events_by_id(db, shown)), *more]
    return found


def _known(kind: AlertKind, active: Collection[str]) -> set[int]:
    """The audit's ids of the rows that have an alert of their own."""
    keys = (id_.rpartition(":")[2] for id_ in active if id_.startswith(kind))
    return {int(key, 16) for key in keys if key != _MORE}


def _capped(
    kind: AlertKind, found: BySource, active: Collection[str]
) -> tuple[list[int], list[Alert]]:
    """The rows that get an alert each, and for each source one alert for the rest."""
    known, shown, more = _known(kind, active), [], []
    for source, ids in found.items():
        own = [id_ for id_ in ids if id_ in known]
        # While the rest are one alert, none of them takes the place of one that has ended.
        if alert_id(kind, source, _MORE) not in active:
            own += [id_ for id_ in ids if id_ not in known][: _MAX_OF_A_KIND - len(own)]
        shown += own
        if rest := len(ids) - len(own):
            more.append(alert_of(kind, source, f"{source} has {rest:,} more {KINDS[kind]}", _MORE))
    return shown, more


def _violation(kind: KindCounts) -> Alert:
    event = display_name((kind.event_type, kind.event)) or kind.event_type
    what = f"{format_path(kind.path)} {kind.message}".strip()
    text = f'{kind.source} has a new violation in "{event}": {kind.type}, {what}'
    return alert_of("new_violation", kind.source, text, kind_id(kind))


def _silence(event: Seen) -> Alert:
    name = display_name((event.type, event.name)) or event.type
    text = f'{event.source} has sent no "{name}" since {format_time(event.last)}'
    return alert_of("silent_event", event.source, text, f"{event.id:016x}")
