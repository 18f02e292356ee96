"""One page of an acceptance report. A report can be megabytes, so the rest stays undecoded."""

from collections import Counter
from typing import Any

import msgspec
from msgspec import Raw

from gateway.admin.api import Paging, page
from gateway.console.entered import whole
from gateway.console.visit import Visit


class _Event(msgspec.Struct, gc=False):
    type: str
    name: str
    status: str
    planned: bool
    count: int
    violating: int
    reasons: Raw
    properties: Raw


def report_view(text: Raw, visit: Visit) -> dict[str, Any]:
    """The report, with its `events` as a page, and `counts` by status of those that were found."""
    parts = msgspec.json.decode(text, type=dict[str, Raw])
    events = msgspec.json.decode(parts.pop("events"), type=list[_Event])
    search, status = visit.get("search").strip().casefold(), visit.get("status")
    found = [event for event in events if search in (event.name or event.type).casefold()]
    chosen = [event for event in found if status in ("", event.status)]
    paging = Paging(page=whole("the page", visit.get("page")) or 1, page_size=25)
    return {key: msgspec.json.decode(part) for key, part in parts.items()} | {
        "events": page(chosen, paging, lambda one: msgspec.json.decode(msgspec.json.encode(one))),
        "counts": Counter(event.status for event in found),
    }
