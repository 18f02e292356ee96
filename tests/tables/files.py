"""Spreadsheets built in memory, and what their plans say of events."""

import csv
import io

import pytest
from openpyxl import Workbook

from gateway.documents.problems import Unusable
from gateway.plans.tables import read_tables
from gateway.validation.validator import Validator


def as_csv(rows, delimiter=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode(encoding)


def as_xlsx(tabs, merged=()):
    book = Workbook()
    book.remove(book.active)
    for name, rows in tabs.items():
        tab = book.create_sheet(name)
        for row in rows:
            tab.append([None if cell == "" else cell for cell in row])
    for cells in merged:
        book.worksheets[0].merge_cells(cells)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def table(text):
    return [[cell.strip() for cell in line.split("|")] for line in text.strip().splitlines()]


def faults(plan, event, /, **properties):
    message = {"type": "track", "event": event, "properties": properties}
    return [violation.type for violation in Validator(plan).violations(message)]


def refusal(data, sheet=None):
    with pytest.raises(Unusable) as caught:
        read_tables("plan", data, sheet)
    return str(caught.value)
