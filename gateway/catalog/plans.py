"""Plans and their versions. Every change goes through `publish`."""

import asyncio
import operator
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from gateway.catalog import model
from gateway.catalog.personal import marks_of
from gateway.catalog.register import new_id, register
from gateway.catalog.state import Catalog, Edit, pack_rule_ids, rule_ids, rule_key
from gateway.catalog.tagged import tags_of
from gateway.errors import Conflict, Invalid, Stale, check_revision
from gateway.pacing import in_slices
from gateway.plans.diff import Change, diff_plans
from gateway.validation.dialect import find_problems
from gateway.validation.model import Plan, Rule
from gateway.validation.validator import compile_ahead
from gateway.validation.violations import pointer

COMPILE_SECONDS = 0.3  # rules that are left compile when their first event comes
_CHANGES_LOGGED = 50


def to_edit(catalog: Catalog, id_or_name: str, expected: int | None) -> model.PlanHead:
    head = catalog.find_plan(id_or_name)
    check_revision(f'plan "{head.name}"', head.version, expected)
    return head


def linked_sources(catalog: Catalog, head: model.PlanHead) -> list[str]:
    states = (catalog.sources.rows.get(name) for name in catalog.source_names)
    return [state.id for state in states if state and state.plan_id == head.id]


def check_rule(rule: Rule) -> None:
    if problems := find_problems(rule.schema):
        lines = (f"#{pointer(p.place)}: {p.cause}; {p.fix}" for p in problems[:20])
        raise Invalid(f"{rule.name or rule.type}: " + "\n".join(lines))


async def create(edit: Edit, plan: Plan, creation_type: str) -> model.PlanHead:
    """Keeps the plan's own id, unless that is taken or could not be part of an address."""
    check_name(edit.catalog, plan.name, None)
    usable = plan.id.isprintable() and plan.id.strip(". ") and not set(plan.id) & set("/{}")
    free = usable and plan.id not in edit.catalog.plans.rows
    head = model.PlanHead(
        id=plan.id if free else new_id("tp"),
        name=plan.name,
        version=plan.version,
        creation_type=creation_type,
        **edit.authorship(),
    )
    return await _add_version(edit, head, plan, [], f"created ({creation_type})", [])


async def publish(
    edit: Edit, head: model.PlanHead, plan: Plan, summary: str, exactly: bool = False
) -> tuple[model.PlanHead, list[Change]]:
    """Make `plan` the next version, or the later one that it names, unless it is unchanged.

    Another spelling of the same rules is unchanged, unless they are compared `exactly`.
    """
    catalog = edit.catalog
    old = catalog.plan(head)
    check_name(catalog, plan.name, head)
    changes = await asyncio.to_thread(diff_plans, old, plan)
    edit.settle(id_ for id_, declared in catalog.conflicts.items() if declared.plan == head.id)
    same = (old.id, old.name, old.description) == (plan.id, plan.name, plan.description)
    same = same and not changes and (not exactly or old.rules == plan.rules)
    if same and plan.version <= old.version:
        return head, []
    plan = replace(plan, version=max(plan.version, old.version + 1))
    known = rule_ids(catalog.version(head))
    return await _add_version(edit, head, plan, known, summary, changes), changes


async def _add_version(
    edit: Edit,
    head: model.PlanHead,
    plan: Plan,
    previous: list[str],
    summary: str,
    changes: list[Change],
) -> model.PlanHead:
    catalog, ids = edit.catalog, []
    unchanged = {id(catalog.rules.rows[id_].rule): id_ for id_ in previous}
    async for rule in in_slices(plan.rules):
        if (id_ := unchanged.get(id(rule))) is None:
            register(edit, rule)
            new = model.StoredRule(id=str(len(catalog.rules.rows)), rule=rule)
            id_ = (catalog.rules.by_key.get(rule_key(rule)) or edit.put(catalog.rules, new)).id
            tags_of(catalog, id_)  # here in slices, rather than all at once when it is linked
            marks_of(catalog, id_)
        ids.append(id_)
    version = model.Version(
        id=f"{plan.version}:{head.id}",
        plan=head.id,
        number=plan.version,
        stamp=plan.id or head.id,
        name=plan.name,
        description=plan.description,
        exempt_events=tuple(sorted(plan.exempt_events)),
        rules=pack_rule_ids(ids),
        created_by=edit.actor,
        created_at=edit.now,
        summary=summary,
    )
    edit.put(catalog.versions, version)
    if linked_sources(catalog, head):
        await compile_some(rule for rule in plan.rules if id(rule) not in unchanged)
    lines = list(map(str, changes[:_CHANGES_LOGGED]))
    if len(changes) > len(lines):
        lines.append(f"and {len(changes) - len(lines):,} more")
    edit.log(summary, plan.name, plan_id=head.id, version=plan.version, changes=tuple(lines))
    now = {"name": plan.name, "description": plan.description, "version": plan.version}
    return edit.put(catalog.plans, replace(head, **now, **edit.authorship(head)))


async def compile_some(rules: Iterable[Rule]) -> None:
    deadline = time.monotonic() + COMPILE_SECONDS
    async for rule in in_slices(rules):
        if time.monotonic() > deadline:
            return
        compile_ahead(rule)


def check_name(catalog: Catalog, name: str, head: model.PlanHead | None) -> None:
    if not name.strip():
        raise Invalid("a plan needs a name")
    if (other := catalog.plans.by_key.get(name.casefold())) and other is not head:
        raise Conflict(f'there is already a plan named "{other.name}"')


async def change_rules(
    edit: Edit, head: model.PlanHead, rules: Iterable[Rule], summary: str
) -> model.PlanHead:
    plan = replace(edit.catalog.plan(head), rules=tuple(rules))
    return (await publish(edit, head, plan, summary, exactly=True))[0]


async def change_everywhere(edit: Edit, change: Callable[[Rule], Rule], summary: str) -> list[str]:
    """Give every plan that `change` alters a new version, and name those plans."""
    altered = []
    for head in edit.catalog.plans:
        old = edit.catalog.plan(head).rules
        rules = [change(rule) async for rule in in_slices(old)]
        touched = any(map(operator.is_not, rules, old))
        if touched and await change_rules(edit, head, rules, summary) is not head:
            altered.append(head.name)
    return altered


async def upload(
    edit: Edit, plan: Plan, source_format: str, expected: int | None
) -> tuple[model.PlanHead, list[Change]]:
    """A new plan, or a new version of the one with its name."""
    if (head := edit.catalog.plans.by_key.get(plan.name.casefold())) is None:
        if expected is not None:
            raise Stale(f'there is no plan "{plan.name}" any more')
        return await create(edit, plan, source_format), []
    check_revision(f'plan "{head.name}"', head.version, expected)
    return await publish(edit, head, continuing(edit.catalog, head, plan), "uploaded")


def continuing(catalog: Catalog, head: model.PlanHead, plan: Plan) -> Plan:
    """`plan` as a version of `head`: a file without an id or a description takes away neither."""
    old = catalog.plan(head)
    stamp = old.id if plan.id in ("", plan.name) else plan.id
    return replace(plan, id=stamp, description=plan.description or old.description)


async def roll_back(edit: Edit, head: model.PlanHead, number: int) -> model.PlanHead:
    """The rules of an earlier version become the next one."""
    now, then = edit.catalog.plan(head), edit.catalog.plan(head, number)
    plan = replace(now, rules=then.rules, exempt_events=then.exempt_events)
    return (await publish(edit, head, plan, f"rolled back to version {number}"))[0]


def delete(edit: Edit, head: model.PlanHead) -> None:
    catalog = edit.catalog
    if sources := linked_sources(catalog, head):
        raise Conflict(f'"{head.name}" is linked to {", ".join(sources)}; unlink it first')
    for state in catalog.sources:  # one that has left the config file
        if state.plan_id == head.id:
            edit.put(catalog.sources, ended_link(state, edit.now))
    for version in catalog.versions_of(head):
        edit.delete(catalog.versions, version.id)
    edit.delete(catalog.plans, head.id)
    edit.log("deleted the plan", head.name, plan_id=head.id)


def ended_link(state: model.SourceState, now: str) -> model.SourceState:
    if state.plan_id is None:
        return state
    return replace(state, links=(replace(state.links[0], unlinked_at=now), *state.links[1:]))
