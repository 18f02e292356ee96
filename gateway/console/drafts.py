"""Edits to a plan that one person has made, and has not published yet."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from gateway.catalog.plans import check_rule
from gateway.console.visit import Visit
from gateway.errors import Missing
from gateway.events.record import EventKey
from gateway.validation.model import Plan, Rule

Versions = tuple[Rule, ...]  # of one event, oldest first; none if the plan lacks it
Events = dict[EventKey, Versions]

_canonical = msgspec.json.Encoder(order="sorted").encode


def events_of(plan: Plan) -> Events:
    events: Events = {}
    for rule in plan.rules:
        if others := events.get(key := (rule.type, rule.name)):
            if all(other.version != rule.version for other in others):
                events[key] = tuple(sorted((*others, rule), key=lambda one: one.version))
        else:
            events[key] = (rule,)
    return events


def _same(one: Versions, other: Versions) -> bool:
    return _canonical(one) == _canonical(other)  # `==` takes true for 1


@dataclass
class Draft:
    """It is laid over the version in force, so what others change in other events is kept."""

    version: int  # that it started from
    changed: Events = field(default_factory=dict)
    originals: Events = field(default_factory=dict)  # what each change was made to
    backtest: tuple[str, int] | None = None  # its job, and the version that the draft lay over

    def put(self, key: EventKey, original: Versions, rules: Versions) -> None:
        self.changed[key], self.backtest = rules, None
        if _same(self.originals.setdefault(key, original), rules):
            self.drop(key)

    def drop(self, key: EventKey) -> None:
        self.changed.pop(key, None)
        self.originals.pop(key, None)
        self.backtest = None

    def conflicts(self, published: Events) -> list[EventKey]:
        """The events that somebody else has changed too, in another way."""
        return [
            key
            for key, rules in self.changed.items()
            if not any(_same(published.get(key, ()), own) for own in (self.originals[key], rules))
        ]

    def over(self, plan: Plan) -> Plan:
        waiting, rules = dict(self.changed), list[Rule]()
        for rule in plan.rules:
            key = (rule.type, rule.name)
            rules += waiting.pop(key, ()) if key in self.changed else (rule,)
        return replace(plan, rules=(*rules, *(rule for own in waiting.values() for rule in own)))


class Desk:
    """A plan as this person sees it: the version in force, and their draft."""

    def __init__(self, visit: Visit, view: Any, plan: Plan) -> None:
        self.view, self.plan, self.published = view, plan, events_of(plan)
        self._drafts, self._slot = visit.session.drafts, f"plan:{view.id}"
        kept: Draft | None = self._drafts.get(self._slot)
        self.draft = kept if kept and kept.changed else Draft(plan.version)

    @classmethod
    async def open(cls, visit: Visit, as_shown: bool = True) -> "Desk":
        """`as_shown`: at the version that the posted form was drawn from.

        So an edit made on a page that has gone out of date is a conflict, and undoes nothing.
        """
        view = await visit.api("GET /v2/catalog/tracking-plans/{plan}", plan=visit.get("plan"))
        shown = visit.text("version") if as_shown else ""
        number = int(shown) if shown.isdecimal() and len(shown) < 20 else view.version
        async with (catalog := visit.services.catalog).lock:
            return cls(visit, view, catalog.plan(catalog.find_plan(view.id), number))

    def versions(self, key: EventKey) -> Versions:
        return self.draft.changed.get(key, self.published.get(key, ()))

    def rule(self, key: EventKey) -> Rule:
        if not (versions := self.versions(key)):
            raise Missing(f'"{self.view.name}" has no event "{(key[1] or key[0])[:100]}"')
        return versions[-1]

    def rules(self) -> list[Rule]:
        return [own[-1] for own in (self.published | self.draft.changed).values() if own]

    def state(self, key: EventKey) -> str:
        """What the draft does to an event, if anything."""
        if key not in self.draft.changed:
            return ""
        return (
            "removed" if not self.versions(key) else "changed" if key in self.published else "added"
        )

    def save(self, rule: Rule) -> None:
        check_rule(rule)
        self._put(key := (rule.type, rule.name), (*self.versions(key)[:-1], rule))

    def remove(self, key: EventKey) -> None:
        self._put(key, ())

    def _put(self, key: EventKey, rules: Versions) -> None:
        self.draft.put(key, self.published.get(key, ()), rules)
        self._drafts[self._slot] = self.draft

    def discard(self) -> None:
        self._drafts.pop(self._slot, None)
