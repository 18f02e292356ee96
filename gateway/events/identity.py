"""The ids of an event: whose it is, and what tells it from its retries."""

import uuid
from typing import Any

from gateway.events import codec
from gateway.events.envelope import Envelope
from gateway.events.record import Rejection
from gateway.events.repair import Repairs

# What careless code sends for "nobody". It is forwarded, but never taken for one user.
JUNK_IDS = frozenset(("undefined", "null"))
VISIBLE = frozenset(map(chr, range(33, 127)))
_FILLERS = str.maketrans("", "", "\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0")


def is_blank(text: str) -> bool:
    """Whether `text` has nothing but white space and invisible characters."""
    if text[:1] in VISIBLE:
        return False
    return not any(map(str.isprintable, "".join(text.translate(_FILLERS).split())))


def _read_id(event: Envelope, key: str) -> str:
    """The id under `key`, or "". A number becomes text, in the event too."""
    value: Any = getattr(event, key)
    if isinstance(value, str):
        return "" if is_blank(value) else value
    if isinstance(value, int | float) and not isinstance(value, bool):
        setattr(event, key, text := codec.encode(value).decode())
        return text
    return ""


def identify(event: Envelope, repairs: Repairs) -> tuple[str, str]:
    """The event's user and messageId, making up the second if need be."""
    user, anonymous = _read_id(event, "userId"), _read_id(event, "anonymousId")
    if not (user or anonymous):
        raise Rejection("no_identity", 'it needs a "userId" or an "anonymousId"')
    if user in JUNK_IDS:
        repairs["junk_user_id"] += 1
        user = ""
    if not (message_id := _read_id(event, "messageId")):
        event.messageId = message_id = str(uuid.uuid4())
    return user or anonymous, message_id
