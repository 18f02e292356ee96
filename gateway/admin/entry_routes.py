"""Routes for the catalog's events, properties, categories and custom types."""

from collections.abc import Awaitable, Callable
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from gateway.admin.api import Api, Call, Page, Paging, Searching, page, widened
from gateway.catalog import entries, model, schemas, trees
from gateway.catalog.state import Catalog, Edit, Table
from gateway.errors import check_revision
from gateway.names import PlannedType

api = Api()


class CategoryView(model.Entry, frozen=True, kw_only=True):
    changed_plans: tuple[str, ...] = ()  # in the reply to an edit: those that got a new version


class EventView(CategoryView, frozen=True, kw_only=True):
    event_type: str
    category_id: str | None
    reported: bool


class PropertyView(CategoryView, frozen=True, kw_only=True):
    type: str
    prop_config: model.Json
    update_method: str
    entity: str
    pii: bool


class TypeView(CategoryView, frozen=True, kw_only=True):
    type: str
    config: model.Json
    properties: tuple[trees.Member, ...]
    variants: tuple[trees.Variant, ...]


class Filters(Searching, frozen=True, kw_only=True):
    name: str | None = None  # exactly
    created_by: str | None = None
    event_type: PlannedType | None = None
    category_id: str | None = None
    type: str = ""  # one of a property's types

    def finds(self, item: Any) -> bool:
        wanted = {
            key: getattr(self, key) for key in ("name", "created_by", "event_type", "category_id")
        }
        return (
            super().finds(item)
            and all(value in (None, getattr(item, key, None)) for key, value in wanted.items())
            and (not self.type or self.type in _types(item))
        )


def _types(entry: model.Entry) -> list[str]:
    own = schemas.definition(getattr(entry, "definition", None) or getattr(entry, "schema", {}))
    return trees.from_definition(own)[0].split(",")


def _category(_: Catalog, entry: model.Category) -> CategoryView:
    return widened(CategoryView, entry)


def _event(catalog: Catalog, entry: model.Event) -> EventView:
    return widened(EventView, entry, reported=catalog.is_reported(entry))


def _property(_: Catalog, entry: model.Property) -> PropertyView:
    names, config = trees.from_definition(entry.definition)
    return widened(PropertyView, entry, type=names, prop_config=config)


def _type(catalog: Catalog, entry: model.CustomType) -> TypeView:
    names, config = trees.from_definition(schemas.definition(entry.schema))
    members, variants = (
        trees.members_of(catalog, entry.schema),
        trees.variants_of(catalog, entry.schema),
    )
    return widened(
        TypeView, entry, type=names, config=config, properties=members, variants=variants
    )


def _add_routes(
    collection: str,
    table_of: Callable[[Catalog], Table[Any]],
    save: Callable[[Edit, Any, Any], Awaitable[tuple[Any, list[str]]]],
    view: Callable[[Catalog, Any], CategoryView],
    given: Any,
    shown: Any,
) -> None:
    path = f"/v2/catalog/{collection}"

    def find(call: Call) -> Any:
        table = table_of(call.catalog)
        entry = table.get(call.path["id"])
        check_revision(table.kind, entry.revision, call.expected)
        return entry

    @api.route(f"GET {path}", "viewer", f"Search {collection}", Page[shown], query=Filters)
    async def search(call: Call) -> Page[CategoryView]:
        found = sorted(filter(call.query.finds, table_of(call.catalog)), key=attrgetter("name"))
        return page(found, call.query, lambda entry: view(call.catalog, entry))

    @api.route(f"GET {path}/{{id}}", "viewer", f"One of the {collection}", shown)
    async def read(call: Call) -> CategoryView:
        call.revision = (entry := find(call)).revision
        return view(call.catalog, entry)

    @api.route(f"POST {path}", "editor", f"Add to the {collection}", shown, body=given)
    @api.route(f"PUT {path}/{{id}}", "editor", "Change it, in every plan too", shown, body=given)
    async def write(call: Call) -> CategoryView:
        async with call.catalog.edit(call.actor) as edit:
            entry, changed = await save(edit, find(call) if "id" in call.path else None, call.body)
            call.revision = entry.revision
            return replace(view(call.catalog, entry), changed_plans=tuple(changed))

    @api.route(f"DELETE {path}/{{id}}", "editor", "Delete it, if nothing uses it")
    async def delete(call: Call) -> None:
        async with call.catalog.edit(call.actor) as edit:
            await entries.delete(edit, table_of(call.catalog), find(call))

    @api.route(
        f"GET {path}/{{id}}/usage",
        "viewer",
        "The plans and events that use it",
        Page[entries.Use],
        query=Paging,
    )
    async def usage(call: Call) -> Page[entries.Use]:
        return page(await entries.uses(call.catalog, find(call)), call.query)


_add_routes(
    "events", attrgetter("events"), entries.save_event, _event, entries.EventInput, EventView
)
_add_routes(
    "properties",
    attrgetter("properties"),
    entries.save_property,
    _property,
    entries.PropertyInput,
    PropertyView,
)
_add_routes(
    "categories",
    attrgetter("categories"),
    entries.save_category,
    _category,
    entries.Words,
    CategoryView,
)
_add_routes(
    "custom-types", attrgetter("types"), entries.save_type, _type, entries.TypeInput, TypeView
)
