"""Judges stored events again, under one plan version and one set of settings."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat

import msgspec
from msgspec import UNSET, Raw

from gateway.admission import Admission, Call
from gateway.config.routing import Router
from gateway.delivery.rewrite import without_annotation
from gateway.events.body import Parcel
from gateway.events.codec import DECODE_ERRORS
from gateway.events.envelope import Envelope
from gateway.events.record import EventKey, Note, Records
from gateway.quality.profiler import Expected
from gateway.quality.scanner import Page
from gateway.quality.stored import head_of
from gateway.sources import Enforcement, Source
from gateway.validation import updates
from gateway.validation.model import Plan
from gateway.validation.settings import FORWARD_ALL, Settings
from gateway.validation.validator import Validator

Decode = Callable[[Raw], object]
Verdicts = dict[int, Note]  # by position in the page, for the events that are not valid


class Jury:
    """The gateway's own admission has the last word on all that a rule's shortcut does not pass."""

    def __init__(
        self, plan: Plan | None, settings: Settings, is_in_force: bool, router: Router | None = None
    ) -> None:
        self.expected, self._is_in_force = Expected(plan), is_in_force
        enforcement = Enforcement(Validator(plan) if plan else None, settings)
        self.source = Source("", enforcement, router or Router({}))
        self._same: dict[EventKey, bool] = {}

    def admit(self, lines: Sequence[bytes], writes: bool) -> Iterator[Records]:
        parcel = Parcel(list(map(Raw, lines)))
        admission = Admission(
            self.source, parcel, Call(), 0, repeat(""), defaultdict(int), writes, stamps=False
        )
        return (records for records, _ in admission.in_steps())

    def judge(self, page: Page, other: "tuple[Jury, Verdicts] | None" = None) -> Verdicts:
        """What `other` found valid is not judged again where both plans have the same rule."""
        verdicts: Verdicts = {}
        doubtful: dict[int, bytes] = {}
        twins: dict[int, int] = {}
        for event, positions in page.events.items():
            known = self.source.profiles.get(event[1] or (event[0], UNSET))
            profile = known or self.source.profile(Envelope(type=event[0], event=event[1]))
            if profile.judge is None:
                continue
            is_simple = len(self.expected.versions.get(event, ())) < 2
            if self._is_in_force and page.is_judged:
                positions = self._stored(page, positions, profile.policy is FORWARD_ALL, verdicts)
            elif other and self._agrees(other[0], event):
                positions = [position for position in positions if position in other[1]]
            elif (decode := profile.decode) and is_simple:
                positions = _failing(page, positions, decode, profile.in_traits)
            # Where only the properties count, events that have the same ones share a verdict.
            firsts: dict[bytes, int] = {}
            is_narrow = is_simple and event[0] != "identify" and profile.decode is not None
            for position in positions:
                line, key = page.lines[position], b""
                if is_narrow:
                    parts = head_of(line)
                    key = bytes(parts.traits if profile.in_traits else parts.properties)
                    key += line if updates.MARK in line else b""  # an update is judged by itself
                elif event in self.expected.versions:
                    doubtful[position] = without_annotation(line)
                    continue
                if (first := firsts.setdefault(key, position)) == position:
                    doubtful[position] = line
                else:
                    twins[position] = first
        waiting = iter(doubtful)
        for records in self.admit(list(doubtful.values()), writes=False):
            found = zip(range(len(records)), waiting, strict=False)
            verdicts.update({p: records.notes[i] for i, p in found if i in records.notes})
        return verdicts | {p: verdicts[first] for p, first in twins.items() if first in verdicts}

    def _stored(
        self, page: Page, positions: list[int], forwards: bool, into: Verdicts
    ) -> list[int]:
        """Those whose stored verdict is not the whole answer."""
        notes, offsets, again = page.notes, page.offsets, []
        for position in [p for p in positions if offsets[p] in notes]:
            note = notes[offsets[position]]
            if note.plan_version is not None or (note.violations and not forwards):
                again.append(position)
            elif note.violations:
                into[position] = Note(violations=note.violations)
        return again

    def _agrees(self, other: "Jury", event: EventKey) -> bool:
        if event not in self.expected.versions:
            return False
        if (same := self._same.get(event)) is None:
            ours, theirs = (jury.expected.versions.get(event) for jury in (self, other))
            same = self._same[event] = msgspec.json.encode(ours) == msgspec.json.encode(theirs)
        return same


def _failing(page: Page, positions: list[int], decode: Decode, in_traits: bool) -> list[int]:
    parts, failing = page.heads, []
    for position in positions:
        try:
            if decode(parts[position].traits if in_traits else parts[position].properties) is None:
                failing.append(position)
        except DECODE_ERRORS:
            failing.append(position)
    return failing
