"""An acceptance report as a workbook, or as JUnit XML for CI."""

import io
import re
from collections.abc import Iterator
from typing import Any, Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gateway.quality.acceptance import EventResult, Report

Format = Literal["xlsx", "junit"]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MAX_CELL = 32_000


def write_report(report: Report, form: Format, about: dict[str, str], asked: bool) -> bytes:
    """`about` says who ran it and how. If events were `asked` for by name, no data is a failure."""
    facts = {
        "Result": f"{'passed' if report.passed else 'failed'}: {report.verdict}",
        "Source": report.source,
        "Plan": f"{report.plan}, version {report.plan_version}",
        "From": report.since or "the start",
        "Until": report.until or "the end",
        report.subject.title(): f"{report.total:,}",
        **about,
        "Warnings": "; ".join(report.warnings),
    }
    facts = {key: value for key, value in facts.items() if value}
    return _workbook(report, facts) if form == "xlsx" else _junit(report, facts, asked)


def _text(value: str) -> str:
    return _NOT_XML.sub("\ufffd", value[:_MAX_CELL])


def _name(event: EventResult) -> str:
    return event.name or f"({event.type})"


def _junit(report: Report, facts: dict[str, str], asked: bool) -> bytes:
    name = _text(f"acceptance.{report.source or report.plan}")
    suite = SubElement(root := Element("testsuites"), "testsuite", name=name)
    listed = SubElement(suite, "properties")
    for key, value in facts.items():
        SubElement(listed, "property", name=key, value=_text(value))
    arrived = SubElement(suite, "testcase", classname=name, name="(something arrived)")
    if not report.total:
        SubElement(arrived, "failure", message="nothing arrived")
    for event in report.events:
        case = SubElement(suite, "testcase", classname=name, name=_text(_name(event)))
        if event.status == "no_data":
            SubElement(case, "failure" if asked else "skipped", message="no data")
        elif event.reasons:
            lines = [_text(f"{r.code}: {r.property} {r.detail}") for r in event.reasons]
            SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    for key, path in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(key, str(len(suite.findall(path))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _tabs(report: Report, facts: dict[str, str]) -> Iterator[tuple[str, list[list[Any]]]]:
    yield "Summary", [["Acceptance report", ""], *map(list, facts.items())]
    events = [["Event", "Type", "Status", "Planned", "Count", "Violating", "Reasons"]]
    reasons: list[list[Any]] = [["Event", "Property", "Reason", "Detail", "Count"]]
    properties: list[list[Any]] = [
        ["Event", "Property", "Status", "Planned types", "Required", "Types sent", "Null rate"]
    ]
    for event in report.events:
        name, codes = _name(event), ", ".join(dict.fromkeys(r.code for r in event.reasons))
        counts: list[Any] = [event.planned, event.count, event.violating]
        events.append([name, event.type, event.status, *counts, codes])
        reasons += ([name, r.property, r.code, r.detail, r.count] for r in event.reasons)
        for p in event.properties:
            planned, sent = ", ".join(p.planned_types), ", ".join(p.types)
            properties.append([name, p.path, p.status, planned, p.required, sent, p.null_rate])
    yield from (("Events", events), ("Reasons", reasons), ("Properties", properties))


def _workbook(report: Report, facts: dict[str, str]) -> bytes:
    # Slow to import, and most processes never write a workbook.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book, bold, red = Workbook(write_only=True), Font(bold=True), Font(bold=True, color="B42318")

    def cell(tab: Any, value: Any, is_heading: bool) -> Any:
        made = WriteOnlyCell(tab, _text(value) if isinstance(value, str) else value)
        if isinstance(value, str):
            made.data_type = "s"  # never a formula
        elif isinstance(value, float):
            made.number_format = "0.0%"
        if is_heading or value == "abnormal":
            made.font = bold if is_heading else red
        return made

    for title, rows in _tabs(report, facts):
        tab: Any = book.create_sheet(title)
        tab.freeze_panes = "A2"
        for number, column in enumerate(zip(*rows, strict=True), 1):
            widest = max(len(str(value)) for value in column)
            tab.column_dimensions[get_column_letter(number)].width = min(widest + 3, 60)
        for number, row in enumerate(rows):
            tab.append([cell(tab, value, not number) for value in row])
    book.save(file := io.BytesIO())
    return file.getvalue()
