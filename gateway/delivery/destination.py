"""What a destination is: it sends a batch and says how that went, and nothing more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Batch:
    id: str  # the same for the same events, across retries and restarts
    chunks: Sequence[bytes | bytearray]  # the events, as runs of JSON Lines
    sources: Sequence[str]  # of each run; a relay's batches have only one
    users: Sequence[str]  # of each run, as a column

    def lines(self) -> bytes:
        return b"".join(self.chunks)


@dataclass(frozen=True, slots=True)
class Delivered:
    pass


@dataclass(frozen=True, slots=True)
class Unavailable:
    """No batch would get through now."""

    reason: str  # reasons are logged: no address, no payload
    retry_after: float = 0


@dataclass(frozen=True, slots=True)
class Failed:
    """The destination broke, perhaps on something in this batch."""

    reason: str
    retry_after: float = 0
    likely_outage: bool = False


@dataclass(frozen=True, slots=True)
class Refused:
    """The destination will not have something in this batch."""

    reason: str
    certain: bool = False  # known without asking it, so no sign of an outage


Answer = Delivered | Unavailable | Failed | Refused


@dataclass(frozen=True, slots=True)
class Checked:
    ok: bool
    detail: str


class Destination(Protocol):
    async def send(self, batch: Batch) -> Answer: ...

    async def check(self) -> Checked:
        """Tries the connection as far as can be done without leaving anything there."""

    async def close(self) -> None: ...
