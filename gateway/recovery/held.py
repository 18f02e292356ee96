"""Browsing and exporting what was set aside: the quarantine, and dead letters."""

from collections.abc import AsyncGenerator, Iterator
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta

from gateway.catalog.model import Shape
from gateway.events.record import EVENT_TYPES
from gateway.events.times import format_time
from gateway.offload import stream
from gateway.plans.personal import Personal
from gateway.quality import payloads
from gateway.quality.scanner import Place, Scanner
from gateway.quality.scope import Range, Scope
from gateway.store.blocks import Packer
from gateway.store.copies import FOREVER, Choice, Held, count_held, read_held, tally_held
from gateway.store.database import Database
from gateway.store.log import Log

T = TypeVar("T")

Id = Annotated[int, Meta(ge=0, lt=FOREVER)]
Ids = Annotated[tuple[Id, ...], Meta(max_length=10_000)]
Masks = dict[str, Personal]


class InQuarantine(Range, frozen=True, kw_only=True):
    """The range is of when events were set aside."""

    source: str = ""
    event: str = ""  # a name, or another type than track
    reason: str = ""
    outcome: Literal["", "dropped", "rejected"] = ""

    def choice(self, now: int, ids: tuple[int, ...] = ()) -> Choice:
        columns = {"source": self.source, "reason": self.reason, "outcome": self.outcome}
        columns["type" if self.event in EVENT_TYPES else "name"] = self.event
        return Choice("quarantine", columns, ids, *self.bounds(now))


class AmongDead(Range, frozen=True, kw_only=True):
    destination: str = ""
    source: str = ""
    reason: str = ""

    def choice(self, now: int, ids: tuple[int, ...] = ()) -> Choice:
        columns = {"destination": self.destination, "source": self.source, "reason": self.reason}
        return Choice("dead_letters", columns, ids, *self.bounds(now))


class DeadLetter(Shape, frozen=True, kw_only=True):
    id: int
    destination: str
    source: str
    offset: int
    time: str  # when it was given up on
    type: str
    event: str
    reason: str
    payload: Any


class Listing(Shape, Generic[T], frozen=True, kw_only=True):
    data: list[T]  # newest first
    total: int
    before: int | None  # give this to get the next page
    groups: list[dict[str, Any]]  # the commonest hundred


_GROUPED_BY = {
    "quarantine": {
        "source": "source",
        "name": "event",
        "reason": "reason",
        "type": "type",
        "outcome": "outcome",
    },
    "dead_letters": {"destination": "destination", "source": "source", "reason": "reason"},
}


class Shelf:
    def __init__(self, store: Log) -> None:
        # Its own connection and thread, so that no commit waits for it.
        self.db, self._log, self._packer = Database(store.db.path, read_only=True), store, Packer()

    async def count(self, choice: Choice) -> tuple[int, int]:
        """How many there are, and the last id."""
        return await self.db.run(count_held, choice)

    async def read(self, choice: Choice, beyond: int, most: int) -> tuple[list[Held], int | None]:
        return await self.db.run(read_held, self._packer, choice, beyond, most)

    async def browse(
        self, choice: Choice, before: int | None, most: int, masks: Masks
    ) -> Listing[Any]:
        columns = _GROUPED_BY[choice.table]
        total, tallies = await self.db.run(tally_held, choice, ", ".join(columns))
        rows, going_on = (
            await self.read(choice, FOREVER if before is None else before, -most)
            if total
            else ([], None)
        )
        groups = [
            dict(zip(columns.values(), row, strict=False))
            | {"count": count, "last": format_time(at)}
            for *row, count, at in tallies
        ]
        data = [_view(row, masks) for row in rows]
        return Listing(data=data, total=total, before=going_on, groups=groups)

    def export(self, choice: Choice, masks: Masks, bare: bool) -> AsyncGenerator[bytes]:
        """JSON Lines, oldest first. If `bare`, they hold only the payloads."""
        return stream(_export, Place(self._log.db.path, self._log.head), choice, masks, bare)


def _view(row: Held, masks: Masks) -> payloads.StoredEvent | DeadLetter:
    if not row.destination:
        return payloads.view(row.offset, row.source, row.copy, masks.get(row.source))
    kind, name = payloads.heading(event := payloads.readable(row.copy.payload))
    return DeadLetter(
        id=row.id,
        destination=row.destination,
        source=row.source,
        offset=row.offset,
        time=format_time(row.at),
        type=kind,
        event=name,
        reason=row.reason,
        payload=payloads.masked(event, masks.get(row.source)),
    )


def _export(place: Place, choice: Choice, masks: Masks, bare: bool) -> Iterator[bytes]:
    encode_lines = msgspec.json.Encoder().encode_lines
    for rows in Scanner(Scope("")).held(place, choice):
        views = [_view(row, masks) for row in rows]
        yield encode_lines([view.payload for view in views] if bare else views)
