"""Each user's latest traits, from their identify calls."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from decimal import Decimal
from itertools import groupby, islice
from typing import Any

from gateway.events import codec
from gateway.events.record import label
from gateway.events.thinkingdata.records import CONTEXT_KEY, remainder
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
            times = page.times()
            sorter.add(zip(page.users, times, page.offsets, page.lines, strict=True))
            yield Page()
        users = groupby(sorter.in_order(), lambda row: row[0])
        merged = (_merged((line for _, line in rows), layout) for _, rows in users)
        while lines := list(islice(filter(None, merged), _PAGE_USERS)):
            yield Page(lines=lines, labels=[label("identify", "")] * len(lines))


def _merged(lines: Iterable[bytes], layout: Layout) -> bytes:
    """Empty for a user who ends up deleted."""
    traits: dict[str, Any] = {}
    for line in lines:
        event = codec.decode(line)
        if type(event.get("context")) is not dict:
            event["context"] = {}
        places = (event["context"].get("traits"), event.get("properties"), event.get("traits"))
        given: dict[str, Any] = {}
        for place in places if layout.section == "properties" else places[::2]:
            given |= place if type(place) is dict else {}
        apply_update(traits, given, record := remainder(event["context"]))
    if record.get("#type") == "user_del":
        return b""
    event["context"].pop(CONTEXT_KEY, None)  # the result is whole, so nothing is excused in it
    *above, key = layout.sections[0]
    (event["context"] if above else event)[key] = traits
    event["timestamp"] = event.pop("timestamp")  # scans look for traits before it
    return codec.encode(event)


def apply_update(traits: dict[str, Any], given: dict[str, Any], record: dict[str, Any]) -> None:
    """In place. `record` names ThinkingData's operation; any other identify call sets."""
    match operation := record.get("#type"):
        case "user_del":
            traits.clear()
        case "user_unset":
            for name in names if type(names := record.get("properties")) is dict else ():
                traits.pop(name, None)
        case "user_setOnce":
            traits |= {name: value for name, value in given.items() if traits.get(name) is None}
        case "user_add" | "user_append" | "user_uniq_append":
            for name, value in given.items():
                if value is not None:
                    traits[name] = _combined(operation, traits.get(name), value)
        case _:
            traits |= given


def _combined(operation: str, old: Any, new: Any) -> Any:
    """Where one of the two does not fit the operation, that one stays, for the report to show."""
    kinds = (int, float, codec.ExactFloat) if operation == "user_add" else (list,)
    if type(new) not in kinds:
        return new
    if old is not None and type(old) not in kinds:
        return old
    if operation == "user_add":
        total = Decimal(str(old or 0)) + Decimal(str(new))  # so that 0.1 and 0.2 make 0.3
        return int(total) if total.as_tuple().exponent == 0 else float(total)
    items = old or []
    items += new
    if operation == "user_append":
        return items
    return list({codec.encode(item): item for item in items}.values())
