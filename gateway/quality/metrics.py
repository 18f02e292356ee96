"""Answers from audit.db about how many events came, and what broke."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from gateway.catalog.model import Shape
from gateway.errors import Missing
from gateway.events.times import format_time
from gateway.fields.paths import format_path
from gateway.quality.auditor import Auditor
from gateway.quality.payloads import StoredEvent
from gateway.quality.tally import id_of
from gateway.quality.wording import display_name
from gateway.store import audit
from gateway.store.audit import DAY, HOUR, KindCounts, Rank, Window

Period = Literal["1d", "7d", "30d"]
_BUCKETS = {"1d": (HOUR, 24), "7d": (DAY, 7), "30d": (DAY, 30)}
_KIND_ID = re.compile("[0-9a-f]{16}")


class Counts(Shape, frozen=True, kw_only=True):
    total: int  # accepted or dropped
    validated: int
    violating: int
    dropped: int


class Point(Counts, frozen=True, kw_only=True):
    time: str  # when its hour or day starts


class PlanVersion(Shape, frozen=True, kw_only=True):
    plan: str
    version: int


class Totals(Counts, frozen=True, kw_only=True):
    since: str
    series: list[Point]
    versions: list[PlanVersion]  # all that judged events in the period


class EventMetrics(Counts, frozen=True, kw_only=True):
    type: str
    name: str
    last_seen: str
    last_violation: str | None


class Violation(Shape, frozen=True, kw_only=True):
    id: str
    source: str
    event_type: str
    event: str
    type: str
    property: str
    description: str
    count: int  # of events
    first_seen: str
    last_seen: str
    app_versions: dict[str, int]
    sdks: dict[str, int]
    sample_offsets: list[int]
    samples: list[StoredEvent] | None = None  # when one violation is asked for


def window(period: Period, now: int, plans: set[str] | None, version: int | None) -> Window:
    grain, count = _BUCKETS[period]
    return Window(grain, now // grain - count + 1, audit.spelt(plans) if plans else None, version)


def kind_id(kind: KindCounts | Rank) -> str:
    return f"{kind.id:016x}"


async def totals(auditor: Auditor, sources: list[str], within: Window, now: int) -> Totals:
    await auditor.catch_up()
    ids = [id_of(source) for source in sources]
    found = {p.bucket: p[1:] for p in await auditor.db.run(audit.series, ids, within)}
    keys = Counts.__struct_fields__
    series = [
        Point(
            time=format_time(bucket * within.grain),
            **dict(zip(keys, found.get(bucket, (0,) * len(keys)), strict=True)),
        )
        for bucket in range(within.bucket, max([now // within.grain, *found]) + 1)
    ]
    versions = await auditor.db.run(audit.versions, ids, within)
    return Totals(
        since=series[0].time,
        series=series,
        versions=[PlanVersion(plan=plan, version=version) for plan, version in versions],
        **{key: sum(getattr(point, key) for point in series) for key in keys},
    )


async def by_event(auditor: Auditor, source: str, within: Window) -> list[audit.EventCounts]:
    await auditor.catch_up()
    return sorted(await auditor.db.run(audit.by_event, source, within), key=lambda e: -e.total)


def event_view(row: audit.EventCounts) -> EventMetrics:
    return EventMetrics(
        type=row.type,
        name=display_name((row.type, row.name)),
        last_seen=format_time(row.last),
        last_violation=format_time(row.last_violation) if row.last_violation else None,
        **{key: getattr(row, key) for key in Counts.__struct_fields__},
    )


async def ranks(auditor: Auditor, sources: list[str], within: Window, most: int = -1) -> list[Rank]:
    """Kinds of violation, commonest first."""
    await auditor.catch_up()
    return await auditor.db.run(audit.ranks, sources, within, most)


async def counted(auditor: Auditor, some: list[Rank], within: Window) -> list[KindCounts]:
    return await auditor.db.run(audit.by_kind, [rank.id for rank in some], within)


async def by_kind(
    auditor: Auditor, source: str, within: Window, ids: Sequence[str] = ()
) -> list[KindCounts]:
    """Those with these ids, or else all of the source's, commonest first."""
    if not ids:
        return await counted(auditor, await ranks(auditor, [source], within), within)
    await auditor.catch_up()
    numbers = [int(id_, 16) for id_ in dict.fromkeys(ids) if _KIND_ID.fullmatch(id_)]
    found = [k for k in await auditor.db.run(audit.by_kind, numbers, within) if k.source == source]
    if unknown := set(ids).difference(map(kind_id, found)):
        raise Missing(f'"{source}" has no violation "{min(unknown)[:100]}" in that period')
    return found


async def described(auditor: Auditor, kinds: list[KindCounts], within: Window) -> list[Violation]:
    apps: defaultdict[int, Counter[str]] = defaultdict(Counter)
    sdks: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for id_, app, sdk, count in await auditor.db.run(audit.clients, [k.id for k in kinds], within):
        apps[id_][app] += count
        sdks[id_][sdk] += count
    return [
        Violation(
            id=kind_id(kind),
            source=kind.source,
            event_type=kind.event_type,
            event=display_name((kind.event_type, kind.event)),
            type=kind.type,
            property=format_path(kind.path),
            description=kind.message,
            count=kind.events,
            first_seen=format_time(kind.first),
            last_seen=format_time(kind.last),
            app_versions=dict(apps[kind.id].most_common()),
            sdks=dict(sdks[kind.id].most_common()),
            sample_offsets=kind.samples,
        )
        for kind in kinds
    ]
