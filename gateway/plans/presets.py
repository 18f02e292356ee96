"""What SDKs send by themselves, which nobody should have to plan."""

from gateway.validation.model import Schema

_LAUNCH = ("version", "build", "previous_version", "previous_build")
_LINK = ("url", "referring_application", "provider")

# Mobile lifecycle events, with the properties that each brings.
EVENTS = {
    "Application Installed": _LAUNCH,
    "Application Updated": _LAUNCH,
    "Application Opened": (*_LAUNCH, *_LINK, "from_background"),
    "Application Foregrounded": (),
    "Application Backgrounded": (),
    "Deep Link Opened": _LINK,
}

PROPERTIES = {
    "page": (
        *("name", "category", "path", "url", "title", "search", "referrer", "referring_domain"),
        *("tab_url", "initial_referrer", "initial_referring_domain"),
    ),
    "screen": ("name", "category", "automatic"),
    "identify": ("anonymousId", "userId", "id"),
}

# ThinkingData's SDKs start the names of theirs with this.
PATTERN = "^#"


def allowing(fields: Schema, kind: str, name: str) -> Schema:
    """The schema of a closed section, with room for what SDKs add to such events."""
    own = fields.get("properties", {})
    added = {key: True for key in EVENTS.get(name) or PROPERTIES.get(kind, ()) if key not in own}
    return fields | {"properties": own | added, "patternProperties": {PATTERN: True}}
