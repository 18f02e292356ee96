"""Which events of a plan use which property, and which of them its sources have reported."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from gateway.events.record import EventKey
from gateway.events.times import format_time
from gateway.fields.paths import EACH, FieldPath
from gateway.plans.editing import properties_of
from gateway.quality.auditor import Auditor
from gateway.store import audit
from gateway.validation.model import Rule

_Known = dict[int, tuple[Rule, list[FieldPath]]]  # holding the rule keeps its `id` its own


@dataclass
class Reports:
    auditor: Auditor
    seen: dict[EventKey, audit.Reported]

    @classmethod
    async def of(cls, auditor: Auditor, sources: list[str]) -> "Reports":
        if not sources:
            return cls(auditor, {})
        await auditor.catch_up()
        found = await auditor.db.run(audit.reported, sources)
        return cls(auditor, {(one.type, one.name): one for one in found})

    def last(self, key: EventKey) -> str | None:
        return format_time(self.seen[key].last) if key in self.seen else None

    async def paths(self, events: Iterable[EventKey]) -> defaultdict[FieldPath, set[EventKey]]:
        """Which of `events` each property has been sent with."""
        keys = {id_: key for key in events if key in self.seen for id_ in self.seen[key].ids}
        uses = await self.auditor.db.run(audit.events_by_path, list(keys)) if keys else []
        return defaultdict(set, {use.path: {keys[id_] for id_ in use.events} for use in uses})


def paths_of(rule: Rule) -> list[FieldPath]:
    return [path for path in properties_of(rule) if path[-1] is not EACH]


@lru_cache(maxsize=8)
def _known(_plan_id: str) -> _Known:
    return {}


async def events_by_property(plan_id: str, rules: list[Rule]) -> dict[FieldPath, list[EventKey]]:
    """Rules never change, so each is read once, and not at every keystroke of a search."""
    known = _known(plan_id)
    now = {id(rule): known[id(rule)] for rule in rules if id(rule) in known}
    if unread := [rule for rule in rules if id(rule) not in now]:
        now |= await asyncio.to_thread(lambda: {id(r): (r, paths_of(r)) for r in unread})
    known.clear()
    known |= now
    found: defaultdict[FieldPath, list[EventKey]] = defaultdict(list)
    for rule, paths in now.values():
        key = (rule.type, rule.name)
        for path in paths:
            found[path].append(key)
    return found
