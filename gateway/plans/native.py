"""Our own YAML form of a plan, for analysts to read and write."""

from gateway.documents.document import Document
from gateway.documents.problems import Place
from gateway.documents.shapes import read_shape
from gateway.plans import presets, sections
from gateway.plans.native_properties import SchemaWriter
from gateway.plans.native_shape import Call, Event, PlanFile
from gateway.validation.authority import VARIANT, Authority
from gateway.validation.dialect import TYPES, find_problems
from gateway.validation.model import Plan, Rule, Schema

_SECTIONS = {"identify": "traits", "group": "traits", "page": "properties", "screen": "properties"}


def read(document: Document, default_name: str) -> Plan:
    if not document.value:
        document.report((), "the plan is empty", 'start it with "events:"; see docs/plans.md')
    file = read_shape(document, PlanFile)
    reader = _RuleReader(document, file)
    rules = [reader.rule("track", name, spec) for name, spec in file.events.items()]
    rules += [reader.rule(kind, "", spec) for kind in _SECTIONS if (spec := getattr(file, kind))]
    name = file.name or default_name
    return Plan(
        id=file.id or name,
        name=name,
        version=file.version,
        description=file.description,
        rules=tuple(rules),
        exempt_events=frozenset(presets.EVENTS if file.sdk_presets else ()),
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

    def rule(self, kind: str, name: str, spec: Event) -> Rule:
        place: Place = ("events", name) if kind == "track" else (kind,)
        chosen = spec.section if isinstance(spec, Call) else None
        section = chosen or _SECTIONS.get(kind, "properties")
        fields = self._fields(kind, name, spec, place, section)
        schema = self._message(section, fields)
        if not self._document.problems:  # what is left to find is a rule past the limits of size
            for problem in find_problems(schema):
                self._document.report(place, problem.cause, problem.fix)
        either = kind == "identify" and chosen is None
        return Rule(
            type=kind,
            name=name,
            schema=schema,
            schema_without_traits=self._message("context.traits", fields) if either else None,
            display_name=spec.display_name,
            description=spec.description,
            tags=spec.tags,
        )

    def _fields(self, kind: str, name: str, spec: Event, place: Place, section: str) -> Schema:
        is_open = (
            self._file.allow_unplanned if spec.allow_unplanned is None else spec.allow_unplanned
        )
        base = self._common[is_open] if spec.common and section == "properties" else {}
        fields = self._writer.object(spec, {"type": "object"} | base, place, is_open)
        if self._file.sdk_presets and not is_open:
            fields = presets.allowing(fields, kind, name)
        return self._writer.with_raw(spec, fields, place)

    def _message(self, section: str, fields: Schema) -> Schema:
        """The schema of a whole message. One without the section passes if `{}` would."""
        needed = "required" in fields
        raw = [part for part in fields.get("allOf", ()) if VARIANT not in part]
        if raw and not needed and not self._document.problems:
            needed = bool(Authority({"allOf": raw} | self._writer.definitions).violations({}))
        return sections.message(section, fields, self._writer.definitions, needed)
