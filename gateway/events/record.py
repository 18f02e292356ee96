"""What the log keeps of each event. The field order is the stored format: only ever append."""

from typing import Final, Literal

import msgspec

EventType = Literal["track", "identify", "page", "screen", "group", "alias"]
EVENT_TYPES: Final = ("track", "identify", "page", "screen", "group", "alias")

ACCEPTED: Final = "accepted"
DROPPED: Final = "dropped"  # by a plan's settings
REJECTED: Final = "rejected"  # malformed
Outcome = Literal["accepted", "dropped", "rejected"]


class Record(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    outcome: Outcome
    # Accepted: the JSON that is forwarded. Dropped: as sent, with stamps. Rejected: as sent.
    payload: bytes
    type: str = ""
    name: str = ""  # a track call's event, or a page's or screen's name
    message_id: str = ""
    user: str = ""  # userId, else anonymousId: what delivery keeps in order
    plan_version: int | None = None  # None: not validated
    violations: bytes = b""  # the JSON list of `context.violationErrors`, if it has any
    withheld: tuple[str, ...] = ()  # destinations of its source that filter it out
    original: bytes = b""  # with stamps, where settings omitted something
    reason: str = ""  # why it was not accepted: a stable code
    detail: str = ""  # the same in words


class Rejection(Exception):
    """An event that is malformed. The rest of its request carries on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail
