"""Adds what a rule mentions to the catalog. Entries that exist are never changed by this."""

import secrets
from typing import Any

from gateway.catalog import model, schemas
from gateway.catalog.state import Edit
from gateway.plans.notes import ENTITY, PII
from gateway.validation.model import Rule, Schema


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def notes_of(entry: model.Entry) -> Schema:
    """How an entry's words are kept in a schema."""
    notes = {"title": entry.display_name, "description": entry.description}
    own: Schema = {}
    if isinstance(entry, model.Property):
        own = {"x-update-method": entry.update_method, ENTITY: entry.entity, PII: entry.pii}
    return notes | {"x-tags": list(entry.tags)} | own


def _text(schema: Schema, key: str) -> str:
    return value if isinstance(value := schema.get(key), str) else ""


def _words(schema: Schema) -> dict[str, Any]:
    tags = schema.get("x-tags")
    return {
        "display_name": _text(schema, "title"),
        "description": _text(schema, "description"),
        "tags": tuple(map(str, tags)) if isinstance(tags, list | tuple) else (),
    }


def register(edit: Edit, rule: Rule) -> None:
    catalog = edit.catalog
    if rule.category and rule.category not in catalog.categories.by_key:
        category = model.Category(id=new_id("cat"), name=rule.category, **edit.authorship())
        edit.put(catalog.categories, category)
    if (rule.type, rule.name) not in catalog.events.by_key:
        event = model.Event(
            id=new_id("ev"),
            name=rule.name,
            event_type=rule.type,
            display_name=rule.display_name,
            description=rule.description,
            tags=rule.tags,
            category_id=catalog.categories.by_key[rule.category].id if rule.category else None,
            **edit.authorship(),
        )
        edit.put(catalog.events, event)
    for name, schema in schemas.types_in(rule).items():
        if schemas.type_key(name, schema) not in catalog.types.by_key:
            about = _words(schema) | edit.authorship()
            edit.put(
                catalog.types, model.CustomType(id=new_id("ct"), name=name, schema=schema, **about)
            )
    for name, schema in schemas.rule_members(rule):
        own = schemas.definition(schema)
        if schemas.property_key(name, own) not in catalog.properties.by_key:
            about = _words(schema) | {
                "update_method": _text(schema, "x-update-method"),
                "entity": _text(schema, ENTITY),
                "pii": bool(schema.get(PII)),
            }
            entry = model.Property(
                id=new_id("prop"), name=name, definition=own, **about, **edit.authorship()
            )
            edit.put(catalog.properties, entry)
