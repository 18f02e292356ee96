"""What the plan routes take and answer, in the shapes of RudderStack's Data Catalog API."""

from typing import Annotated, Literal

from msgspec import Meta, field

from gateway.admin.api import Searching, widened
from gateway.catalog import model, plan_events, plans, trees
from gateway.catalog.state import Catalog
from gateway.plans.diff import Change
from gateway.plans.sections import fields_of
from gateway.validation.dialect import is_open
from gateway.validation.model import Rule, Schema

Number = Annotated[int, Meta(ge=0, le=2**62)]


class Naming(model.Shape, frozen=True, kw_only=True):
    name: model.Name | None = None
    description: model.Text | None = None


class NewPlan(model.Shape, frozen=True, kw_only=True):
    name: model.Name
    description: model.Text = ""
    template: str = ""
    events: tuple[plan_events.WithProperties, ...] | None = None  # from the catalog


class EventsInput(model.Shape, frozen=True, kw_only=True):
    events: tuple[plan_events.WithProperties, ...]


class Rollback(model.Shape, frozen=True, kw_only=True):
    version: Number


class Upload(model.Shape, frozen=True, kw_only=True):
    filename: model.Name = "plan"  # its stem names a plan that has no name
    name: model.Name | None = None  # instead of the file's own
    sheet: str | None = None
    dry_run: bool = False


class AtVersion(model.Shape, frozen=True, kw_only=True):
    version: Number | None = None  # by default, the one in force


class Export(AtVersion, frozen=True, kw_only=True):
    format: Literal["yaml", "json", "xlsx", "csv"] = "yaml"


class Between(model.Shape, frozen=True, kw_only=True):
    old: Number | None = field(default=None, name="from")  # by default, the one before `to`
    to: Number | None = None


class EventQuery(Searching, frozen=True, kw_only=True):
    format: Literal["schema", "properties"] = "schema"


class PropertyPath(model.Shape, frozen=True, kw_only=True):
    path: model.Text  # like products.sku


class PlanView(model.PlanHead, frozen=True, kw_only=True):
    event_count: int
    sources: list[str]


class EventRef(model.Shape, frozen=True, kw_only=True):
    event_id: str
    tracking_plan_id: str


class PlanWithEvents(PlanView, frozen=True, kw_only=True):
    events: list[EventRef]


class PlanList(model.Shape, frozen=True, kw_only=True):
    tracking_plans: list[PlanView]


class PlanEvent(model.Entry, frozen=True, kw_only=True):
    event_type: str
    category_id: str | None
    reported: bool
    identity_section: str
    additional_properties: bool
    rules: Schema | None = None  # with format=schema
    properties: tuple[trees.Member, ...] | None = None  # with format=properties
    variants: tuple[trees.Variant, ...] | None = None


class VersionView(model.Shape, frozen=True, kw_only=True):
    version: int
    name: str
    summary: str
    event_count: int
    created_by: str
    created_at: str


class Diff(model.Shape, frozen=True, kw_only=True):
    old: int = field(name="from")
    to: int
    breaking: bool
    changes: list[Change]


class ImportReport(model.Shape, frozen=True, kw_only=True):
    plan: PlanView
    format: str
    result: Literal["created", "updated", "unchanged"]
    track_events: int
    other_rules: int
    notes: tuple[str, ...]  # what could not be carried over
    changes: list[Change]


def plan_view(catalog: Catalog, head: model.PlanHead) -> PlanView:
    count, sources = catalog.version(head).rule_count, plans.linked_sources(catalog, head)
    return widened(PlanView, head, event_count=count, sources=sources)


def with_events(catalog: Catalog, head: model.PlanHead) -> PlanWithEvents:
    keys = plan_events.newest_rules(catalog.plan(head))
    events = [
        EventRef(event_id=catalog.events.by_key[key].id, tracking_plan_id=head.id) for key in keys
    ]
    return widened(PlanWithEvents, plan_view(catalog, head), events=events)


def version_view(version: model.Version) -> VersionView:
    return widened(VersionView, version, version=version.number, event_count=version.rule_count)


def event_view(catalog: Catalog, rule: Rule, form: str) -> PlanEvent:
    event, (section, fields) = catalog.events.by_key[rule.type, rule.name], fields_of(rule)
    category = catalog.categories.by_key.get(rule.category)
    as_tree = form == "properties"
    return widened(
        PlanEvent,
        event,
        display_name=rule.display_name,
        description=rule.description,
        tags=rule.tags,
        category_id=category.id if category else None,
        reported=catalog.is_reported(event),
        identity_section=section,
        additional_properties=is_open(fields),
        rules=None if as_tree else rule.schema,
        properties=trees.members_of(catalog, fields) if as_tree else None,
        variants=trees.variants_of(catalog, fields) if as_tree else None,
    )
