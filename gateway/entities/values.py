"""The one spelling under which an entity is stored and looked up."""

from typing import Any

from gateway.events.columns import bounded
from gateway.events.identity import JUNK_IDS, is_blank
from gateway.fields.scalars import as_text


def whole_text(value: Any) -> str:
    """The text of a value at any length, or "" if it names no entity."""
    text = value if type(value) is str else None if type(value) is bool else as_text(value)
    return "" if text is None or text in JUNK_IDS or is_blank(text) else text


def entity_value(value: Any) -> str:
    """The canonical text of a value, or "" if it names no entity."""
    return bounded(whole_text(value))
