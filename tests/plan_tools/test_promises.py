"""What a diff and an export promise about verdicts, held against the validator."""

from random import Random

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from gateway.plans.diff import diff_plans
from gateway.plans.export import export_plan
from gateway.plans.load import read_plan
from gateway.validation.dialect import find_problems
from gateway.validation.validator import Validator
from tests.plan_tools.plans import of_rules, track
from tests.validation.schemas import any_schemas, near, plan_schemas

quick = settings(
    max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
schemas = plan_schemas(1) | any_schemas(2)
seeds = st.integers(0, 1000)


def verdicts(plan, values):
    validator = Validator(plan)
    return [
        not validator.violations({"type": "track", "event": "E", "properties": value})
        for value in values
    ]


def edited(schema, random):
    """`schema` with one key or item taken out, at any depth."""
    if not schema or not isinstance(schema, dict | list):
        return schema
    result = schema.copy()
    key = random.choice(list(schema) if isinstance(schema, dict) else range(len(schema)))
    if isinstance(schema[key], dict | list) and random.random() < 0.7:
        result[key] = edited(schema[key], random)
    else:
        del result[key]
    return result


@quick
@given(schemas, seeds)
def test_a_diff_never_hides_a_change_of_verdict(schema, seed):
    assume(not find_problems(schema))
    random = Random(seed)
    for other in (edited(schema, random) for _ in range(6)):
        if find_problems(other):
            continue
        values = [near(side, random) for side in (schema, other) for _ in range(15)]
        plans = [of_rules(track(side)) for side in (schema, other)]
        judged = [(plan, verdicts(plan, values)) for plan in plans]
        for (old, before), (new, after) in (judged, judged[::-1]):
            changes = diff_plans(old, new)
            if not changes:
                assert before == after
            if not any(change.breaking for change in changes):
                assert all(now for was, now in zip(before, after, strict=True) if was)


@quick
@given(schemas, seeds)
def test_an_export_keeps_every_verdict(schema, seed):
    assume(not find_problems(schema))
    plan, random = of_rules(track(schema)), Random(seed)
    values = [near(schema, random) for _ in range(20)]
    for form in ("yaml", "json"):
        data, notes = export_plan(plan, form)
        again = read_plan(f"plan.{form}", data).plan
        assert notes == []
        assert verdicts(again, values) == verdicts(plan, values)
        assert diff_plans(plan, again) == []
