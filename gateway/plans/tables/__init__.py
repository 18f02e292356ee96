"""Plans as spreadsheets.

In: `grid` and `workbook` make sheets of text, `table` finds their headers, and a reader in
`layouts` or `thinkingdata` passes the `rows` to a `draft`, which becomes the plan.
Out: `export` makes rows of a plan and `saving` makes a file of them.
`cells` and `spelling` say what the text in a cell means.
"""

from gateway.plans.tables.reading import read_tables
from gateway.plans.tables.saving import write_table

__all__ = ["read_tables", "write_table"]
