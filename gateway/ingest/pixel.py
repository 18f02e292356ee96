"""An image request's query as an event."""

import base64
from collections.abc import Iterable
from typing import Any

from gateway.events.body import BadBody, parse_carefully
from gateway.events.codec import encode
from gateway.events.envelope import decode_value
from gateway.events.limits import MAX_EVENT_DEPTH
from gateway.events.record import Rejection
from gateway.events.repair import Repairs, finish


def event_body(query: Iterable[tuple[str, str]], reads_data: bool, repairs: Repairs) -> bytes:
    """Keys become text fields and dots nest, on top of the JSON in `data` if the route has that.

    `data` that cannot be read is returned as it is, to be quarantined like any broken body.
    """
    event: dict[str, Any] = {}
    pairs = list(query)
    if reads_data and (data := dict(pairs).get("data")):
        pairs = [pair for pair in pairs if pair[0] != "data"]
        body = data.encode(errors="replace")
        try:
            # Both alphabets, with or without padding; a bare + in a query reads as a space.
            body = base64.b64decode(body.replace(b" ", b"+") + b"==", altchars=b"-_")
            mended: Any = finish(parse_carefully(body, False, repairs)).events[0]
            event = decode_value(mended, repairs)
        except (ValueError, BadBody, Rejection):
            return body
    for key, value in pairs:
        *parents, leaf = key.split(".", MAX_EVENT_DEPTH)
        target = event
        for name in parents:
            if not isinstance(target.get(name), dict):
                target[name] = {}
            target = target[name]
        target[leaf] = value
    return encode(event)
