"""Routes for plans: their events, versions, imports and exports. `{plan}` is an id or a name."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from gateway.admin import plan_views as views
from gateway.admin.api import XLSX, Api, Call, File, Page, Paging, attachment, page
from gateway.admin.plan_views import PlanWithEvents
from gateway.catalog import model, plan_events, plans
from gateway.catalog.register import new_id
from gateway.catalog.state import Edit
from gateway.errors import missing
from gateway.offload import offload
from gateway.plans import presets
from gateway.plans.diff import diff_plans
from gateway.plans.export import export_plan
from gateway.plans.lint import Finding, lint_plan
from gateway.plans.load import read_plan
from gateway.plans.templates import TEMPLATES, load_template
from gateway.validation.model import Plan

api = Api()

_ALL = "/v2/catalog/tracking-plans"
_ONE = f"{_ALL}/{{plan}}"
_CONTENT_TYPES = {
    "yaml": "application/yaml",
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "xlsx": XLSX,
}
_NOTES_BYTES = 2500  # what fits a header once it is percent-encoded

PlanEdit = Callable[[Call, Edit, model.PlanHead], Awaitable[model.PlanHead]]


def _head(call: Call) -> model.PlanHead:
    head = plans.to_edit(call.catalog, call.path["plan"], call.expected)
    call.revision = head.version
    return head


def _edits(route: str, summary: str, **shapes: object) -> Callable[[PlanEdit], None]:
    """Declares a route that changes one plan, and answers with it."""

    def declare(change: PlanEdit) -> None:
        @api.route(route, "editor", summary, PlanWithEvents, **shapes)
        async def handler(call: Call) -> PlanWithEvents:
            async with call.catalog.edit(call.actor) as edit:
                head = await change(call, edit, _head(call))
                call.revision = head.version
                return views.with_events(call.catalog, head)

    return declare


@api.route(f"GET {_ALL}", "viewer", "List plans", views.PlanList)
async def _list(call: Call) -> views.PlanList:
    return views.PlanList(
        tracking_plans=[views.plan_view(call.catalog, h) for h in call.catalog.plans]
    )


@api.route("GET /v2/catalog/templates", "viewer", "Templates, by name", dict[str, str])
async def _templates(_: Call) -> dict[str, str]:
    return TEMPLATES


@api.route(f"POST {_ALL}", "editor", "Create a plan", PlanWithEvents, body=views.NewPlan)
async def _create(call: Call) -> PlanWithEvents:
    given: views.NewPlan = call.body
    plan = Plan(id="", name="", exempt_events=frozenset(presets.EVENTS))
    if given.template:
        if given.template not in TEMPLATES:
            raise missing("template", given.template, TEMPLATES)
        plan = await asyncio.to_thread(load_template, given.template)
    description = given.description or plan.description
    plan = replace(plan, id=new_id("tp"), name=given.name, description=description, version=1)
    async with call.catalog.edit(call.actor) as edit:
        plan = await plan_events.with_properties(call.catalog, plan, given.events or ())
        head = await plans.create(edit, plan, "Template" if given.template else "Data catalog")
        call.revision = head.version
        return views.with_events(call.catalog, head)


class _DryRun(Exception):
    """Undoes the edit that it leaves."""


@api.route(
    "POST /v2/catalog/imports",
    "editor",
    "Import a plan file of any format",
    views.ImportReport,
    query=views.Upload,
    body=bytes,
)
async def _import(call: Call) -> views.ImportReport:
    given: views.Upload = call.query
    imported = await offload(read_plan, given.filename, call.body, given.sheet)
    plan = imported.plan
    if given.name:
        plan = replace(plan, name=given.name, id=given.name if plan.id == plan.name else plan.id)
    tracks = len({rule.name for rule in plan.rules if rule.type == "track"})
    with suppress(_DryRun):
        async with call.catalog.edit(call.actor) as edit:
            before = call.catalog.plans.by_key.get(plan.name.casefold())
            head, changes = await plans.upload(edit, plan, imported.format, call.expected)
            call.revision = (before or head).version if given.dry_run else head.version
            report = views.ImportReport(
                plan=views.plan_view(call.catalog, head),
                format=imported.format,
                result="unchanged" if head is before else "updated" if before else "created",
                track_events=tracks,
                other_rules=sum(rule.type != "track" for rule in plan.rules),
                notes=imported.notes,
                changes=changes,
            )
            if given.dry_run:
                raise _DryRun
    return report


@api.route(f"GET {_ONE}", "viewer", "A plan. Its ETag is its version", PlanWithEvents)
async def _read(call: Call) -> PlanWithEvents:
    return views.with_events(call.catalog, _head(call))


@_edits(f"PUT {_ONE}", "Rename or describe a plan", body=views.Naming)
async def _rename(call: Call, edit: Edit, head: model.PlanHead) -> model.PlanHead:
    words = {k: v for k, v in msgspec.structs.asdict(call.body).items() if v is not None}
    summary = "described" if call.body.name in (None, head.name) else f'renamed from "{head.name}"'
    return (await plans.publish(edit, head, replace(call.catalog.plan(head), **words), summary))[0]


@api.route(f"DELETE {_ONE}", "editor", "Delete a plan that no source is linked to")
async def _delete(call: Call) -> None:
    async with call.catalog.edit(call.actor) as edit:
        plans.delete(edit, _head(call))


@api.route(
    f"GET {_ONE}/events", "viewer", "A plan's events", Page[views.PlanEvent], query=views.EventQuery
)
async def _events(call: Call) -> Page[views.PlanEvent]:
    rules = plan_events.newest_rules(call.catalog.plan(_head(call))).values()
    found = list(filter(call.query.finds, rules))
    return page(
        found, call.query, lambda rule: views.event_view(call.catalog, rule, call.query.format)
    )


@_edits(f"PATCH {_ONE}/events", "Set one event from a JSON Schema", body=plan_events.WithSchema)
async def _set_event(call: Call, edit: Edit, head: model.PlanHead) -> model.PlanHead:
    return await plan_events.put_with_schema(edit, head, call.body)


@_edits(f"PUT {_ONE}/events", "Set events from the catalog; others stay", body=views.EventsInput)
async def _set_events(call: Call, edit: Edit, head: model.PlanHead) -> model.PlanHead:
    return await plan_events.put_with_properties(edit, head, call.body.events)


@_edits(f"DELETE {_ONE}/events", "Empty a plan")
async def _empty(_: Call, edit: Edit, head: model.PlanHead) -> model.PlanHead:
    return await plans.change_rules(edit, head, (), "emptied")


@api.route(
    f"GET {_ONE}/events/{{event}}",
    "viewer",
    "An event, by id or name",
    views.PlanEvent,
    query=views.EventQuery,
)
async def _event(call: Call) -> views.PlanEvent:
    rule = plan_events.find_rule(call.catalog, _head(call), call.path["event"])
    return views.event_view(call.catalog, rule, call.query.format)


@_edits(f"DELETE {_ONE}/events/{{event}}", "Remove an event")
async def _remove_event(call: Call, edit: Edit, head: model.PlanHead) -> model.PlanHead:
    rule = plan_events.find_rule(call.catalog, head, call.path["event"])
    return await plan_events.remove_event(edit, head, rule)


@_edits(
    f"DELETE {_ONE}/events/{{event}}/properties",
    "Remove a property, with what is nested in it",
    query=views.PropertyPath,
)
async def _remove_property(call: Call, edit: Edit, head: model.PlanHead) -> model.PlanHead:
    rule = plan_events.find_rule(call.catalog, head, call.path["event"])
    return await plan_events.remove_property(edit, head, rule, call.query.path)


@api.route(
    f"GET {_ONE}/versions",
    "viewer",
    "Versions, newest first",
    Page[views.VersionView],
    query=Paging,
)
async def _versions(call: Call) -> Page[views.VersionView]:
    return page(call.catalog.versions_of(_head(call)), call.query, views.version_view)


@api.route(f"GET {_ONE}/diff", "viewer", "Compare two versions", views.Diff, query=views.Between)
async def _diff(call: Call) -> views.Diff:
    catalog, head = call.catalog, _head(call)
    new = catalog.plan(head, call.query.to)
    earlier = (v.number for v in catalog.versions_of(head) if v.number < new.version)
    old = catalog.plan(
        head, next(earlier, new.version) if call.query.old is None else call.query.old
    )
    changes = await asyncio.to_thread(diff_plans, old, new)
    breaking = any(change.breaking for change in changes)
    return views.Diff(old=old.version, to=new.version, breaking=breaking, changes=changes)


@_edits(
    f"POST {_ONE}/rollback", "Make an earlier version's rules the next version", body=views.Rollback
)
async def _roll_back(call: Call, edit: Edit, head: model.PlanHead) -> model.PlanHead:
    return await plans.roll_back(edit, head, call.body.version)


@api.route(
    f"GET {_ONE}/activity",
    "viewer",
    "Who changed it, newest first",
    Page[model.Activity],
    query=Paging,
)
async def _activity(call: Call) -> Page[model.Activity]:
    head = _head(call)
    own = [a for a in call.catalog.activity if a.plan_id == head.id and a.at >= head.created_at]
    return page(own[::-1], call.query)


async def _snapshot(call: Call) -> Plan:
    async with call.catalog.lock:
        return call.catalog.plan(_head(call), call.query.version)


@api.route(
    f"GET {_ONE}/lint",
    "viewer",
    "Rules that cannot work",
    list[Finding],
    query=views.AtVersion,
    locks=False,
)
async def _lint(call: Call) -> list[Finding]:
    return await asyncio.to_thread(lint_plan, await _snapshot(call))


@api.route(
    f"GET {_ONE}/export",
    "viewer",
    "A file; the header Gateway-Notes lists what it leaves out",
    File,
    query=views.Export,
    locks=False,
)
async def _export(call: Call) -> File:
    plan, form = await _snapshot(call), call.query.format
    body, notes = await offload(export_plan, plan, form)
    told = "\n".join([f"{len(notes)} left out:", *notes]).encode() if notes else b""
    if len(told) > _NOTES_BYTES:
        more = '...\n"gateway plan convert" lists them all.'
        told = (told[:_NOTES_BYTES].decode(errors="ignore") + more).encode()
    headers = attachment(f"{plan.name[:100]}.{form}") | {"Gateway-Notes": quote(told, safe=" ")}
    return File(body, _CONTENT_TYPES[form], headers)
