"""Events in, records out: stamps, validation, settings and routing.

Ingest and `gateway check` both come through here. Each stage is a short loop over all the events
of a batch, which keeps its code in the processor's cache: a fifth quicker than event by event.
"""

from collections.abc import Iterable, Iterator
from itertools import count, repeat
from operator import attrgetter
from time import perf_counter
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from gateway.events.body import Parcel, parts
from gateway.events.codec import DECODE_ERRORS, encode, encode_into
from gateway.events.columns import column
from gateway.events.envelope import Envelope, decode_part, decode_sections, encodable, unpack
from gateway.events.identity import JUNK_IDS, VISIBLE, identify
from gateway.events.record import (
    ACCEPTED,
    REJECTED,
    Note,
    Records,
    Rejection,
    rejected,
)
from gateway.events.repair import Repairs
from gateway.events.times import format_time, set_times
from gateway.sources import Profile, Source
from gateway.validation.violations import clip
from gateway.verdicts import reach_verdict

_TURN_SECONDS = 0.004
_TURN_BYTES = 1 << 20
_label_of, _message_id_of = attrgetter("label"), attrgetter("messageId")
# Lines are written after some padding, without which the buffer would shrink for each batch.
# That takes about six times the batch's size.
_PADDING = 4 << 20
_buffer = bytearray(_PADDING)  # so a process admits events on one thread only
_CLOSERS = slice(-2, None)  # the braces that end an event and its context
_LINE_FEED = ord("\n")
_NO_PROFILE = Profile("", "", "", "", ())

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
    stamps: bool = True  # events from the log have theirs
    done: int = 0

    def in_steps(self) -> Iterator[Step]:
        """A few milliseconds' worth at a time. `done` counts how far it has got."""
        for events in parts(self.parcel):
            part = _Part(self, events, self.done)
            part.classify()
            doubtful = part.try_shortcuts()
            if self.stamps:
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
    anonymous: set[int] = set()
    times: tuple[int, int] = (0, 0)

    def classify(self) -> None:
        """Find out what each event is, and whose."""
        admission, events, profiles = self.admission, self.events, self.profiles
        source, kind, known = admission.source, admission.call.kind, admission.source.profiles
        users, identities, anonymous = self.users, self.identities, self.anonymous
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
                user, message_id = event.userId, event.messageId
                if not user and user != 0:
                    user = event.anonymousId
                    anonymous.add(len(users))
                if not (
                    type(event) is Envelope
                    and type(user) is str
                    and user
                    and message_id
                    and user[0] in VISIBLE
                    and message_id[0] in VISIBLE
                    and user not in JUNK_IDS
                ):
                    user, message_id = identify(event, admission.repairs)
                    anonymous.discard(len(users))
                    if user != event.userId or user in JUNK_IDS:
                        anonymous.add(len(users))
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
        if parcel.sent_at is not None or parcel.sent_ats:
            given = parcel.sent_ats[self.first :] or repeat(parcel.sent_at)
            for event, sent_at in zip(events, given, strict=False):
                if (event.sentAt is UNSET or event.sentAt is None) and sent_at is not None:
                    event.sentAt = sent_at
        for key, defaults in (parcel.shared or {}).items():
            for event in events:
                decode_part(event, key)
                own = getattr(event, key)
                if own is UNSET or own is None or type(own) is dict:
                    setattr(event, key, defaults | (own or {}))
        device_clock = admission.call.device_clock
        self.times = set_times(events, admission.now, device_clock, admission.repairs)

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
        identities = self.identities[start:stop]
        events, profiles = self.events[start:stop], self.profiles[start:stop]
        labels = list(map(_label_of, profiles))
        if not self.admission.writes:
            return Records(bytearray(), labels, "", notes), identities
        # One buffer serves every batch: an object for each line would cost a third more.
        lines, start_at, noted, special = _buffer, _PADDING, {}, []
        for index, event, profile in zip(count(), events, profiles):
            if type(event.context) is Raw and index not in notes:
                encode_into(event, lines, start_at)
                lines[_CLOSERS] = profile.ending
            else:
                begins = len(lines) if index else _PADDING
                _write_any(event, profile, notes.get(index), begins)
                if index in notes:
                    noted[index] = bytes(lines[begins:])
            start_at = -1
            if profile.needs_note or type(event.integrations) is dict:
                special.append(index)
        for index in special:
            self._route(index, events[index].integrations, profiles[index], notes)
        anonymous = [index - start for index in self.anonymous if start <= index < stop]
        users, ids = column(self.users[start:stop]), column(list(map(_message_id_of, events)))
        own = lines[_PADDING:] if events else bytearray()
        return Records(own, labels, users, notes, anonymous, ids, self.times, [], noted), identities

    def _route(self, index: int, switches: Any, profile: Profile, notes: dict[int, Note]) -> None:
        """Note an accepted event that skips a destination, or that an earlier version judged."""
        note = notes.get(index) or Note(ACCEPTED, profile.type, clip(profile.name))
        if note.outcome == ACCEPTED:
            note.withheld, note.plan_version = profile.withheld, profile.earlier_version
            if type(switches) is dict:
                note.withheld = self.admission.source.router.switched_off(switches, note.withheld)
            if note.withheld or note.plan_version is not None:
                notes[index] = note

    def _reject(self, index: int, error: Rejection) -> None:
        """Set the event aside. A blank one goes through the later stages in its place."""
        parcel, is_batch = self.admission.parcel, self.admission.call.is_batch
        where = f"event {parcel.position(self.first + index)}: " if is_batch else ""
        sent = encode(encodable(self.events[index]))
        known = (parcel.malformed or {}).get(self.first + index)
        self.notes[index] = known or rejected(sent, error.reason, where + error.detail)
        self.events[index] = Envelope(messageId="")
        self.anonymous.add(index)

    def _reject_late(self, index: int, error: Rejection) -> None:
        self._reject(index, error)
        self.profiles[index], self.users[index], self.identities[index] = _NO_PROFILE, "", ""


def _write_any(event: Any, profile: Profile, note: Note | None, start_at: int) -> None:
    """Any event's line, with its annotation if it gets one."""
    outcome, violations = (note.outcome, note.violations) if note else (ACCEPTED, b"[]")
    if outcome == REJECTED:
        _buffer[start_at:] = b"\n"
        return
    if outcome == ACCEPTED and profile.annotation:
        if type(event.context) is Raw:
            encode_into(event, _buffer, start_at)
            _buffer[_CLOSERS] = profile.ending.replace(b"[]}}\n", violations + b"}}\n")
            return
        context = {} if event.context is UNSET or event.context is None else event.context
        if type(context) is dict:
            event.context = context | profile.annotation | {"violationErrors": Raw(violations)}
    encode_into(encodable(event), _buffer, start_at)
    _buffer.append(_LINE_FEED)
