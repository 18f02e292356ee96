"""Routes for sources' links and settings, and the activity log."""

from gateway.admin.api import Api, Call, Page, Paging, page
from gateway.catalog import links, model, plans
from gateway.names import PLANNED_TYPES
from gateway.validation.settings import Policy, Settings

api = Api()


class SourceView(model.Shape, frozen=True, kw_only=True):
    name: str
    plan_id: str | None
    plan_name: str | None
    plan_version: int | None
    settings: Settings
    policies: dict[str, Policy]  # what the settings come to, for each event type


class LinkInput(model.Shape, frozen=True, kw_only=True):
    plan: model.Name  # its id or its name


def _view(call: Call, state: model.SourceState) -> SourceView:
    head = call.catalog.plans.get(state.plan_id) if state.plan_id else None
    return SourceView(
        name=state.id,
        plan_id=state.plan_id,
        plan_name=head.name if head else None,
        plan_version=head.version if head else None,
        settings=state.settings,
        policies={kind: state.settings.policy(kind) for kind in PLANNED_TYPES},
    )


def _state(call: Call) -> model.SourceState:
    return _tagged(call, links.state_of(call.catalog, call.path["name"], call.expected))


def _tagged(call: Call, state: model.SourceState) -> model.SourceState:
    call.revision = state.revision
    return state


@api.route("GET /v2/sources", "viewer", "List sources", Page[SourceView], query=Paging)
async def _sources(call: Call) -> Page[SourceView]:
    states = [links.state_of(call.catalog, name) for name in call.catalog.source_names]
    return page(states, call.query, lambda state: _view(call, state))


@api.route("GET /v2/sources/{name}", "viewer", "A source's plan and settings", SourceView)
async def _source(call: Call) -> SourceView:
    return _view(call, _state(call))


@api.route("PUT /v2/sources/{name}/plan", "editor", "Link a plan", SourceView, body=LinkInput)
async def _link(call: Call) -> SourceView:
    async with call.catalog.edit(call.actor) as edit:
        state, head = _state(call), call.catalog.find_plan(call.body.plan)
        await plans.compile_some(call.catalog.plan(head).rules)
        return _view(call, _tagged(call, links.link(edit, state, head)))


@api.route("DELETE /v2/sources/{name}/plan", "editor", "Unlink the plan", SourceView)
async def _unlink(call: Call) -> SourceView:
    async with call.catalog.edit(call.actor) as edit:
        return _view(call, _tagged(call, links.link(edit, _state(call), None)))


@api.route(
    "GET /v2/sources/{name}/links",
    "viewer",
    "Links of the last 30 days",
    Page[model.Link],
    query=Paging,
)
async def _links(call: Call) -> Page[model.Link]:
    return page(links.recent_links(call.catalog, _state(call)), call.query)


@api.route("GET /v2/sources/{name}/settings", "viewer", "A source's settings", Settings)
async def _settings(call: Call) -> Settings:
    return _state(call).settings


@api.route(
    "PUT /v2/sources/{name}/settings", "editor", "Replace the settings", Settings, body=Settings
)
async def _set_settings(call: Call) -> Settings:
    async with call.catalog.edit(call.actor) as edit:
        return _tagged(call, links.set_settings(edit, _state(call), call.body)).settings


@api.route(
    "GET /v2/activity",
    "viewer",
    "Who changed what, newest first",
    Page[model.Activity],
    query=Paging,
)
async def _activity(call: Call) -> Page[model.Activity]:
    return page(list(call.catalog.activity)[::-1], call.query)
