"""Plans that other teams published. They are not ours to ship, so they are read where they lie."""

import os
import re
from pathlib import Path

import pytest

from gateway.plans.load import import_plan
from gateway.plans.sections import fields_of
from gateway.validation.validator import compile_ahead
from tests.harness import ROOT
from tests.imports.support import track, verdict

FOLDER = Path(os.environ.get("REAL_PLANS") or ROOT.parent / "shared/real-plans")
INDEX = FOLDER / "README.md"
LINES = INDEX.read_text().splitlines() if INDEX.exists() else []
ROWS = [re.split(r" *\| *", line)[1:] for line in LINES if line.startswith("| `")]
PLANS = {row[0].strip("`"): row[4:8] for row in ROWS if ".csv" not in row[0]}


@pytest.mark.parametrize("file", PLANS)
def test_a_published_plan_has_its_listed_format_and_counts(file):
    form, tracks, others, properties = PLANS[file]

    imported = import_plan(FOLDER / file)

    rules = [rule for rule in imported.plan.rules if rule.type == "track"]
    names = {name for rule in rules for name in fields_of(rule)[1].get("properties", ())}
    assert imported.format == form.split()[0]
    assert (len({rule.name for rule in rules}), len(names)) == (int(tracks), int(properties))
    # The index counts a global rule, which is no rule of its own here.
    assert len(imported.plan.rules) - len(rules) == int(others.split()[0]) - ("global" in others)


@pytest.mark.parametrize("file", PLANS)
def test_a_published_plan_compiles_and_enforces(file):
    imported = import_plan(FOLDER / file)

    for rule in imported.plan.rules:
        compile_ahead(rule)
        fields = fields_of(rule)[1]
        if rule.type == "track":
            found = verdict(imported, track(rule.name, nobody_planned_this=1))
            is_closed = False in map(fields.get, ("additionalProperties", "unevaluatedProperties"))
            assert is_closed or imported.format.startswith("rudder")
            assert ("Additional-Properties" in found) == is_closed
            assert found.count("Required-Missing") == len(fields.get("required", ()))
    assert verdict(imported, track("Nobody Planned This")) == ["Unplanned-Event"]
