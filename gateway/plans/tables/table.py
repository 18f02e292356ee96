"""Finds a sheet's header row, and gives the cells below it by what their column means."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from gateway.plans.tables.grid import HEADER_WITHIN, Findings, Sheet

# What a column means: its heading in our own sheet, then what other people call it.
HEADINGS = {
    "kind": "Event Type|call|call type|method|message type|api call",
    "event": "Event Name|event|events|event names|event key|track event|tracking event"
    "|事件名|事件名称",
    "version": "Version|event version",
    "property": "Property Name|property|event property|event property name|property key|prop"
    "|parameter|parameter name|param|attribute|attribute name|field|field name|属性名|属性名称",
    "type": "Data Type|type|property type|property data type|value type|property value type"
    "|parameter type|field type|属性类型|数据类型",
    "required": "Required|is required|property required|mandatory|required optional"
    "|required or optional|optional required|requirement|req|必填|是否必填",
    "description": "Description|desc|definition|说明|描述",
    "enum": "Allowed Values|enum|enums|enum values|possible values|permitted values"
    "|valid values|accepted values",
    "format": "Format",
    "pattern": "Pattern|regex|regexp|regular expression|property regex|regex pattern",
    "minimum": "Minimum|min|min value",
    "maximum": "Maximum|max|max value",
    "minLength": "Min Length|minimum length",
    "maxLength": "Max Length|maximum length",
    "minItems": "Min Items",
    "maxItems": "Max Items",
    "open": "Allow Unplanned|allow unplanned properties|additional properties",
    "title": "Display Name",
    "tags": "Tags|tag|labels",
    "entity": "Entity|entity type|tracked entity",
    "pii": "PII|is pii|contains pii|personal data",
    "category": "Category|event category",
    "section": "Section",
    "presets": "SDK Presets",
    "id": "Plan ID",
    "schema": "JSON Schema",
    "message": "Message Schema",
    "context": "Message Schema Without Traits",
    "properties": "Properties|event properties|property names|props|parameters|params"
    "|event parameters|attributes|fields|required properties|optional properties"
    "|required parameters|optional parameters",
    "event_description": "Event Description|event definition|事件说明",
    "event_title": "Event Display Name|事件显示名",
    "event_tags": "Event Tag|event tags|事件标签",
    "property_description": "Property Description|parameter description|属性说明",
    "property_title": "Property Display Name|属性显示名",
    "property_tags": "Property Tag|property tags|属性标签",
    "update": "Update Type|update method|更新方式",
    "optional": "Optional|is optional",
    "status": "Status|property status",
    "permitted": "Allowed Property Values",
    "name": "Name",
    "object_type": "Object Type",
    "object_name": "Object Name",
}
JSON_COLUMNS = ("schema", "message", "context")
_NUMBERED = ("property", "properties", *JSON_COLUMNS)
_ASIDE = re.compile(r"[(\uff08][^()\uff08\uff09]*[)\uff09]")


def squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


_MEANINGS = {squeezed(word): key for key, words in HEADINGS.items() for word in words.split("|")}


def heading_for(key: str) -> str:
    return HEADINGS[key].partition("|")[0]


def _meaning(heading: str) -> str | None:
    if not heading or len(heading) > 100:
        return None
    word = squeezed(_ASIDE.sub("", heading))
    if key := _MEANINGS.get(word):
        return key
    key = _MEANINGS.get(re.sub(r"\d+", "", word))
    if key in _NUMBERED:
        return "properties" if key == "property" else key
    return None


def count_headings(cells: Iterable[str]) -> int:
    return len(set(map(_meaning, cells)) - {None})


@dataclass
class Table:
    sheet: Sheet
    header: int  # the row's number
    columns: dict[str, list[int]]
    findings: Findings

    def rows(self) -> Iterator["Row"]:
        header = self.sheet.rows.get(self.header)
        firsts = [(key, indexes[0]) for key, indexes in self.columns.items()]
        for number, cells in self.sheet.rows.items():
            if number <= self.header or cells == header:
                continue
            if number in self.sheet.banners:
                text = "a row that is one merged cell is taken for a heading, and skipped"
                self.findings.note(self.sheet.place(number), text)
                continue
            width = len(cells)
            yield Row(self, number, {k: cells[i] for k, i in firsts if i < width and cells[i]})

    def values(self, key: str) -> set[str]:
        """What one column holds."""
        if key not in self.columns:
            return set()
        return self._values(self.columns[key][0]) - {self.heading(self.columns[key][0])}

    def _values(self, index: int) -> set[str]:
        below = (cells for number, cells in self.sheet.rows.items() if number > self.header)
        return {cells[index] for cells in below if index < len(cells)} - {""}

    def heading(self, index: int) -> str:
        return "".join(self.sheet.rows.get(self.header, [])[index : index + 1])

    def rename(self, key: str, meaning: str) -> None:
        if key in self.columns and meaning not in self.columns:
            self.columns[meaning] = self.columns.pop(key)

    def keep(self, keys: Collection[str]) -> None:
        """Reads only these columns, and notes every other one that holds something."""
        self.columns = {key: at for key, at in self.columns.items() if key in keys}
        for key, (first, *others) in self.columns.items():
            if others and key not in ("properties", *JSON_COLUMNS):
                cause = f'"{self.heading(others[0])}" means the same as "{self.heading(first)}"'
                place = self.sheet.place(self.header, others[0])
                self.findings.problem(place, cause, "rename or remove one of the two columns")
        used = {index for indexes in self.columns.values() for index in indexes}
        for index in range(max(map(len, self.sheet.rows.values()))):
            if index not in used and self._values(index):
                label = f'"{self.heading(index)}"' if self.heading(index) else "with no heading"
                self.findings.note(self.sheet.place(None, index), f"ignored the column {label}")


@dataclass(slots=True)
class Row:
    table: Table
    number: int
    cells: dict[str, str]  # only those that are not blank

    def every(self, key: str) -> dict[int, str]:
        """By column, the cells of a meaning that several columns may have."""
        cells = self.table.sheet.rows[self.number]
        return {i: cells[i] for i in self.table.columns.get(key, ()) if i < len(cells) and cells[i]}

    def place(self, key: str) -> str:
        columns = self.table.columns
        indexes = columns.get(key) or columns.get("properties") or columns.get("event")
        return self.table.sheet.place(self.number, indexes[0] if indexes else None)

    def problem(self, key: str, cause: str, fix: str) -> None:
        self.table.findings.problem(self.place(key), cause, fix)

    def note(self, key: str, text: str) -> None:
        self.table.findings.note(self.place(key), text)


def find_table(sheet: Sheet, needs: Collection[str], findings: Findings) -> Table | None:
    """The header is the row near the top with the most known headings, one of `needs` included."""
    best = None
    for number, cells in islice(sheet.rows.items(), HEADER_WITHIN):
        columns: dict[str, list[int]] = {}
        for index, cell in enumerate(cells):
            if key := _meaning(cell):
                columns.setdefault(key, []).append(index)
        # "Name" alone is as likely to head a list of people.
        named = "name" in columns and not columns.keys().isdisjoint(("property", "properties"))
        if (named or not columns.keys().isdisjoint(needs)) and (
            best is None or len(columns) > len(best.columns)
        ):
            best = Table(sheet, number, columns, findings)
    return best
