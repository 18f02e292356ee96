"""Replay: quarantined events are judged again, and those that now pass are accepted, once."""

from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing
from typing import Annotated, NamedTuple

from msgspec import Meta

from gateway.catalog.model import Name, Shape
from gateway.config.model import Config
from gateway.config.routing import Router
from gateway.errors import Conflict
from gateway.events.record import ACCEPTED, DROPPED, Note, Records
from gateway.fields.filters import Filter
from gateway.offload import stream
from gateway.quality import quota
from gateway.quality.backtest import Rules
from gateway.quality.jobs import Job, follow
from gateway.quality.jury import Jury
from gateway.quality.scanner import Place, Progress, Scanner
from gateway.quality.scans import Scans, Version
from gateway.quality.scope import Scope, Selection
from gateway.recovery.held import Ids, InQuarantine
from gateway.store.blocks import Request, Route
from gateway.store.database import StorageError
from gateway.store.ledger import Counts
from gateway.store.retention import Retention
from gateway.store.scanning import Choice, Held

_MAY_PASS = "validator_error"  # any other rejected event is malformed, whatever the plan


class NewReplay(InQuarantine, frozen=True, kw_only=True):
    source: Name
    offsets: Ids = ()
    filters: Annotated[tuple[Filter | str, ...], Meta(max_length=32)] = ()
    plan: Name | None = None  # by default, the source's
    version: Version | None = None
    preview: bool = False


class Fate(Shape, frozen=True, kw_only=True):
    type: str
    event: str
    reason: str  # why they stay; empty for those that pass
    count: int


class Replay(Shape, frozen=True, kw_only=True):
    verdict: str
    preview: bool
    total: int
    accepted: int
    violating: int  # of those, which the settings let through all the same
    events: list[Fate]


class _Passed(NamedTuple):
    records: Records
    offsets: list[int]
    counts: Counts


async def start(
    scans: Scans, retention: Retention, config: Config, actor: str, given: NewReplay
) -> Job:
    store, source = scans.store, given.source
    async with scans.catalog.lock:
        rules = scans.rules(source, given.plan, given.version)
    router = Router(
        {name: config.destinations[name] for name in config.sources[source].destinations}
    )
    choice = given.choice(store.clock(), given.offsets)
    scope = Selection(filters=given.filters).scope(source, store.clock())
    route = Route(source, router.names, "replay")
    stamp = (rules.plan.id, rules.plan.version) if rules.plan else ("", 0)

    async def work(job: Job) -> Replay:
        scan, accepted = (
            stream(_judge, scans.place(), choice, scope, rules, router, given.preview),
            0,
        )
        async with aclosing(follow(job, scan)) as items:
            while isinstance(item := await anext(items), _Passed):
                if retention.holds(source):
                    raise Conflict(f"the disk is full, after {accepted:,} events; repeat it later")
                request = Request(
                    store.request_ids(now := store.clock()), now, len(item.offsets), *stamp
                )
                copies = {"quarantine": item.offsets}
                if not await store.append_again(route, request, item.records, item.counts, copies):
                    raise StorageError(store.failure)
                job.verdict = f"{(accepted := accepted + len(item.offsets)):,} events were accepted"
        assert isinstance(item, Replay)
        return item

    turn = scans.jobs.scanning if given.preview else scans.jobs.changing()
    return await scans.jobs.start("replay", actor, given, work, turn)


def _judge(
    place: Place, choice: Choice, scope: Scope, rules: Rules, router: Router, preview: bool
) -> Iterator[Progress | _Passed | Replay]:
    scanner, jury, names = Scanner(scope), Jury(*rules, False, router), quota.names()
    fates: Counter[tuple[str, str, str]] = Counter()
    violating = 0

    def count(note: Note, reason: str) -> None:
        event = jury.expected.bounded((note.type, note.name * (note.type == "track")), names)
        fates[*event, reason] += 1

    for rows in scanner.held(place, choice):
        hopeful: list[tuple[Held, Note]] = []
        for row in rows:
            if (old := row.copy.note or Note()).outcome == DROPPED or row.reason == _MAY_PASS:
                hopeful.append((row, old))
            else:
                count(old, row.reason)
        waiting, passed = iter(hopeful), _Passed(Records(), [], Counter())
        lines = [old.original or row.copy.payload for row, old in hopeful]
        for records in jury.admit(lines, writes=not preview):
            indices = []
            for index, (row, old) in zip(range(len(records)), waiting, strict=False):
                new = records.notes.get(index) or Note()
                count(old, new.reason)
                if new.outcome == ACCEPTED:
                    violating += bool(new.violations)
                    indices.append(index)
                    passed.offsets.append(row.offset)
                    passed.counts["replayed", scope.source, old.outcome] += 1
                    passed.counts[old.outcome, scope.source, old.reason] -= 1
            if not preview:
                passed.records.extend(records.select(indices))
        if len(passed.records):
            yield passed
        yield scanner.progress
    accepted = sum(count for (*_, reason), count in fates.items() if not reason)
    verb = "would be" if preview else "were"
    yield Replay(
        verdict=f"{accepted:,} of {fates.total():,} events {verb} accepted",
        preview=preview,
        total=fates.total(),
        accepted=accepted,
        violating=violating,
        events=[Fate(type=t, event=e, reason=r, count=n) for (t, e, r), n in fates.most_common()],
    )
