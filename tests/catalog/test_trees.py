"""An event that is read as a tree and sent back changes by what was asked, and nothing more."""

import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from gateway.catalog import entries, plan_events, plans, trees
from gateway.catalog.state import Catalog
from gateway.errors import Invalid
from gateway.plans.diff import diff_plans
from gateway.plans.load import load_plan
from gateway.plans.notes import PII, noted_in
from gateway.plans.sections import fields_of
from gateway.plans.templates import TEMPLATES, load_template
from gateway.store.objects import Objects
from gateway.validation.dialect import is_open
from gateway.validation.validator import Validator
from tests.harness import ROOT
from tests.plan_tools.plans import from_yaml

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


# The catalog learns each name from "First", where it has no mark.
MARKED = """
events:
  First:
    properties: {name: string, iban: string, kind: string, age: number}
identify:
  properties:
    name: {type: string, pii: true, required: true, description: In full.}
    age: {type: integer, pii: true}
    kind: string
  variants:
    discriminator: kind
    cases:
      - {match: payer, properties: {iban: {type: string, pii: true}}}
  message:
    required: [userId]
    properties: {context: {properties: {ip: {x-pii: true}}}}
group:
  message: {required: [userId]}
page:
  properties: {name: string}
  message: {properties: {traits: {properties: {name: {x-pii: true}}}}}
"""


@pytest.fixture
async def edited(catalog):
    """Sends the tree of a call back with the changes that `change` gives, and returns its rule."""
    plan = from_yaml(MARKED)
    async with catalog.edit("test") as edit:
        await plans.create(edit, plan, "test")

    async def send(kind, change):
        id_ = catalog.events.by_key[kind, ""].id
        blank = plan_events.WithProperties(id=id_)
        tree = next((tree for tree in as_trees(catalog, plan) if tree.id == id_), blank)
        new = await plan_events.with_properties(catalog, plan, [replace(tree, **change(tree))])
        return plan_events.newest_rules(new)[kind, ""], new

    return send


def marked(rule):
    return {path[-1] for path, _ in noted_in(rule, PII)}


@pytest.mark.parametrize("section", ["context.traits", "properties"])
async def test_another_section_keeps_marks_words_and_the_rest_of_the_message(edited, section):
    rule, plan = await edited("identify", lambda _: {"identity_section": section})

    assert marked(rule) == {"name", "age", "iban", "ip"}
    assert fields_of(rule)[0] == section
    assert fields_of(rule)[1]["properties"]["name"]["description"] == "In full."
    assert set(rule.schema["required"]) == {"userId", section.split(".")[0]}
    traits = {"name": "Ada"}
    call = {"type": "identify", "userId": "u", "properties": traits, "context": {"traits": traits}}
    assert not Validator(plan).violations(call)


async def test_a_first_section_keeps_the_rest_of_the_message(edited):
    rule, _ = await edited("group", lambda _: {})
    assert rule.schema["required"] == ["userId"] and not is_open(fields_of(rule)[1])


async def test_a_section_never_replaces_one_that_is_described_too(edited):
    with pytest.raises(Invalid, match='already describes "traits"'):
        await edited("page", lambda _: {"identity_section": "traits"})


@pytest.mark.parametrize("match", [("payer", "payee"), ("other",)])
async def test_a_changed_variant_keeps_its_marks(edited, match):
    def change(tree):
        [variant] = tree.variants
        return {"variants": (replace(variant, cases=(replace(variant.cases[0], match=match),)),)}

    assert "iban" in marked((await edited("identify", change))[0])


async def test_a_namesake_with_other_rules_keeps_the_mark(edited, catalog):
    other = next(entry for entry in catalog.properties if entry.name == "age" and not entry.pii)
    members = (trees.Member(id=other.id),)
    rule, _ = await edited("identify", lambda _: {"properties": members, "variants": ()})

    assert fields_of(rule)[1]["properties"]["age"] == {"type": ["number"], PII: True}
