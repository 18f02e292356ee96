"""A breach of the plan, and its form in `context.violationErrors`."""

from typing import Any, Final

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

    def annotation(self) -> dict[str, Any]:
        """RudderStack's shape."""
        meta = {"instancePath": pointer(self.path), "schemaPath": self.schema_path}
        return {
            "type": self.type,
            "message": self.message,
            "property": clip(self.property),
            "meta": meta if self.schema_path else {},
        }


def clip(text: str) -> str:
    return text if len(text) <= MAX_NAME else text[:MAX_NAME] + "…"


def escape(step: str | int) -> str:
    return str(step).replace("~", "~0").replace("/", "~1")


def pointer(path: Path) -> str:
    text = "/".join(["", *map(str, path)])
    if "~" in text or text.count("/") > len(path):
        text = "/".join(["", *map(escape, path)])
    return clip(text)
