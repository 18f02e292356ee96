"""How two outlines differ. A difference is called breaking unless it is shown not to be."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from gateway.plans.notes import ENTITY, PII
from gateway.plans.outline import ANY_TYPE, ANYTHING, Outline, children, spelt, variant_of
from gateway.validation.dialect import TYPES
from gateway.validation.patterns import Budget, compile_pattern

Kind = Literal["added", "removed", "changed"]
ITEM, OTHERS = "[]", "*"  # the steps of a path that are not a property's name

_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_VALUES = (*_LOWER, *_UPPER, "pattern", "format", "multipleOf", "uniqueItems", "const")
_OPAQUE = ("not", "oneOf", "contains", "propertyNames", "prefixItems", "dependentSchemas")
_WORDS = {
    "minLength": "minimum length",
    "maxLength": "maximum length",
    "exclusiveMinimum": "exclusive minimum",
    "exclusiveMaximum": "exclusive maximum",
    "minItems": "minimum of items",
    "maxItems": "maximum of items",
    "minProperties": "minimum of properties",
    "maxProperties": "maximum of properties",
    "multipleOf": "multiple of",
    "uniqueItems": "unique items",
    "const": "fixed value",
    "title": "display name",
    "x-tags": "tags",
    "x-update-method": "update method",
    ENTITY: "entity",
    PII: "personal data",
}
_canonical = msgspec.json.Encoder(order="sorted").encode
_MAX_STEPS = 100_000  # definitions that share definitions can unfold without bound


class TooIntricate(Exception):
    """The schemas unfold into more parts than are worth comparing."""


class Difference(NamedTuple):
    path: tuple[str, ...]
    kind: Kind
    detail: str
    breaking: bool
    topic: str  # the keyword


class _At(NamedTuple):
    path: tuple[str, ...] = ()
    when: str = ""
    # Under `not`, `if` and the like, allowing more can make the whole rule allow less.
    inverted: bool = False
    # The old and new schemas that hold these ones and judge the same value.
    around: tuple[tuple[Outline, Outline], ...] = ()

    def found(self, topic: str, kind: Kind, detail: str, breaking: bool) -> Difference:
        return Difference(self.path, kind, detail + self.when, breaking or self.inverted, topic)

    def below(self, step: str) -> "_At":
        return self._replace(path=(*self.path, step), around=())

    @property
    def is_watched(self) -> bool:
        """Whether an `unevaluatedProperties` further out relies on what is declared here."""
        return any("unevaluatedProperties" in new.rules for _, new in self.around)


def differences(old: Outline, new: Outline, path: tuple[str, ...] = ()) -> list[Difference]:
    return list(_Comparison().compare(old, new, _At(path)))


def type_words(outline: Outline) -> str:
    if outline.types == ANY_TYPE:
        return "any"
    return " or ".join(name for name in TYPES if name in outline.types) or "nothing"


def reworded(word: str, old: Any, new: Any) -> str:
    """The detail of a value that changed. `None` is a value that is not there."""
    if old is None:
        return f"{word} set to {_short(new)}"
    if new is None:
        return f"{word} removed (was {_short(old)})"
    return f"{word} changed from {_short(old)} to {_short(new)}"


def listing(values: list[str]) -> str:
    return ", ".join(values[:8]) + (f" and {len(values) - 8:,} more" if values[8:] else "")


def _short(value: Any) -> str:
    text = spelt(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


class _Comparison:
    def __init__(self) -> None:
        self._open: set[tuple[Outline, Outline, bool]] = set()
        self._steps = 0

    def compare(self, old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise TooIntricate
        if _is_same(old.source, new.source):
            return
        key = (old, new, at.inverted)
        if key in self._open and not at.around:  # a type that holds itself
            return
        if not at.around:
            self._open.add(key)
        yield from _values(old, new, at)
        yield from self._members(old, new, at)
        yield from self._patterns(old, new, at)
        yield from self._rest(old, new, at)
        if "items" in old.rules or "items" in new.rules:
            yield from self.compare(*_both(old, new, "items", ANYTHING), at.below(ITEM))
        inside = at._replace(around=(*at.around, (old, new)))
        yield from self._condition(old, new, inside)
        yield from self._parts(old, new, inside)
        yield from self._opaque(old, new, inside)
        yield from _notes(old, new, at)
        if not at.around:
            self._open.remove(key)

    def _members(self, old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
        before, after = _both(old, new, "properties", {})
        needed, needs = map(dict.fromkeys, _both(old, new, "required", ()))
        is_limited = _limits_others(new) or at.is_watched
        for name in before | after | needed | needs:
            here, was, now = at.below(name), before.get(name), after.get(name)
            topic = "properties" if (name in needed) == (name in needs) else "required"
            newly_needed = name in needs and name not in needed
            if was and now:
                yield from self.compare(was, now, here)
            elif now and not (_is_filler(now, at) and not _limits_others(old) and not at.around):
                holders = (old, *(outer for outer, _ in at.around))
                narrows = bool(now.rules) and not any(_forbids(h, name) for h in holders)
                detail = f"{'required' if name in needs else 'optional'}, {type_words(now)}"
                if narrows and not newly_needed:
                    detail += "; any value passed before"
                yield here.found(topic, "added", detail, narrows or newly_needed)
                continue
            elif was and not (_is_filler(was, at) and not is_limited and not at.around):
                detail = "now unplanned" if is_limited else "no longer checked"
                yield here.found(topic, "removed", detail, is_limited or newly_needed)
                continue
            if topic == "required":
                detail = "now required" if newly_needed else "no longer required"
                yield here.found(topic, "changed", detail, newly_needed)

    def _patterns(self, old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
        before, after = _both(old, new, "patternProperties", {})
        for pattern in before | after:
            here, was, now = at.below(f"/{pattern}/"), before.get(pattern), after.get(pattern)
            if was and now:
                yield from self.compare(was, now, here)
            elif now and (now.rules or now.notes or _limits_others(old) or at.around):
                yield here.found("patterns", "added", "names that match", bool(now.rules))
            elif was and (was.rules or was.notes or _limits_others(new) or at.around):
                breaking = _limits_others(new) or at.is_watched
                yield here.found("patterns", "removed", "names that match", breaking)

    def _rest(self, old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
        was, now = old.rest, new.rest
        # Saying "anything" outright plans every property for the schemas around this one.
        plans_less = at.is_watched and was is not None and now is None
        # Only `unevaluatedProperties` spares what variants declare.
        spares, spared = ("unevaluatedProperties" in side.rules for side in (new, old))
        if old.is_closed != new.is_closed:
            detail = f"unplanned properties are now {'refused' if new.is_closed else 'allowed'}"
            breaking = new.is_closed or plans_less or (spared and _limits_others(new))
            yield at.found("rest", "changed", detail, breaking)
            return
        if was or now:
            yield from self.compare(was or ANYTHING, now or ANYTHING, at.below(OTHERS))
        if at.is_watched and (was is None) != (now is None):
            detail = f"other properties {'no longer' if plans_less else 'now'} count as planned"
            yield at.found("rest", "changed", detail, plans_less)
        elif spares != spared and _limits_others(old) and _limits_others(new):
            side = new if spares else old
            if any(_declares(part) for part in side.parts() if part is not side):
                word = "now" if spares else "no longer"
                detail = f"the properties of variants {word} count as planned"
                yield at.found("rest", "changed", detail, spared)

    def _condition(self, old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
        was, now = _both(old, new, "if", None)
        if not (was or now):
            return
        when = _when(new if now else old)
        if not was:
            yield at.found("if", "added", f"variant {when}", False)
        elif not now:
            yield at.found("if", "removed", f"variant {when}", at.is_watched)
        elif changes := list(self.compare(was, now, at._replace(inverted=True))):
            if _when(old) == when:
                yield from changes
            else:
                yield at.found("if", "changed", f"the variant {_when(old)} is now {when}", True)
        for branch, words in (("then", when), ("else", f"except {when}")):
            if branch in old.rules or branch in new.rules:
                inner = at._replace(when=f"{at.when} ({words})")
                yield from self.compare(*_both(old, new, branch, ANYTHING), inner)

    def _parts(self, old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
        for was, now in _paired(*_both(old, new, "allOf", [])):
            for change in self.compare(was or ANYTHING, now or ANYTHING, at):
                if (was and now) or change.topic != "note":
                    yield change
        before, after = _both(old, new, "anyOf", [])
        if before and after:
            for was, now in _paired(before, after):
                if was and now:
                    yield from self.compare(was, now, at)
                elif part := was or now:
                    detail = f"alternative {type_words(part)} {'removed' if was else 'added'}"
                    yield at.found("anyOf", "changed", detail, bool(was))
        elif before or after:
            detail = f"{'now' if after else 'no longer'} limited to a list of alternatives"
            yield at.found("anyOf", "changed", detail, bool(after) or at.is_watched)

    def _opaque(self, old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
        for keyword in _OPAQUE:
            if keyword not in old.rules and keyword not in new.rules:
                continue
            before, after = (dict(children(value)) for value in _both(old, new, keyword, None))
            if before.keys() != after.keys():
                verb = "changed" if before and after else "added" if after else "removed"
                breaking = bool(after) or at.is_watched
                yield at.found(keyword, "changed", f'the "{keyword}" rule was {verb}', breaking)
                continue
            inner = at._replace(inverted=True, when=f'{at.when} (in "{keyword}")')
            if keyword in ("contains", "propertyNames", "prefixItems"):
                inner = inner._replace(around=())
            for key, part in before.items():
                yield from self.compare(part, after[key], inner)


def _is_same(old: Any, new: Any) -> bool:
    """`==` takes true for 1, and the target of a reference may have changed."""
    if old != new:
        return False
    text = _canonical(old)
    return b'"$ref"' not in text and text == _canonical(new)


def _both(old: Outline, new: Outline, keyword: str, default: Any) -> tuple[Any, Any]:
    return old.rules.get(keyword, default), new.rules.get(keyword, default)


def _values(old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
    if old.types != new.types:
        allowed = new.types | {"integer"} if "number" in new.types else new.types
        detail = f"type changed from {type_words(old)} to {type_words(new)}"
        yield at.found("type", "changed", detail, not old.types <= allowed)
    before, after = _both(old, new, "enum", None)
    if before and after:
        for ours, theirs, word in ((before, set(after), "no longer"), (after, set(before), "now")):
            if values := [value for value in ours if value not in theirs]:
                detail = f"{word} allows {listing(values)}"
                yield at.found("enum", "changed", detail, ours is before)
    elif before or after:
        detail = f"{'now' if after else 'no longer'} limited to {listing(before or after)}"
        yield at.found("enum", "changed", detail, bool(after))
    for keyword in _VALUES:
        if keyword not in old.rules and keyword not in new.rules:
            continue
        was, now = _both(old, new, keyword, None)
        if keyword in old.rules and keyword in new.rules:
            if spelt(was) == spelt(now):
                continue
            looser = (keyword in _LOWER and now < was) or (keyword in _UPPER and now > was)
        else:
            looser = keyword in old.rules
        detail = reworded(_WORDS.get(keyword, keyword), was, now)
        yield at.found(keyword, "changed", detail, not looser)


def _notes(old: Outline, new: Outline, at: _At) -> Iterator[Difference]:
    for key in old.notes | new.notes:
        was, now = old.notes.get(key), new.notes.get(key)
        if spelt(was) != spelt(now):
            detail = reworded(_WORDS.get(key, key), was, now) + at.when
            yield Difference(at.path, "changed", detail, False, "note")


def _limits_others(outline: Outline) -> bool:
    return outline.rest is not None and bool(outline.rest.rules)


def _declares(outline: Outline) -> bool:
    return bool(outline.rest) or not outline.rules.keys().isdisjoint(
        ("properties", "patternProperties")
    )


def _is_filler(outline: Outline, at: _At) -> bool:
    """An SDK preset, or a part of the message that a vendor lists without a word about it."""
    return outline.source is True or not (at.path or outline.rules or outline.notes)


def _forbids(outline: Outline, name: str) -> bool:
    """Whether no value that satisfies `outline` has the property."""
    if not outline.is_closed:
        return False
    for part in outline.parts() if "unevaluatedProperties" in outline.rules else [outline]:
        patterns = map(compile_pattern, part.rules.get("patternProperties", ()))
        if (
            name in part.rules.get("properties", ())
            or (part is not outline and part.rest)
            or any(pattern.search(name, Budget()) is not False for pattern in patterns)
        ):
            return False
    return True


def _when(part: Outline) -> str:
    if not (variant := variant_of(part)):
        return "when its condition holds"
    name, values, negated = variant
    return f"when {name} is {'not ' if negated else ''}{listing(sorted(values))}"


def _paired(
    before: list[Outline], after: list[Outline]
) -> Iterator[tuple[Outline | None, Outline | None]]:
    """Each part with the one that it most likely became. Any pairing is sound."""

    def by_text(part: Outline) -> list[Any]:
        return [spelt(part.source)]

    def by_case(part: Outline) -> list[Any]:
        if not (variant := variant_of(part)):
            return [None]
        name, values, negated = variant
        return [name] if negated else [(name, value) for value in values]

    left, right = dict(enumerate(before)), dict(enumerate(after))
    for keys_of in (by_text, by_case):
        waiting: dict[Any, list[int]] = {}
        for index, part in right.items():
            for key in keys_of(part):
                waiting.setdefault(key, []).append(index)
        for index, part in list(left.items()):
            matches = (i for key in keys_of(part) for i in waiting.get(key, ()) if i in right)
            if (match := next(matches, None)) is not None:
                yield left.pop(index), right.pop(match)
    yield from ((part, None) for part in left.values())
    yield from ((None, part) for part in right.values())
