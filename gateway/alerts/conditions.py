"""Which alerts hold at a moment. Their words come from counts and names, never from values."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator
from itertools import groupby
from typing import Any

import msgspec

from gateway.config.model import AlertKind, Alerts
from gateway.events.times import format_time
from gateway.fields.paths import format_path
from gateway.quality.metrics import display_name, kind_id
from gateway.store.audit import KindCounts, Seen

Ledger = dict[str, Any]

STEADY_SPANS = 24  # an event is regular after this many times `silent_after` without such a pause
_MAX_OF_A_KIND = 20  # for one source; any more are one alert together
_RECOVERED = 0.8  # of a threshold, so that a value that hovers around it makes one alert


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    kind: AlertKind
    subject: str  # a source or a destination
    text: str
    since: str = ""


def _alert(kind: AlertKind, subject: str, text: str, key: object = "") -> Alert:
    id_ = ":".join(filter(None, (kind, subject, str(key))))
    return Alert(id=id_, kind=kind, subject=subject, text=text)


class Conditions:
    def __init__(self, started: int) -> None:
        self._started = started
        self._counts: defaultdict[str, deque[tuple[int, int, int]]] = defaultdict(deque)
        self._failing_since: dict[str, int] = {}

    def holding(
        self,
        config: Alerts,
        now: int,
        ledger: Ledger,
        kinds: list[KindCounts],
        events: list[Seen],
        active: dict[str, Alert],
    ) -> list[Alert]:
        """`kinds` are those that were seen within `quiet_after`."""
        events = [event for event in events if event.source in ledger["sources"]]
        found = [
            *_capped(self._new_violations(config, now, kinds, active), active),
            *_capped(self._silences(config, now, events, active), active),
            *self._rates(config, now, ledger, active),
            *self._destinations(config, now, ledger, active),
            *self._disk(config, ledger["disk"], active),
        ]
        return [alert for alert in found if alert.kind not in config.mute]

    def _new_violations(
        self, config: Alerts, now: int, kinds: list[KindCounts], active: Container[str]
    ) -> Iterator[Alert]:
        for kind in kinds:
            event = display_name((kind.event_type, kind.event)) or kind.event_type
            what = f"{format_path(kind.path)} {kind.message}".strip()
            text = f'{kind.source} has a new violation in "{event}": {kind.type}, {what}'
            alert = _alert("new_violation", kind.source, text, kind_id(kind))
            if kind.first > now - config.quiet_after * 1000 or alert.id in active:
                yield alert

    def _silences(
        self, config: Alerts, now: int, events: list[Seen], active: Container[str]
    ) -> Iterator[Alert]:
        pause = config.silent_after * 1000
        for event in events:
            if now - event.last > pause and event.last - event.steady >= pause * STEADY_SPANS:
                name = display_name((event.type, event.name)) or event.type
                text = f'{event.source} has sent no "{name}" since {format_time(event.last)}'
                alert = _alert("silent_event", event.source, text, f"{event.id:016x}")
                if (
                    now - self._started > pause or alert.id in active
                ):  # nothing comes while we are down
                    yield alert

    def _rates(
        self, config: Alerts, now: int, ledger: Ledger, active: dict[str, Alert]
    ) -> Iterator[Alert]:
        start = now - config.rate_window * 1000
        for name, source in ledger["sources"].items():
            history = self._counts[name]
            history.append((now, source["accepted"] + source["dropped"], source["violating"]))
            while len(history) > 1 and history[1][0] <= start:
                history.popleft()
            total, violating = (history[-1][n] - history[0][n] for n in (1, 2))
            rate = violating / max(1, total)
            text = f"{rate:.1%} of the last {total:,} events of {name} violate its plan"
            alert = _alert("violation_rate", name, text)
            if alert.id in active:
                is_unknown = total < config.min_events and self._started > start
                if is_unknown or rate > config.violation_rate * _RECOVERED:
                    yield alert
            elif total >= config.min_events and rate > config.violation_rate:
                yield alert

    def _destinations(
        self, config: Alerts, now: int, ledger: Ledger, active: Container[str]
    ) -> Iterator[Alert]:
        destinations, patience = ledger["destinations"], config.failing_for * 1000
        failing = (name for name, own in destinations.items() if own["state"] == "failing")
        self._failing_since = {name: self._failing_since.get(name, now) for name in failing}
        for name, own in destinations.items():
            alert = _alert("destination_failing", name, f"{name} is failing: {own['error']}")
            if name in self._failing_since:
                if now - self._failing_since[name] >= patience or alert.id in active:
                    yield alert
            elif alert.id in active and own["pending"] and now - self._started < patience:
                yield alert  # it has not been tried since the start
            text = f"{name} is {own['lag_seconds']:,.0f} s behind, with {own['pending']:,} events"
            alert = _alert("destination_lagging", name, text)
            if own["state"] != "paused" and _is_over(own["lag_seconds"], config.lag, alert, active):
                yield alert

    def _disk(self, config: Alerts, disk: Ledger, active: Container[str]) -> Iterator[Alert]:
        share = disk["used_bytes"] / max(1, disk["limit_bytes"])
        alert = _alert("disk_filling", "", f"the store takes {share:.0%} of its room")
        if _is_over(share, config.disk, alert, active):
            yield alert
        if disk["error"] or disk["sources_refused"]:
            why = disk["error"] or "it is full of undelivered events"
            yield _alert("disk_filling", "", f"the store is refusing events: {why}", "refusing")


def _is_over(value: float, threshold: float, alert: Alert, active: Container[str]) -> bool:
    return value > threshold * (_RECOVERED if alert.id in active else 1)


def _capped(alerts: Iterable[Alert], active: Container[str]) -> Iterator[Alert]:
    ordered = sorted(alerts, key=lambda alert: (alert.subject, alert.id not in active))
    for source, group in groupby(ordered, lambda alert: alert.subject):
        own = list(group)
        more = _alert(own[0].kind, source, "", "more")
        # While the rest are one alert, none of them takes the place of one that has ended.
        room = sum(alert.id in active for alert in own) if more.id in active else _MAX_OF_A_KIND
        yield from own[:room]
        if rest := len(own[room:]):
            what = "new violations" if more.kind == "new_violation" else "silent events"
            yield msgspec.structs.replace(more, text=f"{source} has {rest:,} more {what}")
