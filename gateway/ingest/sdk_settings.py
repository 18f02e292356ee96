"""The settings that browser and mobile SDKs fetch before they send anything."""

from typing import Any

from yarl import URL

Json = dict[str, Any]


def _object(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def rudderstack(own: Json, name: str, write_key: str, enabled: bool) -> Json:
    """`own` is the source's settings file, if it has one."""
    source = _object(own, "source")
    quiet = {"statsCollection": {"errors": {"enabled": False}, "metrics": {"enabled": False}}}
    defaults = {
        "id": name,
        "name": name,
        "workspaceId": "default",
        "updatedAt": "2025-01-01T00:00:00.000Z",
        "destinations": [],
    }
    ours = {"writeKey": write_key, "enabled": enabled, "config": _object(source, "config") | quiet}
    # `dataplanes` would send the SDK back to the vendor.
    kept = {key: value for key, value in source.items() if key != "dataplanes"}
    return own | {"source": defaults | kept | ours}


def segment(own: Json, write_key: str, public_url: URL) -> Json:
    integrations = _object(own, "integrations")
    # Without this entry, the SDK ignores the page's own `apiHost` and posts to Segment.
    here = _object(integrations, "Segment.io") | {
        "apiKey": write_key,
        "apiHost": f"{public_url.host_port_subcomponent}{public_url.path.rstrip('/')}/v1",
        "protocol": public_url.scheme,
    }
    return own | {"integrations": integrations | {"Segment.io": here}, "metrics": {"sampleRate": 0}}
