"""Events as rows of the PostgreSQL table. Only what has a column of its own is decoded."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Raw

from gateway.delivery.destination import Batch
from gateway.events.record import split_lines

COLUMNS = {
    "id": "uuid NOT NULL",
    "received_at": "timestamptz NOT NULL",
    "source": "text NOT NULL",
    "message_id": "text",
    "type": "text",
    "event": "text",
    "user_id": "text",
    "anonymous_id": "text",
    "timestamp": "timestamptz",
    "plan_id": "text",
    "plan_version": "bigint",
    "violations": "jsonb",
    "payload": "jsonb NOT NULL",
}
KEY = "received_at, id"  # time first, so that new rows touch few pages of the index

_NULL = Raw(b"null")
_ESCAPES = re.compile(rb"\\(?:\\|u0000)")


class _Event(msgspec.Struct, gc=False):
    messageId: Any = None
    type: Any = None
    event: Any = None
    name: Any = None
    userId: Any = None
    anonymousId: Any = None
    timestamp: Any = None
    receivedAt: Any = None
    context: Raw = _NULL


class _Annotation(msgspec.Struct, gc=False):
    trackingPlanId: Any = None
    trackingPlanVersion: Any = None
    violationErrors: Raw = _NULL


_decode_event = msgspec.json.Decoder(_Event).decode
_decode_annotation = msgspec.json.Decoder(_Annotation).decode
_UNANNOTATED = _Annotation()


def rows(batch: Batch) -> Iterator[tuple[Any, ...]]:
    """In the order of `COLUMNS`."""
    for lines, source in zip(batch.chunks, batch.sources, strict=True):
        for line in split_lines(lines):
            event = _decode_event(line)
            # From before NULs are replaced, so that ids which differ only there stay apart.
            identity = repr((source, event.messageId, event.type, event.event, event.name))
            if b"\\u0000" in line:
                event = _decode_event(line := _ESCAPES.sub(_without_nul, line))
            try:
                annotation = _decode_annotation(event.context)
            except msgspec.ValidationError:  # not an object
                annotation = _UNANNOTATED
            version, violations = annotation.trackingPlanVersion, annotation.violationErrors
            yield (
                blake2b(identity.encode(), digest_size=16).hexdigest(),
                _moment(event.receivedAt),
                source,
                _text(event.messageId),
                _text(event.type),
                _text(event.event if event.type == "track" else event.name),
                _text(event.userId),
                _text(event.anonymousId),
                _moment(event.timestamp),
                _text(annotation.trackingPlanId),
                version if type(version) is int and abs(version) < 1 << 63 else None,
                None if violations == _NULL else str(violations, "utf-8"),
                line[:-1].decode(),
            )


def _without_nul(escape: re.Match[bytes]) -> bytes:
    """Neither text nor jsonb can hold a NUL."""
    return escape[0] if len(escape[0]) == 2 else b"\\ufffd"


def _text(value: Any) -> str | None:
    return value if type(value) is str else None


def _moment(value: Any) -> datetime | None:
    """Python reads more spellings and offsets than PostgreSQL does."""
    try:
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError):
        return None
