"""Small plans, written in place."""

from gateway.plans.load import read_plan
from gateway.validation.model import Plan, Rule


def from_yaml(text):
    return read_plan("plan.yaml", text.encode()).plan


def of_rules(*rules, **settings):
    return Plan(id="plan", name="plan", rules=rules, **settings)


def track(fields, name="E", definitions=None, **notes):
    schema = {"properties": {"properties": fields}}
    if definitions:
        schema["$defs"] = definitions
    return Rule(type="track", name=name, schema=schema, **notes)


def with_property(schema):
    return of_rules(track({"properties": {"p": schema}}))
