"""Code that sends a first event to this gateway."""

import json
import shlex

PLATFORMS = {"browser": "Browser", "node": "Node", "python": "Python", "curl": "curl"}

_EVENT = '{"userId": "u1", "event": "Signed Up", "properties": {"plan": "free"}}'
_NODE_CALL = """
analytics.track({{ userId: "u1", event: "Signed Up", properties: {{ plan: "free" }} }});"""
_BROWSER_CALL = """
analytics.track("Signed Up", {{ plan: "free" }});"""
_PYTHON = """# pip install {package}
from {module}.analytics.client import Client

analytics = Client(
    {{key}},
    host={{address}},
)
analytics.track("u1", "Signed Up", {{{{"plan": "free"}}}})
analytics.flush()"""
_CODE = {
    "browser": {
        "RudderStack": """// npm install @rudderstack/analytics-js
import {{ RudderAnalytics }} from "@rudderstack/analytics-js/bundled";

const analytics = new RudderAnalytics();
analytics.load({key}, {address}, {{
  configUrl: {address},
}});"""
        + _BROWSER_CALL,
        "Segment": """// npm install @segment/analytics-next
import {{ AnalyticsBrowser }} from "@segment/analytics-next";

const analytics = AnalyticsBrowser.load({{
  writeKey: {key},
  cdnURL: {address},
}});"""
        + _BROWSER_CALL,
    },
    "node": {
        "RudderStack": """// npm install @rudderstack/rudder-sdk-node
import Analytics from "@rudderstack/rudder-sdk-node";

const analytics = new Analytics({key}, {{
  dataPlaneUrl: {address},
}});"""
        + _NODE_CALL,
        "Segment": """// npm install @segment/analytics-node
import {{ Analytics }} from "@segment/analytics-node";

const analytics = new Analytics({{
  writeKey: {key},
  host: {address},
}});"""
        + _NODE_CALL,
    },
    "python": {
        "RudderStack": _PYTHON.format(package="rudder-sdk-python", module="rudderstack"),
        "Segment": _PYTHON.format(package="segment-analytics-python", module="segment"),
    },
}


def snippets(platform: str, address: str, key: str) -> dict[str, str]:
    """By the name of the SDK's vendor."""
    if platform == "curl":
        route, user = shlex.quote(f"{address}/v1/track"), shlex.quote(f"{key}:")
        return {"Without an SDK": f"curl {route} \\\n  --user {user} \\\n  --data '{_EVENT}'"}
    texts = {"address": json.dumps(address), "key": json.dumps(key)}
    return {vendor: code.format(**texts) for vendor, code in _CODE[platform].items()}
