"""Which plan each source is linked to, its settings, and the snapshot that ingest enforces."""

from msgspec.structs import replace

from gateway.catalog import model, plans
from gateway.catalog.state import Catalog, Edit, Enforced
from gateway.errors import check_revision, missing
from gateway.events.times import format_time
from gateway.names import PLANNED_TYPES
from gateway.sources import Enforcement
from gateway.validation.settings import Settings
from gateway.validation.validator import Validator

_HISTORY_MILLIS = 30 * 86_400_000


def state_of(catalog: Catalog, source: str, expected: int | None = None) -> model.SourceState:
    if source not in catalog.source_names:
        raise missing("source", source, catalog.source_names)
    state = catalog.sources.rows.get(source) or model.SourceState(id=source)
    check_revision(f'source "{source}"', state.revision, expected)
    return state


def recent_links(catalog: Catalog, state: model.SourceState) -> tuple[model.Link, ...]:
    horizon = format_time(catalog.clock() - _HISTORY_MILLIS)
    return tuple(link for link in state.links if (link.unlinked_at or horizon) >= horizon)


def link(edit: Edit, state: model.SourceState, head: model.PlanHead | None) -> model.SourceState:
    """None unlinks."""
    edit.settle([f"link:{state.id}"])
    if state.plan_id == (head and head.id):
        return state
    links = recent_links(edit.catalog, plans.ended_link(state, edit.now))
    if state.plan_id:
        edit.log("unlinked a source", state.id, plan_id=state.plan_id)
    if head:
        new = model.Link(
            plan_id=head.id, plan_name=head.name, linked_by=edit.actor, linked_at=edit.now
        )
        links = (new, *links)
        edit.log("linked a source", state.id, plan_id=head.id)
    changed = replace(state, links=links, link_by=edit.actor, revision=state.revision + 1)
    return edit.put(edit.catalog.sources, changed)


def set_settings(edit: Edit, state: model.SourceState, settings: Settings) -> model.SourceState:
    edit.settle([f"settings:{state.id}"])
    if settings == state.settings:
        return state
    changes = tuple(
        f"{kind}: {key} is {getattr(new, key)}, was {getattr(old, key)}"
        for kind in PLANNED_TYPES
        for old, new in [(state.settings.policy(kind), settings.policy(kind))]
        for key in new.__struct_fields__
        if getattr(old, key) != getattr(new, key)
    )
    edit.log("changed a source's settings", state.id, plan_id=state.plan_id, changes=changes)
    changed = replace(state, settings=settings, settings_by=edit.actor, revision=state.revision + 1)
    return edit.put(edit.catalog.sources, changed)


def enforcement(catalog: Enforced, source: str) -> Enforcement:
    state = catalog.sources.rows.get(source) or model.SourceState(id=source)
    if state.plan_id is None:
        return Enforcement(None, state.settings, sight=catalog.sight)
    head = catalog.plans.get(state.plan_id)
    versions = {version.number: version for version in catalog.versions_of(head)}

    def validator(number: int) -> Validator:
        return catalog.validator(versions[number])

    return Enforcement(
        validator(head.version), state.settings, versions.keys(), validator, catalog.sight
    )
