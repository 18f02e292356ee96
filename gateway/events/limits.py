"""What one request may hold. A write key is public, so each of these bounds a stranger's cost."""

MAX_REQUEST_BYTES = 10 << 20  # inflated, and again once the envelope is merged into each event
MAX_REQUEST_EVENTS = 50_000
MAX_EVENT_BYTES = 256 << 10
MAX_EVENT_DEPTH = 64
MAX_VIOLATIONS = 100  # reported for one event; settings act on all of them
MAX_NAME = 256  # characters of a name or key that is quoted from input
