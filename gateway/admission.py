"""Events in, records out: stamps, validation, settings and routing.

Ingest and `gateway check` both come through here. The loop in `Admission.admit` runs for every
event, so it does the usual case in place and calls out for the rest.
"""

from collections.abc import Iterable
from time import perf_counter
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from gateway.events.body import Parcel
from gateway.events.codec import Event, decode, encode
from gateway.events.envelope import Envelope, as_event, decode_sections, loosen, unpack
from gateway.events.identity import JUNK_IDS, identify
from gateway.events.limits import MAX_VIOLATIONS
from gateway.events.record import ACCEPTED, DROPPED, REJECTED, Note, Records, Rejection
from gateway.events.repair import Repairs
from gateway.events.times import format_time, set_times
from gateway.sources import Profile, Source
from gateway.validation.settings import Policy, omit
from gateway.validation.validator import Validator
from gateway.validation.violations import Violation, clip

_TURN_SECONDS = 0.004


class Call(msgspec.Struct, frozen=True, gc=False):
    """What a route says about the events that it is sent."""

    kind: str | None = None  # None: a batch, whose events name their own types
    device_clock: bool = False


class Admission(msgspec.Struct, gc=False):
    """The events of one request, on their way to becoming records."""

    source: Source
    parcel: Parcel
    call: Call
    now: int  # Unix milliseconds
    ip: str
    repairs: Repairs
    done: int = 0

    def admit(self, events: Iterable[Any]) -> tuple[Records, list[str]]:
        """Their records, and what tells each from a duplicate: empty for one that is rejected.

        Stops early once costly events have taken a few milliseconds; `done` counts how far it got.
        """
        source, repairs, now, ip = self.source, self.repairs, self.now, self.ip
        shared, sent_at, received_at = self.parcel.shared, self.parcel.sent_at, format_time(now)
        kind, device_clock, profiles = self.call.kind, self.call.device_clock, source.profiles
        finished: list[Any] = []
        users: list[str] = []
        identities: list[str] = []
        notes: dict[int, Note] = {}
        turn_ends = perf_counter() + _TURN_SECONDS
        for event in events:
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
                    and "!" <= user < "\x7f"
                    and "!" <= message_id < "\x7f"
                    and user not in JUNK_IDS
                ):
                    user, message_id = identify(event, repairs)
                if not (valid := ordinary and profile.accepts(event)):
                    decode_sections(event, repairs)

                if shared:
                    _merge(event, shared)
                if sent_at is not None and (event.sentAt is UNSET or event.sentAt is None):
                    event.sentAt = sent_at
                event.receivedAt, event.request_ip = received_at, ip
                set_times(event, now, device_clock, repairs)
                if not valid and profile.policy and source.validator:
                    event, note = _judge(event, profile, profile.policy, source.validator)
            except Rejection as error:
                detail = f"event {self.done + len(finished)}: {error.detail}"
                note = Note(REJECTED, reason=error.reason, detail=detail)
                valid, user, identity = False, "", ""
            else:
                identity = profile.scope + message_id

            if note is None or note.outcome == ACCEPTED:
                if annotation := profile.annotation:
                    if note:
                        annotation = annotation | {"violationErrors": Raw(note.violations)}
                    if type(event.context) is dict:
                        event.context |= annotation
                    elif event.context is UNSET or event.context is None:
                        event.context = annotation
                withheld, switches = profile.withheld, event.integrations
                if type(switches) is dict and False in switches.values():
                    withheld = source.router.switched_off(switches, withheld)
                if withheld:
                    note = note or Note(ACCEPTED, profile.type, clip(profile.name))
                    note.withheld = withheld
            if note:
                notes[len(finished)] = note
            users.append(user)
            identities.append(identity)
            if valid:
                finished.append(event)
            else:
                finished.append(event if type(event) in (Envelope, Raw) else as_event(event))
                if perf_counter() > turn_ends:
                    break
        self.done += len(finished)
        return Records(list(map(encode, finished)), users, notes), identities


def _merge(event: Envelope, shared: dict[str, Event]) -> None:
    for key, defaults in shared.items():
        own = getattr(event, key)
        if own is UNSET or own is None or type(own) is dict:
            setattr(event, key, defaults | (own or {}))


def _judge(
    event: Envelope, profile: Profile, policy: Policy, validator: Validator
) -> tuple[Envelope, Note | None]:
    """The event to store, and a note if it violates the plan."""
    message = as_event(event)
    try:
        if not (violations := validator.violations(message)):
            return event, None
        listed = encode([violation.annotation() for violation in violations[:MAX_VIOLATIONS]])
        note = Note(ACCEPTED, profile.type, clip(profile.name), listed)
        mended = _enforce(message, violations, policy, validator, note)
    except (ArithmeticError, RecursionError) as error:
        detail = f"the plan cannot be applied ({type(error).__name__})"
        raise Rejection("validator_error", detail) from None
    return event if mended is None else loosen(mended), note


def _enforce(
    event: Event, violations: list[Violation], policy: Policy, validator: Validator, note: Note
) -> Event | None:
    """Put any reason to drop `event` in `note`. Returns a copy if settings omit something."""
    culprits = []
    for violation in violations:
        setting, action = policy.action(violation)
        if action == "drop":
            note.outcome, note.reason, note.detail = DROPPED, setting, str(violation)
            return None
        if action == "omit" and violation.culprit:
            culprits.append(violation.culprit)
    mended, original = None, b""
    if culprits:
        original = encode(event)
        copy = decode(original)  # parts of a batch's context are shared between its events
        mended = copy if omit(copy, culprits) else None
    if not policy.propagate_errors and (
        left := validator.violations(mended) if mended else violations
    ):
        note.outcome, note.reason, note.detail = DROPPED, "propagate_errors", str(left[0])
        return None
    note.original = original if mended else b""
    return mended
