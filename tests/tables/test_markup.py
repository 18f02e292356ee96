"""Text that looks like a workbook's own markup."""

import pytest

from gateway.plans.export import export_plan
from gateway.plans.load import read_plan
from gateway.validation.model import Plan


@pytest.mark.parametrize("text", ["<r><t>a</t></r>", "<r>a & b</r>", "_x0041_", "=1+1"])
def test_it_stays_text_in_a_workbook(text):
    data, _ = export_plan(Plan(id="p", name="P", description=text), "xlsx")

    assert read_plan("p.xlsx", data).plan.description == text
