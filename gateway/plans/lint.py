"""Rules that load, yet cannot do what their author meant."""

import re
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from gateway.plans.diff import event_label, path_text
from gateway.plans.diff_schemas import ITEM, listing, type_words
from gateway.plans.outline import Outline, Outliner, variant_of
from gateway.plans.sections import fields_of
from gateway.validation.model import Plan
from gateway.validation.patterns import Budget, compile_pattern

_Path = tuple[str, ...]
_Fault = tuple[str, str, str]  # the rule's code, the message and the fix

_SEPARATORS = re.compile(r"[\s_-]+")
_STRAY = re.compile(r"^\s|\s$|\s\s|[^\S ]|[\u200b\ufeff]")
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]")
_TYPE_OF = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array"}
_RANGES = (
    *(("minLength", "maxLength"), ("minItems", "maxItems"), ("minProperties", "maxProperties")),
    *((a, b) for a in ("minimum", "exclusiveMinimum") for b in ("maximum", "exclusiveMaximum")),
)
_JUDGES = {
    **dict.fromkeys(("pattern", "minLength", "maxLength"), ("string",)),
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), ("number", "integer")),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), ("number", "integer")),
    **dict.fromkeys(("items", "minItems", "maxItems", "uniqueItems"), ("array",)),
    **dict.fromkeys(("properties", "required"), ("object",)),
}


class Finding(msgspec.Struct, frozen=True):
    event: str  # as in `diff.Change`
    property: str
    rule: str  # a stable code
    message: str
    fix: str


def lint_plan(plan: Plan) -> list[Finding]:
    findings: list[Finding] = []
    seen: set[tuple[str, str, int]] = set()
    # Where each spelling is used, by what twins have in common.
    events: defaultdict[str, dict[str, None]] = defaultdict(dict)
    names: defaultdict[_Path, dict[str, list[tuple[str, _Path]]]] = defaultdict(dict)
    for rule in plan.rules:
        event = event_label(rule)
        if (key := (rule.type, rule.name, rule.version)) in seen:
            message = "it has a second rule, which is never used"
            findings.append(Finding(event, "", "duplicate-event", message, "merge the two"))
            continue
        seen.add(key)
        if rule.type == "track":
            events[_stem(rule.name)][rule.name] = None
            findings += (Finding(event, "", *fault) for fault in _name_faults(rule.name))
        for path, outline in _values(Outliner(rule.schema)(fields_of(rule)[1])):
            for at, fault in _faults(path, outline):
                findings.append(Finding(event, path_text(at), *fault))
            for name in _declared(outline):
                uses = names[*map(_stem, path), _stem(name)].setdefault(name, [])
                uses.append((event, (*path, name)))
    for usual, *others in events.values():
        findings += (Finding(name, "", *_twin(f'the event "{usual}"')) for name in others)
    for spellings in names.values():
        usual, *others = sorted(spellings, key=lambda name: -len(spellings[name]))
        twin = _twin(f'"{usual}" in {spellings[usual][0][0]}')
        for name in others:
            event, path = spellings[name][0]
            findings.append(Finding(event, path_text(path), *twin))
    return list(dict.fromkeys(findings))


def _stem(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


def _twin(other: str) -> _Fault:
    return "near-twin", f"it differs from {other} only in case or spacing", "use one spelling"


def _name_faults(name: str) -> Iterator[_Fault]:
    if not name.strip():
        yield "empty-name", "the name is empty", "name it, or remove it"
    elif _STRAY.search(name):
        tidy = " ".join(re.sub("[\u200b\ufeff]", "", name).split())
        yield "stray-space", f"the name {name!r} has a stray space", f'rename it "{tidy}"'


def _values(fields: Outline) -> Iterator[tuple[_Path, Outline]]:
    """Each value that the section describes. A shared definition comes once."""
    seen = {fields}
    found: list[tuple[_Path, Outline]] = [((), fields)]
    for path, outline in found:
        yield path, outline
        for part in _describing(outline):
            inner = list(part.rules.get("properties", {}).items())
            inner += [(ITEM, part.rules["items"])] if "items" in part.rules else []
            for step, child in inner:
                if child not in seen:
                    seen.add(child)
                    found.append(((*path, step), child))


def _describing(outline: Outline) -> list[Outline]:
    """The parts that say what a value is, as against those that test it."""
    parts = list(outline.parts())
    tests = {part.rules.get("if") for part in parts}
    return [part for part in parts if part not in tests]


def _declared(outline: Outline) -> dict[str, None]:
    """The properties that somebody planned; SDK presets are a bare `true`."""
    members = (part.rules.get("properties", {}) for part in _describing(outline))
    return {name: None for some in members for name in some if some[name].source is not True}


def _faults(path: _Path, outline: Outline) -> Iterator[tuple[_Path, _Fault]]:
    parts = _describing(outline)
    for name in _declared(outline):
        yield from (((*path, name), fault) for fault in _name_faults(name))
    listed = {name for part in parts for name in part.rules.get("properties", ())}
    patterns = [
        compile_pattern(p) for part in parts for p in part.rules.get("patternProperties", ())
    ]
    for part in parts:
        yield from ((path, fault) for fault in _value_faults(part))
        for name in part.rules.get("required", ()):
            if name not in listed and not any(p.search(name, Budget()) for p in patterns):
                effect = "so no event can pass" if outline.is_closed else "so any value passes"
                message = f"it is required but not declared, {effect}"
                yield (*path, name), ("required-undeclared", message, "declare it, or drop it")
        if (variant := variant_of(part)) and not variant[2]:
            name, values, _ = variant
            known = outline.rules.get("properties", {}).get(name)
            allowed = set(known.rules.get("enum", values) if known else values)
            if never := [value for value in values if value not in allowed]:
                message = f"a variant waits for {listing(never)}, which it may never be"
                yield (*path, name), ("dead-variant", message, "allow the value, or drop the case")


def _value_faults(outline: Outline) -> Iterator[_Fault]:
    rules, types = outline.rules, outline.types
    if rules.get("enum") == []:
        yield "empty-enum", "the list of values is empty", "list the values, or remove it"
    if misfits := [value for value in rules.get("enum", ()) if not _fits(value, types)]:
        message = f"{listing(misfits)} can never pass as {type_words(outline)}"
        yield "enum-type", message, "correct the values or the type"
    if (pattern := rules.get("pattern")) == "":
        yield "empty-pattern", "the pattern is empty, so any text passes", "write it, or remove it"
    elif pattern and _is_loose_list(pattern):
        message = f"the pattern {pattern} also passes text that only contains one of its values"
        yield "unanchored-list", message, "use an enum, or write it as ^(a|b)$"
    for low, high in _RANGES:
        if low in rules and high in rules:
            is_strict = "exclusive" in low + high
            if rules[low] > rules[high] or (is_strict and rules[low] == rules[high]):
                message = f"nothing fits {low} {rules[low]} and {high} {rules[high]}"
                yield "empty-range", message, "swap or correct them"
    for keyword in rules:
        if keyword in _JUDGES and types.isdisjoint(_JUDGES[keyword]):
            message = f'"{keyword}" says nothing about a value of type {type_words(outline)}'
            yield "idle-keyword", message, "remove it, or correct the type"


def _fits(text: str, types: frozenset[str]) -> bool:
    value = msgspec.json.decode(text)
    kind = "null" if value is None else _TYPE_OF.get(type(value), "object")
    is_whole = kind == "number" and value.is_integer()
    if kind == "integer" or is_whole:
        return not types.isdisjoint(("integer", "number"))
    return kind in types


def _is_loose_list(pattern: str) -> bool:
    """Whether it lists plain values, like `a|b`, `(a|b)` or `^a|b$`, without anchoring each."""
    text = _ESCAPE_OR_CLASS.sub("x", pattern)
    if group := re.fullmatch(r"(\^?)\((?:\?:)?([^()]*)\)(\$?)", text):
        if group[1] and group[3]:
            return False
        options = [group[1] + option + group[3] for option in group[2].split("|")]
    elif "(" in text:
        return False
    else:
        options = text.split("|")
    return len(options) > 1 and not all(o.startswith("^") and o.endswith("$") for o in options)
