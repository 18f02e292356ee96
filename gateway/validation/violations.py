"""A breach of the plan, and its form in `context.violationErrors`."""

from functools import lru_cache
from operator import length_hint
from typing import Final

import msgspec

from gateway.events.limits import MAX_NAME

UNPLANNED_EVENT: Final = "Unplanned-Event"
UNPLANNED_PROPERTY: Final = "Additional-Properties"
MISSING: Final = "Required-Missing"
WRONG_TYPE: Final = "Datatype-Mismatch"
ADVANCED: Final = "Advance-Rules-Violation"
OTHER: Final = "Unknown-Violation"

Path = tuple[str | int, ...]


class Violation(msgspec.Struct, gc=False):
    type: str
    message: str
    path: Path = ()  # to the value; for a missing or unplanned property, to its parent
    schema_path: str = ""
    property: str = ""
    culprit: Path = ()  # the value whose removal would mend it, if there is one

    def __str__(self) -> str:
        return f"{pointer(self.path)} {self.message}".lstrip()

    def annotation(self) -> bytes:
        """As JSON, in RudderStack's shape."""
        # One bug in an app repeats in event after event. Keys from input may be too long to keep.
        size = len(self.property) + sum(map(length_hint, self.path))
        write = _annotation_again if size <= MAX_NAME else _annotation
        return write(self.type, self.message, self.path, self.schema_path, self.property)


def _annotation(kind: str, message: str, path: Path, schema_path: str, name: str) -> bytes:
    meta = {"instancePath": pointer(path), "schemaPath": schema_path} if schema_path else {}
    return msgspec.json.encode(
        {"type": kind, "message": message, "property": clip(name), "meta": meta}
    )


_annotation_again = lru_cache(maxsize=4096)(_annotation)


def clip(text: str) -> str:
    return text if len(text) <= MAX_NAME else text[:MAX_NAME] + "…"


def escape(step: str | int) -> str:
    return str(step).replace("~", "~0").replace("/", "~1")


def pointer(path: Path) -> str:
    return clip("/".join(["", *map(escape, path)]))
