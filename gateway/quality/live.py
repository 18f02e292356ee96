"""What a source has just sent. It is read from the log, so ingest holds nothing for a watcher."""

from typing import Annotated

from msgspec import Meta

from gateway.catalog.model import Shape
from gateway.events.record import ACCEPTED, Note
from gateway.plans.personal import Personal
from gateway.quality.payloads import StoredEvent, view
from gateway.store.blocks import Route
from gateway.store.database import Database
from gateway.store.recent import newest


class Watching(Shape, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 50
    search: str = ""  # in an event's type, name or user, in any letter case
    violating: bool = False  # only those that have violations, or were not accepted


async def arrivals(
    db: Database, routes: set[Route], source: str, given: Watching, mask: Personal | None
) -> list[StoredEvent]:
    """Newest first. `db` is a read-only connection to the log."""
    search = given.search.strip().casefold()
    hides_users = mask is not None and any(mask.touches((k,)) for k in ("userId", "anonymousId"))

    def wanted(label: str, user: str, note: Note | None) -> bool:
        if given.violating and not (note and (note.violations or note.outcome != ACCEPTED)):
            return False
        return search in label.casefold() or (not hides_users and search in user.casefold())

    own = [route for route in routes if route.source == source and not route.is_repeat]
    found = await db.run(newest, own, wanted, given.limit)
    return [view(offset, source, copy, mask) for offset, copy in found]
