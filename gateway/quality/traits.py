"""Each user's latest traits, from their identify calls."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from typing import Any

from gateway.events import codec
from gateway.events.record import label
from gateway.events.times import millis_of
from gateway.plans.planned import Layout
from gateway.quality.scanner import Page
from gateway.store.sorting import Sorter

_PAGE_USERS = 1000


def latest_traits(pages: Iterable[Page], layout: Layout) -> Iterator[Page]:
    """One identify call for each user: their last, with the latest value of every trait.

    While it reads it yields empty pages, so that progress can be told.
    """
    with closing(Sorter()) as sorter:
        for page in pages:
            times = (millis_of(parts.timestamp) for parts in page.parts)
            sorter.add(zip(page.users, times, page.offsets, page.lines, strict=True))
            yield Page()
        users = groupby(sorter.in_order(), lambda row: row[0])
        merged = (_merged((line for _, line in rows), layout) for _, rows in users)
        while lines := list(islice(merged, _PAGE_USERS)):
            yield Page(lines=lines, labels=[label("identify", "")] * len(lines))


def _merged(lines: Iterable[bytes], layout: Layout) -> bytes:
    traits: dict[str, Any] = {}
    for line in lines:
        event = codec.decode(line)
        if type(event.get("context")) is not dict:
            event["context"] = {}
        places = (event["context"].get("traits"), event.get("properties"), event.get("traits"))
        for given in places if layout.section == "properties" else places[::2]:
            traits |= given if type(given) is dict else {}
    *above, key = layout.sections[0]
    (event["context"] if above else event)[key] = traits
    return codec.encode(event)
