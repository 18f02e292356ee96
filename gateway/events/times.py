"""Event time: the sender's, corrected for a wrong clock where the request allows it."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from gateway.events.codec import Event

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_FRACTIONS = [f".{millis:03}Z" for millis in range(1000)]
_from_iso = datetime.fromisoformat


@lru_cache(maxsize=4096)
def _second(seconds: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()[:19]


def format_time(millis: int) -> str:
    """Unix milliseconds as 2025-01-02T03:04:05.678Z."""
    return _second(millis // 1000) + _FRACTIONS[millis % 1000]


def _parse(value: Any, repairs: Counter[str]) -> datetime | None:
    """A time without a zone is taken as UTC; what is no time at all counts as absent."""
    try:
        moment = _from_iso(value)
    except (TypeError, ValueError):
        if value is not None:
            repairs["unreadable_time"] += 1
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def set_times(event: Event, now: int, device_clock: bool, repairs: Counter[str]) -> None:
    """Fill in `timestamp` and `originalTimestamp`, for an event received at `now`.

    `device_clock` is for Segment's device SDKs, which put the device's time in `timestamp`.
    From anyone else that field is a server's time or a backfill, and is trusted.
    """
    stamp = _parse(event["timestamp"], repairs) if "timestamp" in event else None
    original = _parse(event["originalTimestamp"], repairs) if "originalTimestamp" in event else None
    if original is None:
        if stamp is None:
            event["timestamp"] = event["originalTimestamp"] = format_time(now)
            return
        event["originalTimestamp"] = event["timestamp"]
        if not device_clock:
            return
        original = stamp
    elif stamp is not None:
        return
    if (sent := _parse(event.get("sentAt"), repairs)) is not None:
        try:
            event["timestamp"] = format_time(now - (sent - original) // _MILLISECOND)
            return
        except OverflowError:  # before year 1 or after 9999
            repairs["unreadable_time"] += 1
    event["timestamp"] = event["originalTimestamp"]
