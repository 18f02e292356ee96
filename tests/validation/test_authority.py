"""The authority against another implementation of JSON Schema."""

from functools import reduce
from operator import getitem
from random import Random

import pytest
from hypothesis import given, settings
from jsonschema import Draft202012Validator

from gateway.validation.authority import Authority
from gateway.validation.dialect import find_problems
from tests.validation.schemas import ODD_NAMES, any_schemas, near


@settings(max_examples=300)
@given(any_schemas())
def test_the_verdict_is_that_of_the_jsonschema_package(schema):
    assert find_problems(schema) == []
    ours, theirs, random = Authority(schema), Draft202012Validator(schema), Random(0)
    for value in (near(schema, random) for _ in range(30)):
        violations = ours.violations(value)
        assert (not violations) == theirs.is_valid(value), (value, violations)
        for violation in violations:
            reduce(getitem, violation.path, value)  # its path leads somewhere


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_name_is_reported_as_it_is(name):
    inner = {"properties": {name: {"enum": [name]}}, "required": [name]}
    authority = Authority({"properties": {name: {"items": inner}}})

    wrong, missing = authority.violations({name: [{name: name}, {name: 1}, {}]})

    assert wrong.path == (name, 1, name)
    assert (missing.path, missing.property) == ((name, 2), name)


def test_a_rule_may_be_deeper_than_python_nests_loops():
    schema, value = {"type": "string"}, 1
    for _ in range(30):
        schema, value = {"items": {"properties": {"a": schema}}}, [{"a": value}]

    assert [v.path for v in Authority(schema).violations(value)] == [(0, "a") * 30]
