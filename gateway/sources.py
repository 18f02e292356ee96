"""All that admission needs to know about a source, worked out once for each kind of event."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw

from gateway.config.routing import Router
from gateway.events.codec import Event, encode
from gateway.events.contexts import ANNOTATION_KEYS
from gateway.events.envelope import Envelope
from gateway.events.identity import is_blank
from gateway.events.limits import MAX_NAME
from gateway.events.record import EVENT_TYPES, Rejection
from gateway.validation.settings import Policy, Settings
from gateway.validation.validator import Judge, Validator

_MAX_PROFILES = 10_000
_ENDING = b"}}\n"


class Profile(msgspec.Struct, frozen=True, gc=False):
    """What is the same for every event of one type and name."""

    type: str
    name: str
    scope: str  # this and a messageId tell an event from any other
    withheld: tuple[str, ...]  # by the destinations' filters
    policy: Policy = Policy()
    judge: Judge | None = None  # None: not validated
    decode: Callable[[Raw], object] | None = None  # of its `Shortcut`
    in_traits: bool = False  # which section that is for
    annotation: Event | None = None  # for the context of a valid event
    ending: bytes = _ENDING  # the same as the end of its line


class Source:
    """Fixed until the next reload."""

    def __init__(
        self, name: str, validator: Validator | None, settings: Settings, router: Router
    ) -> None:
        self.name, self.validator, self.router = name, validator, router
        self.plan_id = validator.plan.id if validator else ""
        self.plan_version = validator.plan.version if validator else 0
        self._policies = {kind: settings.policy(kind) for kind in EVENT_TYPES if kind != "alias"}
        self._annotation = dict(
            zip(ANNOTATION_KEYS, (self.plan_id, self.plan_version, Raw(b"[]")), strict=True)
        )
        self._ending = b",%b}\n" % encode(self._annotation)[1:]
        # A track call's profile by its event; any other's by its type and name.
        self.profiles: dict[Any, Profile] = {}

    def profile(self, event: Envelope) -> Profile:
        kind, name = event.type, event.event
        if kind not in EVENT_TYPES:
            raise Rejection("unknown_type", f'"type" must be one of {", ".join(EVENT_TYPES)}')
        if kind == "track":
            if type(name) is not str or is_blank(name):
                raise Rejection("no_event_name", 'a track call needs its "event" as text')
            profile = self._make(kind, name)
        else:
            named = kind in ("page", "screen") and type(event.name) is str
            profile = self._make(kind, str(event.name) if named else "")
            name = event.name
        if name in (None, msgspec.UNSET) or (type(name) is str and len(name) <= MAX_NAME):
            if len(self.profiles) >= _MAX_PROFILES:
                self.profiles.clear()
            self.profiles[name if kind == "track" else (kind, name)] = profile
        return profile

    def _make(self, kind: str, name: str) -> Profile:
        scope = f"{self.name}\n{kind}\n{len(name)}\n{name}"
        withheld = self.router.filtered(kind, name)
        if self.validator is None or (policy := self._policies.get(kind)) is None:
            return Profile(kind, name, scope, withheld)
        shortcut, judge = self.validator.rule_for(kind, name)
        quick = (shortcut.decode, shortcut.section == "traits") if shortcut else (None, False)
        marks = (self._annotation, self._ending) if policy.propagate_errors else (None, _ENDING)
        return Profile(kind, name, scope, withheld, policy, judge, *quick, *marks)
