"""Which alerts the ledger calls for. Their words are counts and names, never values."""

from collections import defaultdict, deque
from collections.abc import Container, Iterator
from typing import Any

import msgspec

from gateway.config.model import AlertKind, Alerts
from gateway.wording import counted

Ledger = dict[str, Any]

_RECOVERED = 0.8  # of a threshold, so that a value that hovers around it makes one alert


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    kind: AlertKind
    subject: str  # a source or a destination
    text: str
    since: str = ""


def alert_id(kind: AlertKind, subject: str, key: str = "") -> str:
    return ":".join(filter(None, (kind, subject, key)))


def alert_of(kind: AlertKind, subject: str, text: str, key: str = "") -> Alert:
    return Alert(id=alert_id(kind, subject, key), kind=kind, subject=subject, text=text)


class Conditions:
    def __init__(self, started: int) -> None:
        self._started = started
        self._counts: defaultdict[str, deque[tuple[int, int, int]]] = defaultdict(deque)
        self._failing_since: dict[str, int] = {}

    def holding(
        self, config: Alerts, now: int, ledger: Ledger, active: dict[str, Alert]
    ) -> list[Alert]:
        found = [
            *self._rates(config, now, ledger, active),
            *self._destinations(config, now, ledger, active),
            *_disk(config, ledger["disk"], active),
        ]
        return [alert for alert in found if alert.kind not in config.mute]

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
            alert = alert_of("violation_rate", name, text)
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
            alert = alert_of("destination_failing", name, f"{name} is failing: {own['error']}")
            if name in self._failing_since:
                if now - self._failing_since[name] >= patience or alert.id in active:
                    yield alert
            elif alert.id in active and own["pending"] and now - self._started < patience:
                yield alert  # it has not been tried since the start
            text = f"{name} is {own['lag_seconds']:,.0f} s behind"
            text += f", with {counted(own['pending'], 'event')}"
            alert = alert_of("destination_lagging", name, text)
            if own["state"] != "paused" and _is_over(own["lag_seconds"], config.lag, alert, active):
                yield alert


def _disk(config: Alerts, disk: Ledger, active: Container[str]) -> Iterator[Alert]:
    share = disk["used_bytes"] / max(1, disk["limit_bytes"])
    alert = alert_of("disk_filling", "", f"the store takes {share:.0%} of its room")
    if _is_over(share, config.disk, alert, active):
        yield alert
    if why := disk["error"] or disk["shortage"]:
        yield alert_of("disk_filling", "", f"the store is refusing events: {why}", "refusing")


def _is_over(value: float, threshold: float, alert: Alert, active: Container[str]) -> bool:
    return value > threshold * (_RECOVERED if alert.id in active else 1)
