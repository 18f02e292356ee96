"""The part of a replay that runs in a child process: which quarantined events pass now."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from gateway.catalog.model import Shape
from gateway.config.routing import Router
from gateway.events.record import ACCEPTED, DROPPED, Note, Records
from gateway.quality import quota
from gateway.quality.backtest import Rules
from gateway.quality.jury import Jury
from gateway.quality.scanner import Place, Progress, Scanner
from gateway.quality.scope import Scope
from gateway.store.copies import Choice, Held
from gateway.store.ledger import Counts
from gateway.wording import counted

_MAY_PASS = "validator_error"  # any other rejected event is malformed, whatever the plan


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


class Passed(NamedTuple):
    records: Records
    offsets: list[int]
    counts: Counts


def rejudge(
    place: Place, choice: Choice, scope: Scope, rules: Rules, router: Router, preview: bool
) -> Iterator[Progress | Passed | Replay]:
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
        waiting, passed = iter(hopeful), Passed(Records(), [], Counter())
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
    verb = "would accept" if preview else "accepted"
    yield Replay(
        verdict=f"{verb} {accepted:,} of {counted(fates.total(), 'event')}",
        preview=preview,
        total=fates.total(),
        accepted=accepted,
        violating=violating,
        events=[Fate(type=t, event=e, reason=r, count=n) for (t, e, r), n in fates.most_common()],
    )
