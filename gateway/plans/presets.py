"""What SDKs send by themselves, which nobody should have to plan."""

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
