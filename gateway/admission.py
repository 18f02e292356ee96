"""Events in, records out: stamps, validation, settings and routing.

Ingest and `gateway check` both come through here. Each stage is a short loop over all the events
of a batch, which keeps its code in the processor's cache: a fifth quicker than event by event.
"""

from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from gateway.events.body import Parcel, parts
from gateway.events.codec import DECODE_ERRORS, encode
from gateway.events.envelope import Envelope, decode_context, decode_sections, encodable, unpack
from gateway.events.identity import JUNK_IDS, VISIBLE, identify
from gateway.events.record import ACCEPTED, REJECTED, Note, Records, Rejection, rejected
from gateway.events.repair import Repairs
from gateway.events.times import format_time, set_times
from gateway.sources import Profile, Source
from gateway.validation.violations import clip
from gateway.verdicts import reach_verdict

_TURN_SECONDS = 0.004
_TURN_BYTES = 1 << 20
_NO_PROFILE = Profile("", "", "", ())

# Records, and what tells each from a duplicate; that is empty for one that is rejected.
Step = tuple[Records, list[str]]


class Call(msgspec.Struct, frozen=True, gc=False):
    """What a route says about the events that it is sent."""

    kind: str | None = None  # None: they name their own types
    device_clock: bool = False
    is_batch: bool = False


class Admission(msgspec.Struct, gc=False):
    """The events of one parcel, on their way to becoming records."""

    source: Source
    parcel: Parcel
    call: Call
    now: int  # Unix milliseconds
    ips: Iterator[str]  # of each event's sender
    repairs: Repairs
    writes: bool = True  # without this, records hold only verdicts
    done: int = 0

    def in_steps(self) -> Iterator[Step]:
        """A few milliseconds' worth at a time. `done` counts how far it has got."""
        for events in parts(self.parcel):
            part = _Part(self, events, self.done)
            part.classify()
            doubtful = part.try_shortcuts()
            part.stamp()
            start = 0
            for stop in part.judge(doubtful):
                step = part.write(start, stop)
                self.done += stop - start
                start = stop
                if stop == len(events):
                    events.clear()  # freed while still in the cache, rather than after the commit
                yield step


class _Part(msgspec.Struct, gc=False):
    """Some events, and a column of facts from each stage."""

    admission: Admission
    events: list[Any]
    first: int  # the index in the parcel of its first event
    profiles: list[Profile] = []
    users: list[str] = []
    identities: list[str] = []
    notes: dict[int, Note] = {}

    def classify(self) -> None:
        """Find out what each event is, and whose."""
        admission, events, profiles = self.admission, self.events, self.profiles
        source, kind, known = admission.source, admission.call.kind, admission.source.profiles
        users, identities = self.users, self.identities
        shared = (admission.parcel.shared or {}).get("context", {})
        for event in events:
            try:
                if type(event) is Raw:
                    event = unpack(event, admission.parcel.shared_bytes, admission.repairs)
                    events[len(users)] = event
                event.writeKey = UNSET
                if kind:
                    event.type = kind
                try:
                    profile = known[
                        event.event if event.type == "track" else (event.type, event.name)
                    ]
                except (KeyError, TypeError):
                    profile = source.profile(event)
                user, message_id = event.userId or event.anonymousId, event.messageId
                if not (
                    type(event) is Envelope
                    and user
                    and message_id
                    and user[0] in VISIBLE
                    and message_id[0] in VISIBLE
                    and user not in JUNK_IDS
                ):
                    user, message_id = identify(event, admission.repairs)
                if type(event.context) is dict:
                    profile = source.pinned(profile, shared | event.context)
                elif shared:
                    profile = source.pinned(profile, shared)
            except Rejection as error:
                self._reject(len(users), error)
                profile, user, message_id = _NO_PROFILE, "", ""
            profiles.append(profile)
            users.append(user)
            identities.append(profile.scope + message_id)

    def try_shortcuts(self) -> list[tuple[int, bool]]:
        """The events that may break the plan, and whether each has failed its shortcut."""
        doubtful = []
        for index, (event, profile) in enumerate(zip(self.events, self.profiles, strict=True)):
            if profile.in_traits:
                section, other = event.traits, event.properties
            else:
                section, other = event.properties, event.traits
            if (decode := profile.decode) and other is UNSET and type(section) is Raw:
                try:
                    if decode(section) is None:
                        doubtful.append((index, False))
                except DECODE_ERRORS:
                    doubtful.append((index, True))
            else:
                doubtful.append((index, False))
        for index, _ in doubtful:
            try:
                decode_sections(self.events[index], self.admission.repairs)
            except Rejection as error:
                self._reject_late(index, error)
        return doubtful

    def stamp(self) -> None:
        admission, events = self.admission, self.events
        received_at, parcel = format_time(admission.now), admission.parcel
        for event, ip in zip(events, admission.ips, strict=False):
            event.receivedAt, event.request_ip = received_at, ip
        if parcel.sent_at is not None:
            for event in events:
                if event.sentAt is UNSET or event.sentAt is None:
                    event.sentAt = parcel.sent_at
        for key, defaults in (parcel.shared or {}).items():
            for event in events:
                if key == "context":
                    decode_context(event)
                own = getattr(event, key)
                if own is UNSET or own is None or type(own) is dict:
                    setattr(event, key, defaults | (own or {}))
        set_times(events, admission.now, admission.call.device_clock, admission.repairs)

    def judge(self, doubtful: Iterable[tuple[int, bool]]) -> Iterator[int]:
        """Yields how many events are settled: at the end, and whenever it has done enough."""
        events, size, turn_ends = self.events, 0, perf_counter() + _TURN_SECONDS
        for index, tried in doubtful:
            if (profile := self.profiles[index]).judge is None:
                continue
            try:
                events[index], note = reach_verdict(events[index], profile, profile.judge, tried)
            except Rejection as error:
                self._reject_late(index, error)
            else:
                if note is not None:
                    self.notes[index] = note
                    size += len(note.violations)
            if (size > _TURN_BYTES or perf_counter() > turn_ends) and index + 1 < len(events):
                yield index + 1
                size, turn_ends = 0, perf_counter() + _TURN_SECONDS
        yield len(events)

    def write(self, start: int, stop: int) -> Step:
        notes = {index - start: note for index, note in self.notes.items() if index < stop}
        for index in notes:
            del self.notes[index + start]
        users, identities = self.users[start:stop], self.identities[start:stop]
        if not self.admission.writes:
            return Records(bytearray(), users, notes), identities
        pieces: list[bytes] = []
        router = self.admission.source.router
        pairs = zip(self.events[start:stop], self.profiles[start:stop], strict=True)
        for index, (event, profile) in enumerate(pairs):
            if index not in notes and type(event.context) is Raw:
                pieces += encode(event)[:-2], profile.ending
            elif not _write_line(event, profile, notes.get(index), pieces):
                continue
            withheld, switches = profile.withheld, event.integrations
            if type(switches) is dict and False in switches.values():
                withheld = router.switched_off(switches, withheld)
            if withheld or profile.earlier_version is not None:
                note = notes.setdefault(index, Note(ACCEPTED, profile.type, clip(profile.name)))
                note.withheld, note.plan_version = withheld, profile.earlier_version
        return Records(bytearray().join(pieces), users, notes), identities

    def _reject(self, index: int, error: Rejection) -> None:
        """Set the event aside. A blank one goes through the later stages in its place."""
        where = f"event {self.first + index}: " if self.admission.call.is_batch else ""
        sent = encode(encodable(self.events[index]))
        self.notes[index] = rejected(sent, error.reason, where + error.detail)
        self.events[index] = Envelope()

    def _reject_late(self, index: int, error: Rejection) -> None:
        self._reject(index, error)
        self.profiles[index], self.users[index], self.identities[index] = _NO_PROFILE, "", ""


def _write_line(event: Any, profile: Profile, note: Note | None, pieces: list[bytes]) -> bool:
    """The line of any event, with its annotation if it gets one. Says whether it is accepted."""
    outcome = note.outcome if note else ACCEPTED
    if outcome == ACCEPTED and profile.annotation:
        violations = note.violations if note else b"[]"
        if type(event.context) is Raw:
            opening = profile.ending.removesuffix(b"[]}}\n")
            pieces += encode(event)[:-2], opening, violations, b"}}\n"
            return True
        context = {} if event.context is UNSET or event.context is None else event.context
        if type(context) is dict:
            event.context = context | profile.annotation | {"violationErrors": Raw(violations)}
    pieces += b"" if outcome == REJECTED else encode(encodable(event)), b"\n"
    return outcome == ACCEPTED
