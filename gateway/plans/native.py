"""Our own YAML form of a plan, for analysts to read and write."""

from typing import Any

from gateway.documents.document import Document
from gateway.documents.problems import Place
from gateway.documents.shapes import read_shape
from gateway.names import PLANNED_TYPES
from gateway.plans import presets, sections
from gateway.plans.native_properties import SchemaWriter
from gateway.plans.native_shape import Event, PlanFile
from gateway.validation.authority import Authority
from gateway.validation.dialect import TYPES, find_problems
from gateway.validation.model import Plan, Rule, Schema
from gateway.validation.variants import VARIANT


def read(document: Document, default_name: str) -> Plan:
    if not document.value:
        document.report((), "the plan is empty", 'start it with "events:"; see docs/plans.md')
    file = read_shape(document, PlanFile)
    reader = _RuleReader(document, file)
    specs = [("track", name, spec) for name, spec in file.events.items()]
    specs += [(kind, "", spec) for kind in PLANNED_TYPES[1:] if (spec := getattr(file, kind))]
    rules = [rule for entry in specs for rule in reader.versions(*entry)]
    name = file.name or default_name
    usual_exempt = presets.EVENTS if file.sdk_presets else ()
    return Plan(
        id=file.id or name,
        name=name,
        version=file.version,
        description=file.description,
        rules=tuple(rules),
        exempt_events=frozenset(usual_exempt if file.exempt_events is None else file.exempt_events),
    )


class _RuleReader:
    def __init__(self, document: Document, file: PlanFile) -> None:
        self._document, self._file = document, file
        self._writer = SchemaWriter(document, file.types)
        # Written once here, so that even a part that no rule uses has its problems reported.
        self._common = {o: self._writer.members(file.common, ("common",), o) for o in (False, True)}
        for name in file.types:
            if name.lower() in (*TYPES, "any"):
                document.report(("types", name), f'"{name}" is a built-in type', "rename it")
            self._writer.named_type(name, ("types", name), file.allow_unplanned)

    def versions(self, kind: str, name: str, spec: Event) -> list[Rule]:
        place: Place = ("events", name) if kind == "track" else (kind,)
        rules = {spec.version: self._rule(kind, name, spec, place)}
        for index, other in enumerate(spec.other_versions):
            at = (*place, "other_versions", index)
            if other.version in rules:
                cause = f"version {other.version} is given twice"
                self._document.report(at, cause, 'give each its own "version"')
            if other.other_versions:
                cause = "versions cannot hold versions"
                self._document.report((*at, "other_versions"), cause, "put them all in one list")
            rules[other.version] = self._rule(kind, name, other, at)
        return [rules[version] for version in sorted(rules)]

    def _rule(self, kind: str, name: str, spec: Event, place: Place) -> Rule:
        if kind != "identify" and spec.message_without_traits is not None:
            at = (*place, "message_without_traits")
            self._document.report(at, "it is only for identify", "remove it")
        if kind == "track" and spec.section:
            self._document.report((*place, "section"), "it is not for track events", "remove it")
        section = spec.section or sections.USUAL[kind]
        fields = self._fields(kind, name, spec, place, section)
        schema = self._whole(spec, "message", section, fields, place)
        either = kind == "identify" and spec.section is None and spec.message is None
        other = None
        if either or spec.message_without_traits is not None:
            other = self._whole(spec, "message_without_traits", "context.traits", fields, place)
        if not self._document.problems:  # what is left to find is a rule past the limits of size
            for problem in find_problems(schema):
                self._document.report(place, problem.cause, problem.fix)
        return Rule(
            type=kind,
            name=name,
            schema=schema,
            schema_without_traits=other,
            display_name=spec.display_name,
            description=spec.description,
            tags=spec.tags,
            category=spec.category,
            version=spec.version,
        )

    def _whole(self, spec: Event, key: str, section: str, fields: Schema, place: Place) -> Schema:
        """The schema of a whole message: the one under `key`, if any, with `fields` put in."""
        given: Schema | None = getattr(spec, key)
        if given is None:
            return self._message(section, fields)
        problems = find_problems(given)
        for problem in problems:
            self._document.report((*place, key, *problem.place), problem.cause, problem.fix)
        if problems or (spec.properties is None and not spec.variants and not spec.schema):
            return given
        definitions = {
            holder: named | given.get(holder, {})
            for holder, named in self._writer.definitions.items()
        }
        return _with_section(given, section.split("."), fields) | definitions

    def _fields(self, kind: str, name: str, spec: Event, place: Place, section: str) -> Schema:
        is_open = (
            self._file.allow_unplanned if spec.allow_unplanned is None else spec.allow_unplanned
        )
        base = self._common[is_open] if spec.common and section == "properties" else {}
        fields = self._writer.object(spec, {"type": "object"} | base, place, is_open)
        has_presets = self._file.sdk_presets if spec.sdk_presets is None else spec.sdk_presets
        if has_presets and not is_open:
            fields = presets.allowing(fields, kind, name)
        return self._writer.with_raw(spec, fields, place)

    def _message(self, section: str, fields: Schema) -> Schema:
        """The schema of a whole message. One without the section passes if `{}` would."""
        needed = "required" in fields
        raw = [part for part in fields.get("allOf", ()) if VARIANT not in part]
        if raw and not needed and not self._document.problems:
            needed = bool(Authority({"allOf": raw} | self._writer.definitions).violations({}))
        return sections.message(section, fields, self._writer.definitions, needed)


def _with_section(schema: Any, keys: list[str], fields: Schema) -> Schema:
    """`schema` with `fields` at `keys`. A keyword that it has there already stays."""
    outer = schema if isinstance(schema, dict) else {}
    if not keys:
        return fields | outer
    inner = outer.get("properties", {})
    section = _with_section(inner.get(keys[0]), keys[1:], fields)
    return outer | {"properties": inner | {keys[0]: section}}
