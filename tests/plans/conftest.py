import json
from textwrap import dedent

import pytest

import gateway


@pytest.fixture
def load(tmp_path):
    """Loads a plan from YAML text, or from a value written as JSON."""

    def load(plan):
        is_yaml = isinstance(plan, str)
        path = tmp_path / ("plan.yaml" if is_yaml else "plan.json")
        path.write_text(dedent(plan).lstrip("\n") if is_yaml else json.dumps(plan))
        return gateway.load_plan(path)

    return load


@pytest.fixture
def refusal(load, tmp_path):
    def refusal(plan):
        with pytest.raises(ValueError) as caught:
            load(plan)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return refusal
