"""One event in, one record out: stamps, validation, settings and routing.

Ingest and `gateway check` both come through here. `Admission.admit` runs for every event, so it
does the usual case in place and calls out for the rest.
"""

from collections import Counter
from typing import Any

from msgspec import Raw

from gateway.config.routing import Router
from gateway.events.body import Parcel, unpack
from gateway.events.codec import Event, decode, encode
from gateway.events.identity import identify, is_blank
from gateway.events.limits import MAX_VIOLATIONS
from gateway.events.record import ACCEPTED, DROPPED, EVENT_TYPES, REJECTED, Record, Rejection
from gateway.events.times import format_time, set_times
from gateway.validation.settings import Policy, Settings, omit
from gateway.validation.validator import Validator
from gateway.validation.violations import Violation

ANNOTATION_KEYS = ("trackingPlanId", "trackingPlanVersion", "violationErrors")
_NO_VIOLATIONS = Raw(b"[]")


class Source:
    """All that admission needs to know about one source, fixed until the next reload."""

    def __init__(
        self, name: str, validator: Validator | None, settings: Settings, router: Router
    ) -> None:
        self.name, self.validator, self.router = name, validator, router
        self.plan_id = validator.plan.id if validator else ""
        self.plan_version = validator.plan.version if validator else None
        self.policies = {kind: settings.policy(kind) for kind in EVENT_TYPES if kind != "alias"}


class Admission:
    """The events of one request, on their way to becoming records."""

    __slots__ = (
        *("_device_clock", "_ip", "_kind", "_now", "_parcel", "_received_at", "_repairs"),
        "_source",
    )

    def __init__(
        self,
        source: Source,
        parcel: Parcel,
        now: int,
        ip: str,
        repairs: Counter[str],
        kind: str | None = None,
        device_clock: bool = False,
    ) -> None:
        """`now` is in Unix milliseconds; `kind` is the type that the route sets, if it does."""
        self._source, self._parcel, self._repairs = source, parcel, repairs
        self._now, self._received_at, self._ip = now, format_time(now), ip
        self._kind, self._device_clock = kind, device_clock

    def admit(self, index: int) -> Record:
        """Takes event `index` out of the parcel, so that it is freed while it is still in cache."""
        source, parcel = self._source, self._parcel
        event = parcel.events[index]
        parcel.events[index] = None
        try:
            if type(event) is not dict:
                event = self._unpack(event)
            if "writeKey" in event:
                del event["writeKey"]
            kind, name = self._classify(event)
            user, message_id = identify(event, self._repairs)
        except Rejection as error:
            return rejected(encode(event), error.reason, f"event {index}: {error.detail}")
        if parcel.shared:
            _merge(event, parcel.shared)
        if parcel.sent_at is not None and event.get("sentAt") is None:
            event["sentAt"] = parcel.sent_at
        event["receivedAt"] = self._received_at
        event["request_ip"] = self._ip
        set_times(event, self._now, self._device_clock, self._repairs)

        record = Record(ACCEPTED, b"", kind, name, message_id, user)
        if source.validator is not None and kind != "alias":
            policy = source.policies[kind]
            record.plan_version = source.plan_version
            try:
                if violations := source.validator.violations(event):
                    event = _enforce(event, violations, policy, source.validator, record)
            except (ArithmeticError, RecursionError) as error:
                detail = f"event {index}: the plan cannot be applied ({type(error).__name__})"
                return rejected(encode(event), "validator_error", detail)
            if record.reason:
                record.outcome, record.payload = DROPPED, encode(event)
                return record
            if policy.propagate_errors:
                if (context := event.get("context")) is None:
                    context = event["context"] = {}
                if type(context) is dict:
                    context["trackingPlanId"] = source.plan_id
                    context["trackingPlanVersion"] = source.plan_version
                    context["violationErrors"] = (
                        Raw(record.violations) if violations else _NO_VIOLATIONS
                    )
        record.payload = encode(event)
        record.withheld = source.router.withheld(kind, name, event.get("integrations"))
        return record

    def _unpack(self, sent: Any) -> Event:
        if type(sent) is Raw:
            sent = unpack(sent, self._parcel.shared_bytes, self._repairs)
        if type(sent) is not dict:
            raise Rejection("not_an_object", "an event must be a JSON object")
        return sent

    def _classify(self, event: Event) -> tuple[str, str]:
        if (kind := self._kind) is None:
            kind = event.get("type")
        else:
            event["type"] = kind
        if kind == "track":
            name = event.get("event")
            if type(name) is not str or not ("!" <= name < "\x7f" or not is_blank(name)):
                raise Rejection("no_event_name", 'a track call needs its "event" as text')
            return kind, name
        if kind not in EVENT_TYPES:
            raise Rejection("unknown_type", f'"type" must be one of {", ".join(EVENT_TYPES)}')
        name = event.get("name") if kind in ("page", "screen") else None
        return kind, name if type(name) is str else ""


def rejected(payload: bytes, reason: str, detail: str) -> Record:
    return Record(REJECTED, payload, reason=reason, detail=detail)


def _merge(event: Event, shared: dict[str, Event]) -> None:
    for key, defaults in shared.items():
        own = event.get(key)
        if own is None or type(own) is dict:
            event[key] = defaults | (own or {})


def _enforce(
    event: Event, violations: list[Violation], policy: Policy, validator: Validator, record: Record
) -> Event:
    """Note the violations, and any reason to drop, in `record`; return the event to store."""
    record.violations = encode([v.annotation() for v in violations[:MAX_VIOLATIONS]])
    culprits = []
    for violation in violations:
        setting, action = policy.action(violation)
        if action == "drop":
            record.reason, record.detail = setting, str(violation)
            return event
        if action == "omit" and violation.culprit:
            culprits.append(violation.culprit)
    mended, original = event, b""
    if culprits:
        original = encode(event)
        mended = decode(original)  # a copy: parts of the envelope are shared between events
        if not omit(mended, culprits):
            original = b""
    if not policy.propagate_errors and (
        left := validator.violations(mended) if original else violations
    ):
        record.reason, record.detail = "propagate_errors", str(left[0])
        return event
    record.original = original
    return mended
