"""Events in, records out: stamps, validation, settings and routing.

Ingest and `gateway check` both come through here. The loop in `Admission._admit` runs for every
event, so it does the usual case in place and calls out for the rest.
"""

from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from gateway.events.body import Parcel, parts
from gateway.events.codec import DECODE_ERRORS, Event, decode, encode, encode_into
from gateway.events.envelope import (
    Envelope,
    Loose,
    as_event,
    decode_context,
    decode_sections,
    loosen,
    unpack,
)
from gateway.events.identity import JUNK_IDS, VISIBLE, identify
from gateway.events.limits import MAX_VIOLATIONS
from gateway.events.record import ACCEPTED, DROPPED, REJECTED, Note, Records, Rejection
from gateway.events.repair import Repairs
from gateway.events.times import Clock, format_time
from gateway.sources import Profile, Source
from gateway.validation.settings import FORWARD_ALL, Policy, omit
from gateway.validation.validator import Judge
from gateway.validation.violations import Violation, clip

_TURN_SECONDS = 0.004
_TURN_BYTES = 1 << 20


class Call(msgspec.Struct, frozen=True, gc=False):
    """What a route says about the events that it is sent."""

    kind: str | None = None  # None: they name their own types
    device_clock: bool = False
    is_batch: bool = False


class Admission(msgspec.Struct, gc=False):
    """The events of one request, on their way to becoming records."""

    source: Source
    parcel: Parcel
    call: Call
    now: int  # Unix milliseconds
    ips: Iterator[str]  # of each event's sender
    repairs: Repairs
    done: int = 0

    def in_steps(self) -> Iterator[tuple[Records, list[str]]]:
        """A few milliseconds' worth at a time: records, and what tells each from a duplicate.

        That is empty for one that is rejected. `done` counts how far it has got.
        """
        count = len(self.parcel.events)
        for part in parts(self.parcel):
            end, events = self.done + len(part), iter(part)
            while self.done < end:
                step = self._admit(events)
                if self.done == count:  # freed while they are still in the processor's cache
                    self.parcel.events.clear()
                yield step

    def _admit(self, events: Iterable[Any]) -> tuple[Records, list[str]]:
        source, repairs, now = self.source, self.repairs, self.now
        shared, sent_at, received_at = self.parcel.shared, self.parcel.sent_at, format_time(now)
        kind, profiles = self.call.kind, source.profiles
        set_times = Clock(now, self.call.device_clock, repairs).set_times
        lines = bytearray()
        users: list[str] = []
        identities: list[str] = []
        notes: dict[int, Note] = {}
        turn_ends = perf_counter() + _TURN_SECONDS
        for event, ip in zip(events, self.ips, strict=False):
            note = None
            try:
                if type(event) is Raw:
                    event = unpack(event, self.parcel.shared_bytes, repairs)
                ordinary = type(event) is Envelope
                event.writeKey = UNSET
                if kind:
                    event.type = kind
                try:
                    profile = profiles[
                        event.event if event.type == "track" else (event.type, event.name)
                    ]
                except (KeyError, TypeError):
                    profile = source.profile(event)
                user, message_id = event.userId or event.anonymousId, event.messageId
                if not (
                    ordinary
                    and user
                    and message_id
                    and user[0] in VISIBLE
                    and message_id[0] in VISIBLE
                    and user not in JUNK_IDS
                ):
                    user, message_id = identify(event, repairs)
                if profile.in_traits:
                    section, other = event.traits, event.properties
                else:
                    section, other = event.properties, event.traits
                try:
                    tried = ordinary and profile.decode and other is UNSET and section is not UNSET
                    valid = tried and profile.decode(section) is not None  # type: ignore[misc]
                except DECODE_ERRORS:
                    valid = False
                if not valid:
                    decode_sections(event, repairs)

                if shared:
                    _merge(event, shared)
                if sent_at is not None and (event.sentAt is UNSET or event.sentAt is None):
                    event.sentAt = sent_at
                event.receivedAt, event.request_ip = received_at, ip
                set_times(event)
                if not valid and profile.judge:
                    event, note = _judge(event, profile, profile.judge, tried is True)
            except Rejection as error:
                detail = f"event {self.done + len(users)}: " if self.call.is_batch else ""
                note = rejection(encode(_encodable(event)), error.reason, detail + error.detail)
                valid, user = False, ""
                identities.append("")
            else:
                identities.append(profile.scope + message_id)

            if note is None and type(event.context) is Raw:
                encode_into(event, lines, -1)
                lines[-2:] = profile.ending
            else:
                _write(event, note, None if note and note.reason else profile, lines)
            if note is None or note.outcome == ACCEPTED:
                withheld, switches = profile.withheld, event.integrations
                if type(switches) is dict and False in switches.values():
                    withheld = source.router.switched_off(switches, withheld)
                if withheld:
                    note = note or Note(ACCEPTED, profile.type, clip(profile.name))
                    note.withheld = withheld
            if note is not None:
                notes[len(users)] = note
            users.append(user)
            if not valid and (perf_counter() > turn_ends or len(lines) > _TURN_BYTES):
                break
        self.done += len(users)
        return Records(lines, users, notes), identities


def rejection(sent: bytes, reason: str, detail: str) -> Note:
    return Note(REJECTED, original=sent, reason=reason, detail=detail)


def _encodable(event: Any) -> Any:
    return as_event(event) if type(event) is Loose else event


def _write(event: Any, note: Note | None, accepted: Profile | None, lines: bytearray) -> None:
    """The line of any event, with its annotation if it gets one."""
    if accepted and accepted.annotation:
        violations = note.violations if note else b"[]"
        if type(event.context) is Raw:
            encode_into(event, lines, -1)
            lines[-2:] = b"%b%b}}\n" % (accepted.ending.removesuffix(b"[]}}\n"), violations)
            return
        context = {} if event.context is UNSET or event.context is None else event.context
        if type(context) is dict:
            event.context = context | accepted.annotation | {"violationErrors": Raw(violations)}
    if not (note and note.outcome == REJECTED):
        encode_into(_encodable(event), lines, -1)
    lines += b"\n"


def _merge(event: Envelope, shared: dict[str, Event]) -> None:
    decode_context(event)
    for key, defaults in shared.items():
        own = getattr(event, key)
        if own is UNSET or own is None or type(own) is dict:
            setattr(event, key, defaults | (own or {}))


def _judge(
    event: Envelope, profile: Profile, judge: Judge, tried: bool
) -> tuple[Envelope, Note | None]:
    """The event to store, and a note if it violates the plan."""
    try:
        if not (violations := judge(event, tried)):
            return event, None
        listed = b"[%b]" % b",".join(map(Violation.annotation, violations[:MAX_VIOLATIONS]))
        note = Note(ACCEPTED, profile.type, clip(profile.name), listed)
        if profile.policy is not FORWARD_ALL:
            event = _enforce(event, violations, profile.policy, judge, note)
    except (ArithmeticError, RecursionError) as error:
        detail = f"the plan cannot be applied ({type(error).__name__})"
        raise Rejection("validator_error", detail) from None
    return event, note


def _enforce(
    event: Envelope, violations: list[Violation], policy: Policy, judge: Judge, note: Note
) -> Envelope:
    """Put any reason to drop `event` in `note`. Returns a copy if settings omit something."""
    culprits = []
    for violation in violations:
        setting, action = policy.action(violation)
        if action == "drop":
            note.outcome, note.reason, note.detail = DROPPED, setting, str(violation)
            return event
        if action == "omit" and violation.culprit:
            culprits.append(violation.culprit)
    mended, original = event, b""
    if culprits:
        original = encode(_encodable(event))
        copy = decode(original)  # parts of a batch's context are shared between its events
        if omit(copy, culprits):
            mended = loosen(copy)
    if not policy.propagate_errors and (
        left := violations if mended is event else judge(mended, False)
    ):
        note.outcome, note.reason, note.detail = DROPPED, "propagate_errors", str(left[0])
        return event
    note.original = b"" if mended is event else original
    return mended
