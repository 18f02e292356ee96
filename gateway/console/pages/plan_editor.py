"""One event of a plan, and the forms that change it and its properties in the draft."""

from typing import Any

import msgspec
from aiohttp import web
from msgspec.structs import replace

from gateway.admin.api import page
from gateway.catalog import model, plan_events
from gateway.console import property_form
from gateway.console.drafts import Desk
from gateway.console.pages.plan_events import asked
from gateway.console.plan_usage import Reports
from gateway.console.rendering import url
from gateway.console.visit import Pages, Visit
from gateway.errors import Conflict, Invalid
from gateway.events.codec import DECODE_ERRORS
from gateway.events.limits import MAX_NAME
from gateway.events.record import EventKey
from gateway.fields.paths import EACH, FieldPath, format_path, parse_path
from gateway.plans import editing
from gateway.plans.editing import Property
from gateway.plans.sections import USUAL
from gateway.validation.dialect import TYPES, is_open, types_of
from gateway.validation.formats import FORMATS
from gateway.validation.model import Rule

pages = Pages()


def _key(visit: Visit) -> EventKey:
    return visit.get("type", "track"), visit.get("event")


async def _opened(visit: Visit) -> tuple[Desk, Rule]:
    desk = await Desk.open(visit)
    return desk, desk.rule(_key(visit))


def _path(visit: Visit, key: str) -> FieldPath:
    try:
        return parse_path(visit.get(key)) if visit.get(key) else ()
    except ValueError as error:
        raise Invalid("; ".join(error.args)) from None


def _saved(visit: Visit, desk: Desk, rule: Rule) -> web.Response:
    desk.save(rule)
    return visit.redirect(url("/plan/event", plan=desk.view.id, type=rule.type, event=rule.name))


@pages.page("/plan/event/new", "editor")
async def _new_event(visit: Visit) -> web.Response:
    desk = await Desk.open(visit)
    return visit.render("editor/new_event.html", desk=desk, plan=desk.view, kinds=list(USUAL))


@pages.action("/plan/event/add", "/plan/event/new")
async def _add_event(visit: Visit) -> web.Response:
    desk, kind = await Desk.open(visit), visit.text("kind")
    if kind not in USUAL:
        raise Invalid(f"the call type must be one of {', '.join(USUAL)}")
    name = _name(visit, "a track event") if kind == "track" else ""
    if desk.versions((kind, name)):
        raise Conflict(f'the plan already has "{name or kind}"')
    return _saved(visit, desk, _described(visit, desk, editing.blank_rule(kind, name)))


def _name(visit: Visit, what: str) -> str:
    if not 0 < len(name := visit.text("name").strip()) <= MAX_NAME:
        raise Invalid(f"{what} needs a name, of up to {MAX_NAME} characters")
    return name


class _Words(msgspec.Struct):
    display_name: model.Text
    description: model.Text
    tags: model.Tags


def _described(visit: Visit, desk: Desk, rule: Rule) -> Rule:
    typed: dict[str, Any] = {key: visit.text(key) for key in _Words.__struct_fields__}
    tags = tuple(dict.fromkeys(filter(None, map(str.strip, typed["tags"].split(",")))))
    typed["tags"] = (
        rule.tags if typed["tags"] == ", ".join(rule.tags) else tags
    )  # one may hold a comma
    try:
        msgspec.convert(typed, _Words)
    except msgspec.ValidationError as error:
        raise Invalid(f"that is too long: {error}") from None
    allowed, with_presets = bool(visit.text("unplanned")), bool(desk.plan.exempt_events)
    return editing.allowing_unplanned(replace(rule, **typed), allowed, with_presets)


@pages.page("/plan/event")
async def _event(visit: Visit) -> web.Response:
    desk, rule = await _opened(visit)
    reports = await Reports.of(visit.services.scans.auditor, desk.view.sources)
    sent, found = await reports.paths([key := _key(visit)]), editing.properties_of(rule)
    before = editing.properties_of(desk.published[key][-1]) if key in desk.published else {}

    def row(one: Property) -> dict[str, Any]:
        items = found.get((*one.path, EACH))
        holders = (p for p in (one, items) if p and p.is_plain and "object" in types_of(p.schema))
        is_changed = desk.state(key) and before.get(one.path) != one
        return {
            "property": one,
            "path": format_path(one.path),
            "outer": format_path(one.path[:-1]),
            "types": property_form.type_words(rule.schema, one.schema),
            "rules": property_form.rule_words(one.schema),
            "holder": next((format_path(holder.path) for holder in holders), ""),
            "reported": one.path in sent,
            "state": is_changed and ("changed" if one.path in before else "added"),
        }

    named = [one for one in found.values() if one.path[-1] is not EACH]
    return visit.render(
        "editor/event.html",
        desk=desk,
        plan=desk.view,
        rule=rule,
        rows=page(named, asked(visit, 200), row),
        last=reports.last(key),
        is_open=is_open(editing.section_of(rule)),
        raw=msgspec.json.format(msgspec.json.encode(rule.schema)).decode(),
    )


@pages.action("/plan/event/save", "/plan/event")
async def _save_event(visit: Visit) -> web.Response:
    desk, rule = await _opened(visit)
    return _saved(visit, desk, _described(visit, desk, rule))


@pages.action("/plan/event/schema", "/plan/event")
async def _save_schema(visit: Visit) -> web.Response:
    desk, rule = await _opened(visit)
    try:
        schema = msgspec.json.decode(visit.text("schema"), type=dict[str, Any])
    except DECODE_ERRORS as error:
        raise Invalid(f"the schema is not a JSON object: {error}") from None
    is_same = msgspec.json.encode(schema) == msgspec.json.encode(rule.schema)
    return _saved(visit, desk, rule if is_same else plan_events.with_schema(rule, schema))


@pages.action("/plan/event/remove", "/plan/event")
async def _remove_event(visit: Visit) -> web.Response:
    desk, rule = await _opened(visit)
    desk.remove(_key(visit))
    notice = f'Removed "{rule.name or rule.type}" in your draft.'
    return visit.redirect(url("/plan", plan=desk.view.id), notice)


@pages.page("/plan/property", "editor")
async def _property(visit: Visit) -> web.Response:
    """The one at `path`, or else a new one in `parent`."""
    desk, rule = await _opened(visit)
    one = editing.find_property(rule, path) if (path := _path(visit, "path")) else None
    fields = property_form.fields_of(rule.schema, one.schema if one else {"type": "string"})
    if one is None:
        parent = _path(visit, "parent")
        holder = editing.find_property(rule, parent).schema if parent else editing.section_of(rule)
        fields["unplanned"] = "on" if is_open(holder) else ""
    return visit.render(
        "editor/property.html",
        desk=desk,
        plan=desk.view,
        rule=rule,
        one=one,
        fields=fields,
        unsaid=property_form.unsaid(one.schema) if one else [],
        has_rules=bool(one and property_form.rule_words(one.schema)),
        types=TYPES,
        formats=FORMATS,
        patterns=property_form.PATTERNS,
        limits=property_form.LIMITS,
    )


@pages.action("/plan/property/save", "/plan/property")
async def _save_property(visit: Visit) -> web.Response:
    desk, rule = await _opened(visit)
    typed = {name: visit.text(name) for name in property_form.NAMES}
    typed |= {name: property_form.joined(visit.texts(name)) for name in ("types", "items")}
    typed["pattern"] = property_form.PATTERNS.get(visit.text("ready"), typed["pattern"])
    required = bool(visit.text("required"))
    if path := _path(visit, "path"):
        old = editing.find_property(rule, path)
        if path[-1] not in (EACH, visit.text("name")):
            path = (*path[:-1], _name(visit, "a property"))
        schema = property_form.schema_of(rule.schema, old.schema, typed)
        rule = editing.change_property(rule, old, Property(path, schema, required, True))
    else:
        if parent := _path(visit, "parent"):
            editing.find_property(rule, parent)
        schema = property_form.schema_of(rule.schema, {}, typed)
        rule = editing.add_property(rule, parent, _name(visit, "a property"), schema, required)
    return _saved(visit, desk, rule)


@pages.action("/plan/property/remove", "/plan/property")
async def _remove_property(visit: Visit) -> web.Response:
    desk, rule = await _opened(visit)
    one = editing.find_property(rule, _path(visit, "path"))
    return _saved(visit, desk, editing.remove_property(rule, one.path))
