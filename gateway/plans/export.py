"""A plan as a file, with notes that name whatever the file leaves out."""

import json
from typing import Any

from gateway.documents.document import parse_yaml
from gateway.documents.problems import Unusable
from gateway.plans import native
from gateway.plans.diff import diff_plans, event_label
from gateway.plans.diff_schemas import listing
from gateway.validation.model import Plan, Rule, Schema, rules_by_event

FORMATS = ("yaml", "json", "xlsx", "csv")

_DRAFT = "http://json-schema.org/draft-07/schema#"
_NO_TIME = "1970-01-01T00:00:00.000Z"  # a plan holds no times, and one plan gives one file


def export_plan(plan: Plan, format: str) -> tuple[bytes, list[str]]:
    """Raises `ValueError` if `format` is not one of `FORMATS`."""
    if format == "yaml":
        return _yaml(plan)
    if format == "json":
        return _rudder_typer(plan)
    if format not in FORMATS:
        raise ValueError(f'unknown format "{format}"; use one of {", ".join(FORMATS)}')
    from gateway.plans.tables import write_table

    return write_table(plan, "xlsx" if format == "xlsx" else "csv")


def _yaml(plan: Plan) -> tuple[bytes, list[str]]:
    from gateway.plans.native_export import write

    text, values = write(plan)
    # Reading it back finds the little that YAML cannot hold, such as a property named "<<".
    try:
        document = parse_yaml("the YAML", text)
        if values and not document.problems and json.dumps(document.value) == json.dumps(values):
            return text.encode(), []
        again = native.read(document, plan.name)
        document.raise_problems()
    except Unusable as error:
        notes = [f"correct this before it can load: {p.place}: {p.cause}" for p in error.problems]
    else:
        notes = [f"not carried over: {change}" for change in diff_plans(plan, again)]
    return text.encode(), notes


def _rudder_typer(plan: Plan) -> tuple[bytes, list[str]]:
    events = rules_by_event(plan).values()
    newest = [versions[max(versions)] for versions in events]
    notes, numbered = [], []
    for rule, versions in zip(newest, events, strict=True):
        if older := [str(version) for version in sorted(versions)[:-1]]:
            kept = f"only version {rule.version} is kept, without its number"
            notes.append(f"{event_label(rule)}: {kept}; version {', '.join(older)} is left out")
        elif rule.version:
            numbered.append(event_label(rule))
    if numbered:
        notes.append(f"the event version is left out, and no verdict changes: {listing(numbered)}")
    top: dict[str, Any] = {
        "id": plan.id,
        "name": plan.name,
        "description": plan.description,
        "version": plan.version,
        "creationType": "Data catalog",  # RudderTyper tells this layout from the old one by it
        "workspaceId": "local",
        "createdAt": _NO_TIME,
        "updatedAt": _NO_TIME,
        "rules": {"events": [_event(rule) for rule in newest]},
    }
    if plan.exempt_events:
        top["exemptEvents"] = sorted(plan.exempt_events)
    text = json.dumps(top, indent="\t", sort_keys=True, ensure_ascii=False)
    return f"{text}\n".encode(), notes


def _event(rule: Rule) -> dict[str, Any]:
    other = rule.schema_without_traits
    extras = {
        "displayName": rule.display_name,
        "tags": rule.tags,
        "category": rule.category,
        "rulesWithoutTraits": None if other is None else _declared(other),
    }
    return {
        "name": rule.name,
        "eventType": rule.type,
        "description": rule.description,
        "rules": _declared(rule.schema),
    } | {key: value for key, value in extras.items() if value}


def _declared(schema: Schema) -> Schema:
    """Never empty, since RudderStack takes empty rules for no rule."""
    return {"$schema": _DRAFT} | (schema or {"type": "object"})
