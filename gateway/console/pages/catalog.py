"""The catalog: finding, editing and deleting its entries, and where each is used."""

from typing import Any

import msgspec
from aiohttp import web

from gateway.admin.api import Paging, page
from gateway.catalog import entries
from gateway.catalog.state import Table
from gateway.console import catalog_forms as forms
from gateway.console.rendering import url
from gateway.console.visit import Pages, Visit, read_query
from gateway.errors import Stale, missing
from gateway.names import PLANNED_TYPES
from gateway.validation.dialect import TYPES

pages = Pages()

_NOUNS = {
    "events": "event",
    "properties": "property",
    "categories": "category",
    "custom-types": "custom type",
}
_CHOICES = {"pageSize": 500}


def _kind(visit: Visit) -> str:
    if (kind := visit.get("kind", "events")) not in _NOUNS:
        raise missing("part of the catalog", kind, _NOUNS)
    return kind


async def _one(visit: Visit, method: str, **more: Any) -> Any:
    call = f"{method} /v2/catalog/{_kind(visit)}/{{id}}"
    return await visit.api(call, id=visit.get("id"), **more)


async def _render(visit: Visit, template: str, **values: Any) -> web.Response:
    categories = {}
    if (kind := _kind(visit)) == "events":
        found = await visit.api("GET /v2/catalog/categories", query=_CHOICES)
        categories = {category.id: category.name for category in found.data}
    values |= {"kind": kind, "noun": _NOUNS[kind], "categories": categories}
    return visit.render(template, event_types=PLANNED_TYPES, json_types=TYPES, **values)


@pages.page("/catalog")
async def _list(visit: Visit) -> web.Response:
    filters = {key: visit.get(key) for key in ("search", "tag", "eventType", "categoryId", "type")}
    query = filters | {"page": visit.get("page")}
    found = await visit.api(f"GET /v2/catalog/{_kind(visit)}", query=query)
    return await _render(visit, "catalog/list.html", found=found, is_filtered=any(filters.values()))


async def _form(visit: Visit, entry: Any, **values: Any) -> web.Response:
    fields, customs = forms.fields_of(_kind(visit), entry), []
    if "custom" in fields and visit.can("editor"):
        found = await visit.api("GET /v2/catalog/custom-types", query=_CHOICES)
        names = {custom.name for custom in found.data} | {fields["custom"]}
        customs = sorted(names - {"", fields["name"] if _kind(visit) == "custom-types" else ""})
    values |= {"entry": entry, "fields": fields, "customs": customs, "limits": forms.LIMITS}
    return await _render(visit, "catalog/entry.html", **values)


def _body(visit: Visit, entry: Any) -> dict[str, Any]:
    shown = forms.fields_of(_kind(visit), entry)
    # A browser sends nothing for a box that is not ticked.
    typed = {
        key: ",".join(visit.texts(key)) if key in ("types", "pii") else visit.text(key)
        for key in shown
        if key in visit.form or key in ("types", "pii")
    }
    return forms.body_of(_kind(visit), shown | typed, shown)


@pages.page("/catalog/new", "editor")
async def _new(visit: Visit) -> web.Response:
    return await _form(visit, None, changed_plans=[])


@pages.action("/catalog/create", "/catalog/new")
async def _create(visit: Visit) -> web.Response:
    made = await visit.api(f"POST /v2/catalog/{_kind(visit)}", body=_body(visit, None))
    address = url("/catalog/entry", kind=_kind(visit), id=made.id)
    return visit.redirect(address, "Added to the catalog.")


async def _uses(visit: Visit) -> list[entries.Use]:
    """All at once, where the API gives a page: every plan that an edit changes must be named."""
    catalog = visit.services.catalog
    tables: dict[str, Table[Any]] = {
        "events": catalog.events,
        "properties": catalog.properties,
        "categories": catalog.categories,
        "custom-types": catalog.types,
    }
    async with catalog.lock:
        return await entries.uses(catalog, tables[_kind(visit)].get(visit.get("id")))


@pages.page("/catalog/entry")
async def _entry(visit: Visit) -> web.Response:
    entry, uses, candidates = await _one(visit, "GET"), await _uses(visit), None
    paging = read_query({"page": visit.get("page", "1")}, Paging)
    if visit.get("find"):
        query = {"search": visit.get("find"), "pageSize": 10}
        candidates = await visit.api("GET /v2/catalog/properties", query=query)
    plans = list({use.plan_id: use.plan for use in uses}.items())
    return await _form(
        visit, entry, uses=page(uses, paging), changed_plans=plans, candidates=candidates
    )


async def _as_shown(visit: Visit) -> Any:
    """Checked before all else, since a form that is shown again holds the newest revision."""
    entry = await _one(visit, "GET")
    if visit.text("revision") != str(entry.revision):
        raise Stale(
            f"nothing was changed, because this was edited by {entry.updated_by} after you"
            " opened it. Look at what is saved now, then try again."
        )
    return entry


async def _put(visit: Visit, entry: Any, body: dict[str, Any]) -> web.Response:
    saved = await _one(visit, "PUT", body=body, expected=entry.revision)
    notice = "Nothing was different." if saved.revision == entry.revision else "Saved."
    if saved.changed_plans:
        notice += f" A new version was published of: {', '.join(saved.changed_plans)}."
    return visit.redirect(visit.here("/catalog/entry", find=None), notice)


@pages.action("/catalog/save", "/catalog/entry")
async def _save(visit: Visit) -> web.Response:
    entry = await _as_shown(visit)
    return await _put(visit, entry, _body(visit, entry))


@pages.action("/catalog/members", "/catalog/entry")
async def _set_members(visit: Visit) -> web.Response:
    entry = await _as_shown(visit)
    members = msgspec.to_builtins(getattr(entry, "properties", ()))
    if added := visit.text("add"):
        return await _put(visit, entry, {"properties": [*members, {"id": added}]})
    kept = [
        member | {"required": member["id"] in visit.texts("required")}
        for member in members
        if member["id"] not in visit.texts("remove")
    ]
    return await _put(visit, entry, {"properties": kept})


@pages.action("/catalog/delete", "/catalog/entry")
async def _delete(visit: Visit) -> web.Response:
    entry = await _as_shown(visit)
    await _one(visit, "DELETE", expected=entry.revision)
    notice = f'Deleted "{entry.name or entry.event_type}".'
    return visit.redirect(url("/catalog", kind=_kind(visit)), notice)
