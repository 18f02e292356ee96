"""The one spelling under which an entity is stored and looked up."""

import re
from hashlib import blake2b
from typing import Any

from gateway.events.identity import JUNK_IDS, is_blank
from gateway.fields.scalars import as_text

MAX_VALUE = 200  # characters

_DIGEST_BYTES = 16
_PREFIX = MAX_VALUE - 1 - 2 * _DIGEST_BYTES
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def whole_text(value: Any) -> str:
    """The text of a value at any length, or "" if it names no entity."""
    text = value if type(value) is str else None if type(value) is bool else as_text(value)
    return "" if text is None or text in JUNK_IDS or is_blank(text) else text


def entity_value(value: Any) -> str:
    """The canonical text of a value, or "" if it names no entity.

    Text that is too long or holds control characters becomes its start and a digest of the
    whole. That form maps to itself, so a lookup may give either.
    """
    text = whole_text(value)
    if len(text) <= MAX_VALUE and (text.isprintable() or not _CONTROL.search(text)):
        return text
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=_DIGEST_BYTES).hexdigest()
    return _CONTROL.sub("\ufffd", text[:_PREFIX]) + "~" + digest
