"""An event that is read as a tree and sent back changes by what was asked, and nothing more."""

import os
from pathlib import Path

import pytest

from gateway.catalog import entries, plan_events, plans, trees
from gateway.catalog.state import Catalog
from gateway.plans.diff import diff_plans
from gateway.plans.load import load_plan
from gateway.plans.sections import fields_of
from gateway.plans.templates import TEMPLATES, load_template
from gateway.store.objects import Objects
from gateway.validation.dialect import is_open
from tests.harness import ROOT

REAL = Path(os.environ.get("REAL_PLANS", ROOT.parent / "shared/real-plans"))
FILES = sorted(path.name for path in REAL.glob("*") if path.suffix != ".md")


@pytest.fixture
async def catalog(tmp_path):
    catalog = Catalog(Objects(tmp_path / "catalog.db"), lambda: 0)
    await catalog.load()
    yield catalog
    await catalog.objects.db.close()


def as_trees(catalog, plan, *added):
    for rule in plan_events.newest_rules(plan).values():
        if fields := fields_of(rule)[1]:
            yield plan_events.WithProperties(
                id=catalog.events.by_key[rule.type, rule.name].id,
                additional_properties=is_open(fields),
                properties=(*trees.members_of(catalog, fields), *added),
                variants=trees.variants_of(catalog, fields),
            )


@pytest.mark.parametrize("name", [*TEMPLATES, *FILES])
async def test_adding_one_property_to_every_event_is_the_only_change(catalog, name):
    plan = load_template(name) if name in TEMPLATES else load_plan(REAL / name)
    async with catalog.edit("test") as edit:
        await plans.create(edit, plan, "test")
        extra, _ = await entries.save_property(edit, None, entries.PropertyInput(name="extra"))

    same = await plan_events.with_properties(catalog, plan, as_trees(catalog, plan))
    assert diff_plans(plan, same) == []
    events = list(as_trees(catalog, plan, trees.Member(id=extra.id)))
    changes = diff_plans(plan, await plan_events.with_properties(catalog, plan, events))
    assert [(change.property, change.kind) for change in changes] == [("extra", "added")] * len(
        events
    )
