"""Segment Protocols plans: from the Config API, the Public API and Typewriter."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from gateway.documents.document import Document
from gateway.documents.problems import Place, choose_from
from gateway.names import PLANNED_TYPES
from gateway.plans import sections, vendor
from gateway.plans.segment_schemas import bare, closed, is_trivial, merged
from gateway.plans.vendor import Notes
from gateway.validation.dialect import DEFINITIONS
from gateway.validation.model import Plan, Rule, Schema

_COMMON = "common"
_KINDS = (*PLANNED_TYPES, _COMMON)


class _Entry(NamedTuple):
    place: Place  # of the schema
    kind: str
    name: Any
    schema: Any
    version: Any = None
    description: Any = None


def read(document: Document, default_name: str, notes: Notes) -> Plan:
    top = document.value if isinstance(document.value, dict) else {}
    is_legacy = isinstance(top.get("rules"), dict)
    entries = _legacy_entries(document, notes) if is_legacy else _listed_entries(document, notes)
    found = [rule for entry in entries if (rule := _rule(document, entry, notes))]
    common: Schema = {}
    rules: list[Rule] = []
    calls: dict[tuple[str, int], Rule] = {}
    growth = vendor.Growth(document.file)

    def joined(rule: Rule, other: Schema) -> Schema:
        growth.add(len(msgspec.json.encode(other)))
        return _joined(document, rule, other)

    for rule in found:
        if rule.type == _COMMON:
            common = joined(rule, common)
        elif rule.name:
            rules.append(rule)
        elif earlier := calls.get((rule.type, rule.version)):
            # A call has one rule here, so traits that come in several are gathered.
            calls[rule.type, rule.version] = replace(earlier, schema=joined(rule, earlier.schema))
        else:
            calls[rule.type, rule.version] = rule
    rules = vendor.first_of_each([*rules, *calls.values()], notes)
    ruleless: list[Rule] = []
    if not is_trivial(common):
        rules = [replace(rule, schema=joined(rule, common)) for rule in rules]
        planned = {rule.type for rule in rules}
        ruleless = [Rule(type=k, schema=common) for k in PLANNED_TYPES[1:] if k not in planned]
        notes.add("the common rule", "copied into every rule; unplanned events are not held to it")
    rules = [_closed(document, rule) for rule in rules]
    return vendor.plan_of(top, default_name, rules + ruleless)


def _legacy_entries(document: Document, notes: Notes) -> Iterator[_Entry]:
    for key, value in document.value["rules"].items():
        place = ("rules", key)
        if not value:
            continue
        if key == "events" and isinstance(value, list):
            for index, event in enumerate(value):
                get = (event if isinstance(event, dict) else {}).get
                at = (*place, index, "rules")
                yield _Entry(
                    at, "track", get("name"), get("rules"), get("version"), get("description")
                )
        elif key == "events":
            document.report(place, "this is not a list", "list the events in [ ]")
        elif key == "global" or key in PLANNED_TYPES[1:]:
            yield _Entry(place, _COMMON if key == "global" else key, "", value)
        elif key in ("identify_traits", "group_traits"):
            notes.add(f'"{key}"', "left out; traits are read from the identify and group rules")
        else:
            fix = choose_from(key, ("events", "global", *PLANNED_TYPES[1:]))
            document.report(place, f'"{key}" is not part of a Segment plan', fix)


def _listed_entries(document: Document, notes: Notes) -> Iterator[_Entry]:
    value = document.value
    place: Place = ()
    for key in ("data", "rules"):
        if isinstance(value, dict) and isinstance(value.get(key), dict | list):
            if isinstance(paging := value.get("pagination"), dict) and paging.get("next"):
                notes.add("the plan", "this is one page of its rules; later pages are missing")
            value, place = value[key], (*place, key)
    for index, rule in enumerate(value):
        get = (rule if isinstance(rule, dict) else {}).get
        kind, name, schema = get("type"), get("key"), get("jsonSchema")
        if isinstance(schema, dict) and isinstance(mark := schema.get("eventMetadata"), dict):
            kind, name = kind or mark.get("type"), name or mark.get("name")
            schema = _whole_message(str(kind).lower(), schema)
        kind = str(kind or "track").lower()
        yield _Entry((*place, index, "jsonSchema"), kind, name, schema, get("version"))


def _whole_message(kind: str, flat: Schema) -> Schema:
    """Typewriter keeps only the schema of the properties."""
    section = sections.USUAL.get(kind, "properties")
    lifted = ("$schema", "description", "labels", "eventMetadata", *DEFINITIONS)
    fields = {keyword: value for keyword, value in flat.items() if keyword not in lifted}
    message = {"type": "object", "properties": {section: fields}}
    needed = {"required": [section]} if fields.get("required") else {}
    return message | needed | {keyword: flat[keyword] for keyword in lifted if keyword in flat}


def _rule(document: Document, entry: _Entry, notes: Notes) -> Rule | None:
    kind, name, parent = entry.kind, entry.name or "", entry.place[:-1]
    if kind == "alias" or (kind in ("page", "screen") and name):
        why = "alias calls are not validated" if kind == "alias" else f"one rule judges all {kind}s"
        notes.add(f'the {kind} rule "{name}"' if name else "the alias rule", f"left out; {why}")
        return None
    if kind not in _KINDS:
        document.report(parent, f'unknown type "{kind}"', choose_from(kind, _KINDS))
        return None
    if not isinstance(entry.schema, dict):
        document.report(parent, f'a rule needs "{entry.place[-1]}"', "give it a JSON Schema")
        return None
    if kind == "track" and not (name and isinstance(name, str)):
        document.report(parent, "a track rule needs its event's name", "add the one SDKs send")
        return None
    name = name if kind == "track" else ""
    label = vendor.label_of(kind, name)
    notes.check_name(label, name)
    schema = vendor.tidied(entry.schema, label, notes)
    if not vendor.is_enforceable(document, entry.place, label, schema):
        return None
    version = "0" if entry.version is None else str(entry.version).removesuffix(".0")
    if not (version.isascii() and version.isdecimal() and len(version) < 19):
        document.report(
            parent, f'the version "{version}" is not a whole number', "write it like 2", label
        )
        return None
    if tags := _tags(schema.get("labels")):
        notes.add_once(label, '"labels" are kept as tags')
    return Rule(
        type=kind,
        name=name,
        schema=bare(schema),
        description=str(entry.description or schema.get("description") or ""),
        tags=tags,
        version=int(version),
    )


def _tags(labels: Any) -> tuple[str, ...]:
    pairs = labels.items() if isinstance(labels, dict) else ()
    return tuple(
        f"{key}:{value}"
        for key, values in pairs
        for value in (values if isinstance(values, list) else [values])
    )


def _joined(document: Document, rule: Rule, other: Schema) -> Schema:
    for keyword in DEFINITIONS:
        for name, own in rule.schema.get(keyword, {}).items():
            if other.get(keyword, {}).get(name, own) != own:
                cause = f'a rule that applies as well gives "{keyword}/{name}" another meaning'
                document.report((), cause, "rename one", vendor.label_of(rule.type, rule.name))
    schema: Schema = merged(rule.schema, other)
    return schema


def _closed(document: Document, rule: Rule) -> Rule:
    # Merging moves parts, so each reference is checked again.
    label = vendor.label_of(rule.type, rule.name)
    refers = b'"$ref"' in msgspec.json.encode(rule.schema)
    if refers and not vendor.is_enforceable(document, (), label, rule.schema):
        return rule
    return replace(rule, schema=closed(rule.schema, sections.USUAL[rule.type]))
