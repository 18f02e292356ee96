"""How our own sheet writes any text, name or list so that it reads back the same.

Whatever a spreadsheet would compute, convert or trim is written as a JSON string, quotes and all.
"""

import json
import re
from typing import Any

import msgspec

Step = str | None  # a property's name, or None for each item of an array

# XlsxWriter takes text that starts with <r> for markup.
_CONVERTED = re.compile(r"""[=+\-@"'#]|<r>|[\d.,:/%$ eE+-]+$|(?i:true|false)$""")
_EXCEL_ESCAPE = re.compile(r"x[0-9A-Fa-f]{4}_")
_STEP = re.compile(r'\s*("(?:[^"\\]|\\.)*")\s*(?=\.|$)|([^.]*)')


def to_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if not text.isprintable():
        text = json.dumps(value)
    return _EXCEL_ESCAPE.sub(lambda match: match[0][:-1] + r"\u005f", text)


def from_json(text: str) -> Any:
    """Raises `ValueError`."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _is_plain(text: str) -> bool:
    return (
        text == text.strip()
        and text.replace("\n", "").isprintable()
        and not (_CONVERTED.match(text) or _EXCEL_ESCAPE.search(text))
    )


def quoted(text: str) -> str:
    return text if _is_plain(text) else to_json(text)


def unquoted(cell: str) -> str:
    if cell.startswith('"') and cell.endswith('"'):
        try:
            return str(from_json(cell))
        except ValueError:
            pass  # prose that happens to start and end with a quotation
    return cell


def write_path(path: tuple[Step, ...]) -> str:
    def step(name: str) -> str:
        plain = name not in ("", "$") and "." not in name and not name.endswith("[]")
        return name if plain and "\n" not in name and _is_plain(name) else to_json(name)

    return ".".join("$" if name is None else step(name) for name in path)


def read_path(cell: str) -> tuple[Step, ...]:
    """The steps of `a.b`, `tags.$`, `products[].sku` or `"a.b".c`. Raises `ValueError`."""
    path: list[Step] = []
    position = 0
    while position <= len(cell) and (match := _STEP.match(cell, position)):
        position = match.end() + 1
        if match[1]:
            path.append(from_json(match[1]))
        elif not (name := match[2].strip()):
            raise ValueError("one of its parts is empty")
        elif name == "$" and path:
            path.append(None)
        elif name.endswith("[]") and name[:-2]:
            path += [name[:-2], None]
        else:
            path.append(name)
    return tuple(path)
