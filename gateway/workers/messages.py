"""What the owner and a worker say to each other."""

import msgspec

from gateway.events.record import Records
from gateway.store.blocks import Request, Route


class _Message(msgspec.Struct, array_like=True, tag=True, gc=False):
    pass


class Append(_Message):
    ticket: int
    route: Route
    request: Request
    records: Records
    keys: bytes
    repairs: dict[str, int]
    sighted: list[str]  # names of track calls, met since the last of these


class Appended(_Message):
    ticket: int
    stored: bool
    request_id: int


class Charge(_Message):
    source: str
    events: int


class CountRefusal(_Message):
    code: str


class Condition(_Message):
    """Of the store. It is sent when it changes, and ahead of any answer that follows a change."""

    failure: str = ""
    full: bool = False
    held_sources: list[str] = []
    overdrawn: dict[str, float] = {}  # until when, on the monotonic clock that processes share


class Configure(_Message):
    pickled: bytes  # the `Setup`, and the catalog's `Changes`


class Ping(_Message):
    pass


class Done(_Message):
    """Answers each `Configure` and `Ping`, in order."""


ToOwner = Append | Charge | CountRefusal | Done
ToWorker = Appended | Condition | Configure | Ping
