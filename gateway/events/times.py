"""Event time: the sender's, corrected for a wrong clock where the request allows it."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from msgspec import UNSET

from gateway.events.repair import Repairs

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTIONS = [f".{millis:03}Z" for millis in range(1000)]
_MILLISECOND, _SECOND = timedelta(milliseconds=1), timedelta(seconds=1)
_from_iso = datetime.fromisoformat


@lru_cache(maxsize=4096)
def _second(seconds: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()[:19]


@lru_cache(maxsize=1)
def format_time(millis: int) -> str:
    """Unix milliseconds as 2025-01-02T03:04:05.678Z."""
    return _second(millis // 1000) + _FRACTIONS[millis % 1000]


def millis_of(text: str) -> int:
    """Of an ISO time, in UTC if it names no zone. Raises `ValueError`."""
    moment = _from_iso(text)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


def set_times(events: list[Any], now: int, device_clock: bool, repairs: Repairs) -> tuple[int, int]:
    """Fill in `timestamp` and `originalTimestamp`, for events received at `now`.

    Returns the Unix seconds of the earliest and the latest `timestamp`.

    `device_clock` is for Segment's device SDKs, which put the device's time in `timestamp`.
    From anyone else that field is a server's time or a backfill, and is trusted.
    """
    # The events of a batch share their `sentAt`, and so what their clock showed at our 1970.
    sent_at, epoch, last_seconds, second = UNSET, None, None, ""
    made: list[int] = []
    kept: list[datetime] = []
    for event in events:
        stamp = None if event.timestamp is UNSET else _parse(event.timestamp, repairs)
        if (given := event.originalTimestamp) is UNSET:
            original = None
        else:
            try:  # a time with a zone, as nearly all are, costs no call of ours
                original = _from_iso(given)
                is_usual = original.tzinfo is not None
            except (TypeError, ValueError):
                is_usual = False
            if not is_usual:
                original = _parse(given, repairs)
        if original is None:
            if stamp is None:
                event.timestamp = event.originalTimestamp = format_time(now)
                made.append(now // 1000)
                continue
            event.originalTimestamp = event.timestamp
            if not device_clock:
                kept.append(stamp)
                continue
            original = stamp
        elif stamp is not None:
            kept.append(stamp)
            continue
        try:
            if event.sentAt != sent_at:
                sent_at, epoch = event.sentAt, None
                if event.sentAt is not UNSET and (sent := _parse(event.sentAt, repairs)):
                    epoch = sent - _MILLISECOND * now
            if epoch is not None:
                age = original - epoch
                if (seconds := age.days * 86400 + age.seconds) != last_seconds:
                    second, last_seconds = _second(seconds), seconds
                    made.append(seconds)
                event.timestamp = second + _FRACTIONS[age.microseconds // 1000]
                continue
        except OverflowError:  # before year 1 or after 9999
            repairs["unreadable_time"] += 1
        event.timestamp = event.originalTimestamp
        kept.append(original)
    if kept:
        made += [(moment - _EPOCH) // _SECOND for moment in (min(kept), max(kept))]
    return min(made, default=0), max(made, default=0)


def _parse(value: Any, repairs: Repairs) -> datetime | None:
    """A time without a zone is taken as UTC; what is no time at all counts as absent."""
    try:
        moment = _from_iso(value)
    except (TypeError, ValueError):
        if value is not None:
            repairs["unreadable_time"] += 1
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
