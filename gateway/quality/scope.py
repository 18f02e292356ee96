"""Which events a scan covers, as people say it and as the scanner needs it."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from gateway.catalog.model import Name, Shape
from gateway.config.units import Duration
from gateway.errors import Invalid
from gateway.events.record import EventKey
from gateway.events.times import format_time, millis_of
from gateway.fields.filters import Filter, compile_filters, parse_filter
from gateway.store.audit import DAY
from gateway.store.copies import FOREVER

_LAST = 253_402_300_799_999  # of the year 9999
_DAYS_AGO = {"today": 0, "yesterday": 1}

Version = Annotated[int, Meta(ge=0, le=2**62)]


class Input(Shape, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Range(Input, frozen=True, kw_only=True):
    """Each is a time, a day, "today", "yesterday", or how long ago, like "1h". A day is whole."""

    since: str = ""
    until: str = ""

    def bounds(self, now: int) -> tuple[int, int]:
        since = _moment("since", self.since, now, False) if self.since else -FOREVER
        until = _moment("until", self.until, now, True) if self.until else FOREVER
        if since >= until:
            raise Invalid(f'"since" ({time_or_none(since)}) is not before "until"; swap them')
        return since, until


class Selection(Range, frozen=True, kw_only=True):
    events: Annotated[tuple[Name, ...], Meta(max_length=10_000)] = ()  # names, or other types
    filters: Annotated[tuple[Filter | str, ...], Meta(max_length=32)] = ()

    def scope(self, source: str, now: int, newest: int | None = None) -> "Scope":
        try:
            filters = [parse_filter(one) if isinstance(one, str) else one for one in self.filters]
            compile_filters(filters)
        except ValueError as error:
            raise Invalid("; ".join(error.args)) from None
        return Scope(source, *self.bounds(now), frozenset(self.events), tuple(filters), newest)


class Scope(msgspec.Struct, frozen=True):
    source: str
    since: int = -FOREVER
    until: int = FOREVER
    events: frozenset[str] = frozenset()
    filters: tuple[Filter, ...] = ()
    newest: int | None = None  # read only about this many events

    def has(self, event: EventKey) -> bool:
        return not self.events or (event[1] or event[0]) in self.events


def time_or_none(millis: int | None) -> str | None:
    return None if millis is None or abs(millis) >= FOREVER else format_time(millis)


def _moment(key: str, given: str, now: int, is_end: bool) -> int:
    text = given.strip().lower().removesuffix(" ago").removesuffix(" utc")
    if text == "now":
        return now
    if text in _DAYS_AGO:
        return (now // DAY - _DAYS_AGO[text] + is_end) * DAY
    try:
        if not re.match(r"\d{4}[-/]\d", text):
            return max(0, now - int(Duration.parse(text) * 1000))
        moment = millis_of(text.replace("/", "-").upper())
    except ValueError:
        fix = "write 2025-01-31, 2025-01-31T09:00:00Z, today, yesterday, or how long ago, like 2h"
        raise Invalid(f'"{key}" is not a time: "{given[:100]}"; {fix}') from None
    return min(max(0, moment + DAY * (is_end and len(text) <= len("2025-01-31"))), _LAST)
