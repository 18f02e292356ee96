"""Backtest: what a draft plan or draft settings would do with stored traffic."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gateway.catalog.model import Shape
from gateway.events.record import ACCEPTED, EventKey, Note
from gateway.fields.paths import format_path
from gateway.quality import quota
from gateway.quality.jury import Jury
from gateway.quality.kinds import Kind, bounded_kinds
from gateway.quality.scanner import Page, Place, Progress, Scanner
from gateway.quality.scope import Scope, time_or_none
from gateway.quality.stored import UNKNOWN, client_of
from gateway.quality.wording import display_name
from gateway.store.audit import SAMPLES
from gateway.validation.model import Plan
from gateway.validation.settings import Settings
from gateway.wording import counted

# What can happen to an event, and the words for starting and for ceasing to do it.
_EFFECTS = {
    "dropped": ("drop", "no longer drop"),
    "trimmed": ("omit properties from", "no longer omit properties from"),
    "violating": ("find violations in", "no longer find violations in"),
}
_REASONS_SHOWN = 20


class Rules(NamedTuple):
    plan: Plan | None
    settings: Settings


class Effects(Shape, frozen=True, kw_only=True):
    violating: int = 0
    trimmed: int = 0  # accepted, with properties omitted
    dropped: int = 0


class Comparison(Shape, frozen=True, kw_only=True):
    total: int
    now: Effects
    draft: Effects
    newly: Effects  # only under the draft
    no_longer: Effects  # only under what is in force


class Cause(Shape, frozen=True, kw_only=True):
    type: str
    property: str
    description: str
    count: int


class EventChange(Comparison, frozen=True, kw_only=True):
    type: str
    name: str
    summary: str
    # These are of the events that meet the gravest of its changes.
    causes: list[Cause]
    app_versions: dict[str, int]
    sdks: dict[str, int]
    sample_offsets: list[int]


class Backtest(Comparison, frozen=True, kw_only=True):
    source: str
    plan: str | None
    plan_version: int | None
    since: str | None
    until: str | None
    verdict: str
    warnings: list[str]
    events: list[EventChange]  # those that the draft treats differently


@dataclass
class _Evidence:
    count: int = 0
    kinds: Counter[Kind] = field(default_factory=Counter)
    apps: Counter[str] = field(default_factory=Counter)
    sdks: Counter[str] = field(default_factory=Counter)
    samples: list[int] = field(default_factory=list)


@dataclass
class _Event:
    total: int = 0
    sides: tuple[Counter[str], Counter[str]] = field(default_factory=lambda: (Counter(), Counter()))
    # By effect, and whether it is new.
    changes: defaultdict[tuple[str, bool], _Evidence] = field(
        default_factory=lambda: defaultdict(_Evidence)
    )


def backtest(place: Place, scope: Scope, now: Rules, draft: Rules) -> Iterator[Progress | Backtest]:
    scanner, run = Scanner(scope), _Run(Jury(*now, True), Jury(*draft, False))
    for page in scanner.log(place):
        run.add(page)
        yield scanner.progress
    changed = [_change(event, own) for event, own in run.events.items() if own.changes]
    changed.sort(key=lambda c: (-c.newly.dropped, -c.newly.trimmed, -c.newly.violating, -c.total))
    whole = _comparison(list(run.events.values()))
    counts = [(words, getattr(whole[side], effect)) for effect, side, words in _changes()]
    told = [f"{words} {_share(n, whole['total'])} ({n:,})" for words, n in counts if n]
    verdict = f"would {', and '.join(told)} of" if told else "would change nothing for"
    yield Backtest(
        source=scope.source,
        plan=draft.plan.name if draft.plan else None,
        plan_version=draft.plan.version if draft.plan else None,
        since=time_or_none(scope.since),
        until=time_or_none(scope.until),
        verdict=f"{verdict} {counted(whole['total'], 'event')}"
        if whole["total"]
        else "nothing arrived",
        warnings=scanner.warnings,
        events=changed,
        **whole,
    )


class _Run:
    def __init__(self, now: Jury, draft: Jury) -> None:
        self._now, self._draft = now, draft
        self.events: defaultdict[EventKey, _Event] = defaultdict(_Event)
        self._names, self._kinds, self._clients = quota.names(), quota.kinds(), quota.clients()

    def add(self, page: Page) -> None:
        before = self._now.judge(page)
        after = self._draft.judge(page, (self._now, before))
        noted = before.keys() | after.keys()
        for event, positions in page.events.items():
            if event not in self._now.expected.versions:
                event = self._draft.expected.bounded(event, self._names)
            (own := self.events[event]).total += len(positions)
            for position in sorted(noted.intersection(positions)):
                notes = before.get(position), after.get(position)
                was, will = map(_effects, notes)
                own.sides[0].update(was)
                own.sides[1].update(will)
                for effect in was ^ will:
                    evidence = own.changes[effect, effect in will]
                    self._note(evidence, event, notes[effect in will], page, position)

    def _note(
        self, evidence: _Evidence, event: EventKey, note: Note | None, page: Page, position: int
    ) -> None:
        evidence.count += 1
        if note and note.violations:
            layout = self._draft.expected.layout(event)
            evidence.kinds.update(bounded_kinds(note.violations, event, layout, self._kinds))
        client = client_of(page.lines[position])
        app, sdk = client if self._clients.admits(client, event) else quota.OTHER_CLIENTS
        evidence.apps[app] += 1
        evidence.sdks[sdk] += 1
        evidence.samples = [page.offsets[position], *evidence.samples[: SAMPLES - 1]]


def _effects(note: Note | None) -> set[str]:
    if note is None:
        return set()
    effects = {"violating"} if note.violations else set()
    if note.outcome != ACCEPTED:
        return effects | {"dropped"}
    return effects | {"trimmed"} if note.original else effects


def _changes() -> list[tuple[str, str, str]]:
    """Gravest first, each an effect, a field of `Comparison`, and words for it."""
    return [
        (effect, side, words[number])
        for number, side in enumerate(("newly", "no_longer"))
        for effect, words in _EFFECTS.items()
    ]


def _comparison(events: list[_Event]) -> dict[str, Any]:
    def effects(counts: Iterable[Mapping[str, int]]) -> Effects:
        return Effects(**sum(map(Counter, counts), Counter()))

    def changed(is_new: bool) -> Effects:
        pairs = (pair for event in events for pair in event.changes.items())
        return effects({effect: own.count} for (effect, new), own in pairs if new is is_new)

    return {
        "total": sum(event.total for event in events),
        "now": effects(event.sides[0] for event in events),
        "draft": effects(event.sides[1] for event in events),
        "newly": changed(True),
        "no_longer": changed(False),
    }


def _change(event: EventKey, own: _Event) -> EventChange:
    words, evidence = next(
        (words, own.changes[effect, side == "newly"])
        for effect, side, words in _changes()
        if (effect, side == "newly") in own.changes
    )
    name = display_name(event)
    summary = f"would {words} {_share(evidence.count, own.total)} of {name or event[0] + ' calls'}"
    for noun, counts in (("app ", evidence.apps), ("", evidence.sdks)):
        client, count = counts.most_common(1)[0]
        if client not in (UNKNOWN, quota.OTHER_CLIENTS[0]) and count >= 0.8 * evidence.count:
            summary += f", {'all' if count == evidence.count else 'most'} from {noun}{client}"
            break
    return EventChange(
        type=event[0],
        name=name,
        summary=summary,
        causes=[
            Cause(
                type=kind.type, property=format_path(kind.path), description=kind.message, count=n
            )
            for kind, n in evidence.kinds.most_common(_REASONS_SHOWN)
        ],
        app_versions=dict(evidence.apps.most_common()),
        sdks=dict(evidence.sdks.most_common()),
        sample_offsets=evidence.samples,
        **_comparison([own]),
    )


def _share(count: int, total: int) -> str:
    if count == total:
        return "100%"
    return "under 0.1%" if count * 1000 < total else f"{min(count / total, 0.999):.1%}"
