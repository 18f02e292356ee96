"""All that admission needs to know about a source, worked out once for each kind of event."""

from collections.abc import Callable, Collection
from typing import Any

import msgspec
from msgspec import Raw

from gateway.config.routing import Router
from gateway.events.codec import Event, encode
from gateway.events.contexts import ANNOTATION_KEYS
from gateway.events.envelope import Envelope
from gateway.events.identity import is_blank
from gateway.events.limits import MAX_NAME
from gateway.events.record import EVENT_TYPES, Rejection, label
from gateway.validation.settings import Policy, Settings
from gateway.validation.validator import Judge, Validator, pinned_versions
from gateway.validation.violations import clip

_MAX_PROFILES = 10_000
_NONE = Raw(b"[]")
_ENDING = bytearray(b"}}\n")


class Profile(msgspec.Struct, frozen=True, gc=False):
    """What is the same for every event of one type and name."""

    type: str
    name: str
    scope: str  # this and a messageId tell an event from any other
    label: str  # for its records
    withheld: tuple[str, ...]  # by the destinations' filters
    needs_note: bool = False  # for that, or for `earlier_version`
    policy: Policy = Policy()
    judge: Judge | None = None  # None: not validated
    decode: Callable[[Raw], object] | None = None  # of its `Shortcut`
    in_traits: bool = False  # which section that is for
    annotation: Event | None = None  # for the context of a valid event
    # The same as the end of its line. Bytes would be copied for each assignment to a bytearray.
    ending: bytearray = msgspec.field(default_factory=_ENDING.copy)
    earlier_version: int | None = None  # of the plan, if the event asked for one


class Enforcement(msgspec.Struct, frozen=True):
    """What the catalog says about a source."""

    validator: Validator | None  # of the plan's version in force
    settings: Settings = Settings()
    versions: Collection[int] = ()  # all of the plan's, newest first
    validator_of: Callable[[int], Validator] | None = None
    sight: Callable[[str], None] | None = None  # hears the names of track calls


class Source:
    """Fixed until the next reload or edit."""

    def __init__(self, name: str, enforcement: Enforcement, router: Router) -> None:
        self.name, self._enforcement, self.router = name, enforcement, router
        validator, settings = enforcement.validator, enforcement.settings
        self.plan_id = validator.plan.id if validator else ""
        self.plan_version = validator.plan.version if validator else 0
        self._policies = {kind: settings.policy(kind) for kind in EVENT_TYPES if kind != "alias"}
        # A track call's profile by its event; any other's by its type and name.
        self.profiles: dict[Any, Profile] = {}

    def unheard(self) -> "Source":
        """A copy for dry runs, which does not tell the catalog what names it meets."""
        enforcement = msgspec.structs.replace(self._enforcement, sight=None)
        return Source(self.name, enforcement, self.router)

    def profile(self, event: Envelope) -> Profile:
        kind, name = event.type, event.event
        if kind not in EVENT_TYPES:
            raise Rejection("unknown_type", f'"type" must be one of {", ".join(EVENT_TYPES)}')
        if kind == "track":
            if type(name) is not str or is_blank(name):
                raise Rejection("no_event_name", 'a track call needs its "event" as text')
            if self._enforcement.sight and len(name) <= MAX_NAME:
                self._enforcement.sight(name)
            return self._keep(name, self._make(kind, name, self._enforcement.validator))
        named = kind in ("page", "screen") and type(event.name) is str
        profile = self._make(kind, str(event.name) if named else "", self._enforcement.validator)
        is_key = named or event.name is None or event.name is msgspec.UNSET
        return self._keep((kind, event.name), profile) if is_key else profile

    def pinned(self, usual: Profile, context: Any) -> Profile:
        """The profile under the rules that an event's app build was made for."""
        versions = pinned_versions(context)
        if versions == (None, None) or usual.judge is None:
            return usual
        if (profile := self.profiles.get(key := (usual.type, usual.name, *versions))) is None:
            validator = self._choose(usual.type, usual.name, *versions)
            profile = self._keep(key, self._make(usual.type, usual.name, validator, versions[1]))
        return profile

    def _choose(
        self, kind: str, name: str, of_plan: int | None, of_event: int | None
    ) -> Validator | None:
        rules = self._enforcement
        if rules.validator is None or rules.validator_of is None:
            return rules.validator
        if of_plan is None and any(rules.validator.event_versions(kind, name)):
            # Segment numbers each event by itself: the newest plan that has that number has it.
            validators = map(rules.validator_of, rules.versions)
            having = (v for v in validators if of_event in v.event_versions(kind, name))
            return next(having, rules.validator)
        number = of_event if of_plan is None else of_plan
        return (
            rules.validator_of(number)
            if number is not None and number in rules.versions
            else rules.validator
        )

    def _keep(self, key: Any, profile: Profile) -> Profile:
        if len(profile.name) <= MAX_NAME:
            if len(self.profiles) >= _MAX_PROFILES:
                self.profiles.clear()
            self.profiles[key] = profile
        return profile

    def _make(
        self, kind: str, name: str, validator: Validator | None, event_version: int | None = None
    ) -> Profile:
        scope = f"{self.name}\n{kind}\n{len(name)}\n{name}"
        withheld, its_label = self.router.filtered(kind, name), label(kind, clip(name))
        if validator is None or (policy := self._policies.get(kind)) is None:
            return Profile(kind, name, scope, its_label, withheld, bool(withheld))
        shortcut, judge = validator.rule_for(kind, name, event_version)
        decode, section = (shortcut.decode, shortcut.section) if shortcut else (None, "")
        plan, annotation, ending = validator.plan, None, _ENDING
        if policy.propagate_errors:
            annotation = dict(zip(ANNOTATION_KEYS, (plan.id, plan.version, _NONE), strict=True))
            ending = bytearray(b",%b}\n" % encode(annotation)[1:])
        earlier = None if plan.version == self.plan_version else plan.version
        return Profile(
            kind,
            name,
            scope,
            its_label,
            withheld,
            bool(withheld) or earlier is not None,
            policy,
            judge,
            decode,
            section == "traits",
            annotation,
            ending,
            earlier,
        )
