"""Event time: the sender's, corrected for a wrong clock where the request allows it."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import UNSET

from gateway.events.repair import Repairs

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTIONS = [f".{millis:03}Z" for millis in range(1000)]
_MILLISECOND = timedelta(milliseconds=1)
_from_iso = datetime.fromisoformat


@lru_cache(maxsize=4096)
def _second(seconds: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()[:19]


@lru_cache(maxsize=1)
def format_time(millis: int) -> str:
    """Unix milliseconds as 2025-01-02T03:04:05.678Z."""
    return _second(millis // 1000) + _FRACTIONS[millis % 1000]


class Clock(msgspec.Struct, gc=False):
    """Sets the times of one request's events.

    `device_clock` is for Segment's device SDKs, which put the device's time in `timestamp`.
    From anyone else that field is a server's time or a backfill, and is trusted.
    """

    now: int  # Unix milliseconds
    device_clock: bool
    repairs: Repairs
    # The last `sentAt`, and what its sender's clock would have shown at the start of 1970.
    _sent_at: Any = UNSET
    _epoch: datetime | None = None

    def set_times(self, event: Any) -> None:
        """Fill in `timestamp` and `originalTimestamp`."""
        stamp = None if event.timestamp is UNSET else self._parse(event.timestamp)
        given = event.originalTimestamp
        if (original := None if given is UNSET else self._parse(given)) is None:
            if stamp is None:
                event.timestamp = event.originalTimestamp = format_time(self.now)
                return
            event.originalTimestamp = event.timestamp
            if not self.device_clock:
                return
            original = stamp
        elif stamp is not None:
            return
        try:
            if event.sentAt != self._sent_at:
                self._sent_at, self._epoch = event.sentAt, None
                if event.sentAt is not UNSET and (sent := self._parse(event.sentAt)):
                    self._epoch = sent - _MILLISECOND * self.now
            if self._epoch is not None:
                age = original - self._epoch
                second = _second(age.days * 86400 + age.seconds)
                event.timestamp = second + _FRACTIONS[age.microseconds // 1000]
                return
        except OverflowError:  # before year 1 or after 9999
            self.repairs["unreadable_time"] += 1
        event.timestamp = event.originalTimestamp

    def _parse(self, value: Any) -> datetime | None:
        """A time without a zone is taken as UTC; what is no time at all counts as absent."""
        try:
            moment = _from_iso(value)
        except (TypeError, ValueError):
            if value is not None:
                self.repairs["unreadable_time"] += 1
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
