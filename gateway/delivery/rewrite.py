"""Changes to a stored line on its way out. Values that are not touched keep their bytes."""

from collections.abc import Callable

import msgspec
from msgspec import Raw

from gateway.events.contexts import ANNOTATION_KEYS

Fields = dict[str, Raw]

_decode_fields = msgspec.json.Decoder(Fields).decode
_encode = msgspec.json.Encoder().encode
_NULL = Raw(b"null")


def _edit(payload: bytes, change: Callable[[Fields, Fields], None]) -> bytes:
    event = _decode_fields(payload)
    sent = event.get("context", _NULL)
    is_object = bytes(sent).startswith(b"{")
    context = _decode_fields(sent) if is_object else {}
    change(event, context)
    if is_object or (context and sent == _NULL):
        event["context"] = Raw(_encode(context))
    return _encode(event) + b"\n"


def without_annotation(payload: bytes) -> bytes:
    def change(_: Fields, context: Fields) -> None:
        for key in ANNOTATION_KEYS:
            context.pop(key, None)

    return _edit(payload, change) if b'"violationErrors"' in payload else payload


def for_upstream(payload: bytes, keep_sent_at: bool) -> bytes:
    """Puts the client's address where an upstream, which sees only ours, will look for it."""

    def change(event: Fields, context: Fields) -> None:
        if context.get("ip", _NULL) == _NULL:
            context["ip"] = event["request_ip"]
        if not keep_sent_at:
            event.pop("sentAt", None)

    return _edit(payload, change)
