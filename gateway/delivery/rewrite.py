"""Changes to a stored line on its way out. Values that are not touched keep their bytes."""

import hashlib
import hmac
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from gateway.config.model import DestinationConfig
from gateway.events import codec
from gateway.events.contexts import ANNOTATION_KEYS
from gateway.plans.personal import REMOVE, Personal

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


def preparation(
    config: DestinationConfig, personal: Mapping[str, Personal]
) -> Callable[[str, bytes], bytes] | None:
    """What a destination's settings do to a source's line, if anything."""
    if config.annotations and config.pii == "keep":
        return None
    change = partial(_hashed, config.pii_key.encode()) if config.pii == "hash" else REMOVE

    def prepare(source: str, line: bytes) -> bytes:
        if config.pii != "keep" and source in personal:
            line = personal[source].rewrite(line, change)
        return line if config.annotations else without_annotation(line)

    return prepare


def _hashed(key: bytes, value: Any) -> str:
    text = value.encode() if type(value) is str else codec.encode(value)
    return (hmac.digest(key, text, "sha256") if key else hashlib.sha256(text).digest()).hex()


def for_upstream(payload: bytes, keep_sent_at: bool) -> bytes:
    """Puts the client's address where an upstream, which sees only ours, will look for it."""

    def change(event: Fields, context: Fields) -> None:
        if context.get("ip", _NULL) == _NULL:
            context["ip"] = event["request_ip"]
        if not keep_sent_at:
            event.pop("sentAt", None)

    return _edit(payload, change)
