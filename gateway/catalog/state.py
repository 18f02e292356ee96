"""All of catalog.db in memory, and the one way to change it: an edit that is saved or undone."""

import asyncio
import struct
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable, Iterator
from contextlib import asynccontextmanager
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from xxhash import xxh3_128_digest

from gateway.catalog import model, schemas
from gateway.errors import missing
from gateway.events.times import format_time
from gateway.fields.paths import FieldPath
from gateway.pacing import in_slices
from gateway.store.objects import Objects
from gateway.validation.model import Plan, Rule
from gateway.validation.validator import Validator

T = TypeVar("T", bound=model.Stored)

_MAX_REPORTED = 50_000  # names that are in no catalog


class Tag(NamedTuple):
    """A property that a rule tags with an entity."""

    entity: str
    path: str
    root: str  # the path's first key


def rule_key(rule: Rule) -> bytes:
    return xxh3_128_digest(msgspec.json.encode(rule))


class Table(Generic[T]):
    """Objects by id, and by the `key` that no two of them share."""

    def __init__(
        self, kind: str, shape: type[T], key: Callable[[T], Hashable] | None = None
    ) -> None:
        self.kind, self.decode, self.key = kind, msgspec.json.Decoder(shape).decode, key
        self.rows: dict[str, T] = {}
        self.by_key: dict[Hashable, T] = {}

    def __iter__(self) -> Iterator[T]:
        return iter(list(self.rows.values()))

    def get(self, id_: str) -> T:
        if (row := self.rows.get(id_)) is None:
            raise missing(self.kind, id_)
        return row

    def swap(self, id_: str, row: T | None) -> T | None:
        old = self.rows.get(id_)
        if self.key and old is not None:
            self.by_key.pop(self.key(old), None)
        if row is None:
            self.rows.pop(id_, None)
        else:
            self.rows[id_] = row
            if self.key:
                self.by_key[self.key(row)] = row
        return old


class Enforced:
    """The part of the catalog that ingest needs."""

    def __init__(self) -> None:
        self.plans = Table("plan", model.PlanHead, lambda head: head.name.casefold())
        self.versions = Table("version", model.Version)
        self.rules = Table("rule", model.StoredRule, lambda stored: rule_key(stored.rule))
        self.sources = Table("source", model.SourceState)
        self.sighted: set[str] = set()  # reported names that are not saved yet
        self._validators: dict[str, Validator] = {}

    def versions_of(self, head: model.PlanHead) -> list[model.Version]:
        """Newest first."""
        return [version for version in self.versions if version.plan == head.id][::-1]

    def validator(self, version: model.Version) -> Validator:
        if (validator := self._validators.get(version.id)) is None:
            plan = Plan(
                id=version.stamp,
                name=version.name,
                version=version.number,
                description=version.description,
                rules=tuple(self.rules.rows[id_].rule for id_ in rule_ids(version)),
                exempt_events=frozenset(version.exempt_events),
            )
            validator = self._validators[version.id] = Validator(plan)
        return validator

    def sight(self, name: str) -> None:
        """Ingest has met a track call of this name."""
        self.sighted.add(name)


class Catalog(Enforced):
    def __init__(self, objects: Objects, clock: Callable[[], int]) -> None:
        super().__init__()
        self.objects, self.clock = objects, clock
        self.categories = Table("category", model.Category, lambda entry: entry.name)
        self.events = Table("event", model.Event, lambda entry: (entry.event_type, entry.name))
        self.properties = Table(
            "property", model.Property, lambda p: schemas.property_key(p.name, p.definition)
        )
        self.types = Table(
            "custom type",
            model.CustomType,
            lambda entry: schemas.type_key(entry.name, entry.schema),
        )
        self.trackers = Table("tracker", model.StoredTracker)
        self.declared = Table("declared", model.Declared)
        self.activity = Table("activity", model.Activity)
        self.tokens = Table("token", model.Token, lambda token: token.digest)
        self.reported = Table("reported", model.Reported)
        self.lock = asyncio.Lock()  # hold it to read, or an edit may be half done
        self.on_change: Callable[[], Awaitable[None]] | None = None  # called with the lock
        self.source_names: tuple[str, ...] = ()  # those in the config file
        self.conflicts: dict[str, model.Declared] = {}  # what the file says, where it has not won
        self.in_force: dict[str, Validator | None] = {}  # by source, as last handed to ingest
        self.tags: dict[str, tuple[Tag, ...]] = {}  # by stored rule, once they are worked out
        self.marks: dict[str, tuple[FieldPath, ...]] = {}  # the same for personal data

    async def load(self) -> None:
        tables = {table.kind: table for table in vars(self).values() if isinstance(table, Table)}
        await self.objects.db
        for kind, body in await self.objects.load():
            row = tables[kind].decode(body)
            tables[kind].swap(row.id, row)

    @asynccontextmanager
    async def edit(self, actor: str) -> AsyncIterator["Edit"]:
        async with self.lock:
            edit = Edit(self, actor, format_time(self.clock()))
            try:
                yield edit
                if edit.changes:
                    await self.objects.save(edit.changes)
            except BaseException:
                for table, id_, row in reversed(edit.undo):
                    table.swap(id_, row)
                self._validators.clear()
                self.tags.clear()  # the ids of undone rules are given out again
                self.marks.clear()
                raise
            for kind, id_ in edit.changes:
                if kind == self.versions.kind and id_ not in self.versions.rows:
                    self._validators.pop(id_, None)
                elif kind == self.declared.kind:
                    self.conflicts.pop(id_, None)
            enforced = (self.plans.kind, self.sources.kind, self.trackers.kind)
            if self.on_change and any(kind in enforced for kind, _ in edit.changes):
                await self.on_change()

    def find_plan(self, id_or_name: str) -> model.PlanHead:
        head = self.plans.rows.get(id_or_name) or self.plans.by_key.get(id_or_name.casefold())
        if head is None:
            raise missing("plan", id_or_name, (head.name for head in self.plans))
        return head

    def version(self, head: model.PlanHead, number: int | None = None) -> model.Version:
        number = head.version if number is None else number
        if (version := self.versions.rows.get(f"{number}:{head.id}")) is None:
            raise missing(f'version of "{head.name}" numbered', str(number))
        return version

    def plan(self, head: model.PlanHead, number: int | None = None) -> Plan:
        return self.validator(self.version(head, number)).plan

    def sight(self, name: str) -> None:
        has_room = len(self.reported.rows) + len(self.sighted) < _MAX_REPORTED
        if name not in self.reported.rows and (has_room or ("track", name) in self.events.by_key):
            self.sighted.add(name)

    def is_reported(self, event: model.Event) -> bool:
        return event.name in self.sighted or event.name in self.reported.rows

    async def save_sighted(self) -> None:
        if names := list(self.sighted):
            async with self.edit("") as edit:
                async for name in in_slices(names):
                    edit.put(self.reported, model.Reported(id=name))
            self.sighted.difference_update(names)


class Edit:
    def __init__(self, catalog: Catalog, actor: str, now: str) -> None:
        self.catalog, self.actor, self.now = catalog, actor, now
        self.changes: dict[tuple[str, str], bytes | None] = {}
        self.undo: list[tuple[Table[Any], str, Any]] = []

    def put(self, table: Table[T], row: T) -> T:
        self.changes[table.kind, row.id] = msgspec.json.encode(row)
        self.undo.append((table, row.id, table.swap(row.id, row)))
        return row

    def delete(self, table: Table[T], id_: str) -> None:
        self.changes[table.kind, id_] = None
        self.undo.append((table, id_, table.swap(id_, None)))

    def authorship(self, old: model.Authored | None = None) -> dict[str, Any]:
        return {
            "created_by": old.created_by if old else self.actor,
            "created_at": old.created_at if old else self.now,
            "updated_by": self.actor,
            "updated_at": self.now,
        }

    def log(self, action: str, subject: str, **more: Any) -> None:
        table = self.catalog.activity
        more |= {"at": self.now, "actor": self.actor, "action": action, "subject": subject}
        self.put(table, model.Activity(id=str(len(table.rows) + 1), **more))

    def settle(self, declared: Iterable[str]) -> None:
        """An edit is the last word on a conflict with the config file."""
        for id_ in declared:
            if id_ in self.catalog.conflicts:
                self.put(self.catalog.declared, self.catalog.conflicts[id_])


def rule_ids(version: model.Version) -> list[str]:
    return list(map(str, struct.unpack(f"<{version.rule_count}I", version.rules)))


def pack_rule_ids(ids: list[str]) -> bytes:
    return struct.pack(f"<{len(ids)}I", *map(int, ids))
