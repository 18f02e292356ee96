"""Event time: the sender's, corrected for a wrong clock where the request allows it."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from msgspec import UNSET

from gateway.events.envelope import Envelope
from gateway.events.repair import Repairs

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTIONS = [f".{millis:03}Z" for millis in range(1000)]
_LONGEST = 64  # characters; so that the cache stays small


@lru_cache(maxsize=4096)
def _second(seconds: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()[:19]


def format_time(millis: int) -> str:
    """Unix milliseconds as 2025-01-02T03:04:05.678Z."""
    return _second(millis // 1000) + _FRACTIONS[millis % 1000]


@lru_cache(maxsize=256)  # the events of a batch share their `sentAt`
def _micros(text: str) -> int:
    if len(text) > _LONGEST:
        raise ValueError
    moment = datetime.fromisoformat(text)
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return (since.days * 86400 + since.seconds) * 1_000_000 + since.microseconds


def _parse(value: Any, repairs: Repairs) -> int | None:
    """A time without a zone is taken as UTC; what is no time at all counts as absent."""
    try:
        return _micros(value)
    except (TypeError, ValueError):
        if value is not None:
            repairs["unreadable_time"] += 1
        return None


def set_times(event: Envelope, now: int, device_clock: bool, repairs: Repairs) -> None:
    """Fill in `timestamp` and `originalTimestamp`, for an event received at `now`.

    `device_clock` is for Segment's device SDKs, which put the device's time in `timestamp`.
    From anyone else that field is a server's time or a backfill, and is trusted.
    """
    stamp = None if event.timestamp is UNSET else _parse(event.timestamp, repairs)
    given = event.originalTimestamp
    if (original := None if given is UNSET else _parse(given, repairs)) is None:
        if stamp is None:
            event.timestamp = event.originalTimestamp = format_time(now)
            return
        event.originalTimestamp = event.timestamp
        if not device_clock:
            return
        original = stamp
    elif stamp is not None:
        return
    if event.sentAt is not UNSET and (sent := _parse(event.sentAt, repairs)) is not None:
        try:
            event.timestamp = format_time(now - (sent - original) // 1000)
            return
        except OverflowError:  # before year 1 or after 9999
            repairs["unreadable_time"] += 1
    event.timestamp = event.originalTimestamp
