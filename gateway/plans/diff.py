"""What changed between two plans, and whether an event that was valid may now violate."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from gateway.plans.diff_schemas import ITEM, Difference, TooIntricate, differences, reworded
from gateway.plans.outline import Outline, Outliner
from gateway.plans.sections import fields_of
from gateway.validation.model import Plan, Rule, Schema, newest, rules_by_event

_Versions = dict[int, Rule]
_NOTES = ("display_name", "description", "tags", "category")


class Change(msgspec.Struct, frozen=True):
    event: str  # a track call's name, "(identify)" and so on, or "" for the plan
    property: str  # a path like products[].sku, or "" for the event
    kind: Literal["added", "removed", "changed"]
    detail: str
    breaking: bool

    def __str__(self) -> str:
        place = ", ".join(filter(None, (self.event, self.property))) or "the plan"
        mark = " (breaking)" if self.breaking else ""
        return " ".join(f"{self.kind} {place}: {self.detail}{mark}".splitlines())


def diff_plans(old: Plan, new: Plan) -> list[Change]:
    """Empty only if both plans give every event the same verdict and have the same notes.

    A plan's id, name and version are not compared, and nor is how a rule is spelt.
    """
    changes = []
    if old.description != new.description:
        detail = reworded("description", old.description or None, new.description or None)
        changes.append(Change("", "", "changed", detail, False))
    before, after = rules_by_event(old), rules_by_event(new)
    for key in before | after:
        was, now = before.get(key), after.get(key)
        if was and now:
            changes += _event_changes(was, now)
        elif was:
            changes.append(_presence(newest(was), "removed", new))
        elif now:
            changes.append(_presence(newest(now), "added", old))
    for name in sorted(old.exempt_events - new.exempt_events):
        breaking = ("track", name) not in after
        changes.append(Change(name, "", "changed", "no longer exempt from planning", breaking))
    for name in sorted(new.exempt_events - old.exempt_events):
        changes.append(Change(name, "", "changed", "now exempt from planning", False))
    return changes


def event_label(rule: Rule) -> str:
    return rule.name if rule.type == "track" else f"({rule.type})"


def path_text(steps: tuple[str, ...]) -> str:
    return "".join(step if step == ITEM else f".{step}" for step in steps).removeprefix(".")


def rule_changes(old: Rule, new: Rule) -> list[Change]:
    """The changes from one rule to another, leaving their event versions aside."""
    # `==` takes true for 1, which an enum does not.
    if old is new or (old == new and msgspec.json.encode(old) == msgspec.json.encode(new)):
        return []
    event = event_label(new)
    try:
        changes = list(_schema_changes(old, new))
    except (TooIntricate, RecursionError):
        changes = [Change(event, "", "changed", "its rules are too intricate to compare", True)]
    for note in _NOTES:
        was, now = getattr(old, note) or None, getattr(new, note) or None
        if was != now:
            detail = reworded(note.replace("_", " "), was, now)
            changes.append(Change(event, "", "changed", detail, False))
    return list(dict.fromkeys(changes))


def _presence(rule: Rule, kind: Literal["added", "removed"], without: Plan) -> Change:
    passes_without = rule.type != "track" or rule.name in without.exempt_events
    if kind == "added":
        detail = "now checked; any call passed before" if passes_without else "now planned"
    else:
        detail = "no longer checked" if passes_without else "now unplanned"
    return Change(event_label(rule), "", kind, detail, passes_without == (kind == "added"))


def _event_changes(before: _Versions, after: _Versions) -> Iterator[Change]:
    if len(before) == len(after) == 1:
        [old], [new] = before.values(), after.values()
        if old.version != new.version:
            detail = reworded("event version", old.version or None, new.version or None)
            yield Change(event_label(new), "", "changed", detail, False)
        yield from rule_changes(old, new)
        return
    for version in sorted(before.keys() | after.keys()):
        old, new = before.get(version) or newest(before), after.get(version) or newest(after)
        if old.version == new.version == version:
            for change in rule_changes(old, new):
                yield msgspec.structs.replace(change, detail=f"{change.detail} (version {version})")
            continue
        # A call that names no version gets the oldest, and one that names an unknown the newest.
        moves = [(old, new)] + [
            (before[end(before)], after[end(after)])
            for end in (min, max)
            if version in (end(before), end(after))
        ]
        breaking = any(change.breaking for move in moves for change in rule_changes(*move))
        kind: Literal["added", "removed"] = "added" if version in after else "removed"
        yield Change(event_label(new), "", kind, f"event version {version}", breaking)


def _schema_changes(old: Rule, new: Rule) -> Iterator[Change]:
    event = event_label(new)
    (was, old_fields), (now, new_fields) = fields_of(old), fields_of(new)
    if was != now and old_fields and new_fields:
        yield Change(event, "", "changed", f"judges {now} instead of {was}", True)
        outlines = Outliner(old.schema)(old_fields), Outliner(new.schema)(new_fields)
        yield from _placed(event, now, differences(*outlines, tuple(now.split("."))))
        return
    section = now if new_fields else was
    yield from _placed(event, section, differences(_message(old.schema), _message(new.schema)))
    before, after = old.schema_without_traits, new.schema_without_traits
    if before is not None and after is not None:
        yield from _placed(event, "context.traits", differences(_message(before), _message(after)))
    elif before is not None or after is not None:
        word = "no longer" if after is None else "now"
        detail = f"a call without traits is {word} judged by its context.traits"
        yield Change(event, "", "changed", detail, True)


def _message(schema: Schema) -> Outline:
    outline = Outliner(schema)(schema)
    if "object" not in outline.types:
        return outline
    # A message is always an object. The copy leaves the type to references to the whole rule.
    rules = {key: value for key, value in outline.rules.items() if key != "type"}
    return Outline(schema, rules, outline.notes)


def _placed(event: str, section: str, found: list[Difference]) -> Iterator[Change]:
    """`found` in a whole message, with paths that start at the section."""
    prefix = tuple(section.split("."))
    size = len(prefix)
    required = {d.breaking for d in found if d.topic == "required" and d.path[:-1] == prefix}
    for path, kind, detail, breaking, topic in found:
        of_section = path == prefix[: len(path)]
        if of_section and topic in ("type", "required") and required & {True, breaking}:
            continue  # a section is needed just when one of its properties is
        if path[:size] == prefix and (
            path[size:] or topic not in ("type", "required", "properties")
        ):
            yield Change(event, path_text(path[size:]), kind, detail, breaking)
        else:
            where = f"the message's {path_text(path)}" if path else "the message"
            verb = "" if kind == "changed" else f" {kind}"
            yield Change(event, "", "changed", f"{where}{verb}: {detail}", breaking)
