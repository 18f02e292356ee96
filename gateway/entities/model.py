"""What a lookup answers."""

from typing import Any, Literal

import msgspec

from gateway.events.record import Verdict


class _Shape(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Fill(_Shape, frozen=True):
    """How much of the log's history a new or edited tracker has read, in events."""

    done: int
    total: int
    finished: bool


class EntityType(_Shape, frozen=True, kw_only=True):
    name: str
    trackers: list[str]  # those in force
    entries: int  # in the index, with some that later ones have pushed out
    last_seen: str | None


class EntityTypes(_Shape, frozen=True, kw_only=True):
    types: list[EntityType]


class Values(_Shape, frozen=True, kw_only=True):
    values: list[str]
    more: bool


class Delivery(_Shape, frozen=True, kw_only=True):
    destination: str
    state: Literal["delivered", "pending", "filtered", "dead", "discarded"]
    time: str | None = None
    reason: str = ""


class Entry(_Shape, frozen=True, kw_only=True):
    direction: Literal["receive", "send"]
    destination: str | None  # of a "send"
    time: str  # when the gateway received the event
    success: bool
    message: str
    source: str
    type: str
    event: str  # a track call's event, or a page's or screen's name
    message_id: str
    request: str
    offset: int
    verdict: Verdict
    reason: str  # why it was dropped or rejected, or that settings omitted properties
    plan: str | None
    plan_version: int | None
    violations: list[dict[str, Any]]
    deliveries: list[Delivery]
    payload: str | None  # its route, while the log holds it


class Request(_Shape, frozen=True, kw_only=True):
    id: str
    time: str
    source: str
    entries: list[int]  # positions in the timeline's entries


class Timeline(_Shape, frozen=True, kw_only=True):
    entity: str
    value: str
    last_seen: str
    expires: str
    entries: list[Entry]  # newest first
    requests: list[Request]
