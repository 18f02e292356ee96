"""A block of the log: consecutive events of one source, as zstd-compressed MessagePack."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Literal

import msgspec
import xxhash
import zstandard

from gateway.events.record import Note, Records

UNREADABLE = (zstandard.ZstdError, msgspec.DecodeError, TypeError, MemoryError)

# Why events that were stored before are appended again. A replay comes out of quarantine. The
# others are copies for one destination, which go as soon as it has settled them.
Purpose = Literal["", "replay", "retry", "resend"]


class Route(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    source: str
    destinations: tuple[str, ...]
    purpose: Purpose = ""

    @property
    def is_repeat(self) -> bool:
        return self.purpose in ("retry", "resend")

    @property
    def id(self) -> int:
        return xxhash.xxh3_64_intdigest(msgspec.json.encode(self)) >> 1


class Request(msgspec.Struct, array_like=True, gc=False):
    """A run of a block's records that came in one request, or in several that were pooled."""

    id: int  # unique; a long request has a run in several blocks
    at: int  # when it was received, in Unix milliseconds
    count: int
    plan: str = ""  # the id of the plan that judged it, if any
    plan_version: int = 0
    splits: list[int] = []  # where in the run each further request starts; ids count on from `id`

    def at_position(self, position: int) -> "Request":
        """The one request that brought this record of the run."""
        if not self.splits:
            return self
        own_id = self.id + bisect_right(self.splits, position)
        return Request(own_id, self.at, 0, self.plan, self.plan_version)


class Block(msgspec.Struct, array_like=True):
    first: int  # the offset of its first record
    route: Route
    requests: list[Request]
    records: Records

    @property
    def size(self) -> int:
        return len(self.records.lines)

    @property
    def end(self) -> int:
        return self.first + len(self.records.labels)

    def request_of(self, index: int) -> Request:
        for request in self.requests:
            if index < request.count:
                break
            index -= request.count
        return request.at_position(index)

    def as_sent(self, rejected: Mapping[int, Note]) -> list[bytes]:
        """Each event before settings omitted anything. `rejected` has the notes from quarantine."""
        payloads = self.records.payloads()
        for index, note in self.records.notes.items():
            payloads[index] = rejected.get(self.first + index, note).original or payloads[index]
        return payloads


class Copy(msgspec.Struct, array_like=True):
    """An event in quarantine, or a dead letter."""

    payload: bytes
    user: str
    note: Note | None = None
    request: Request | None = None


class Packer:
    """Not for two threads at once: it reuses its compression contexts."""

    def __init__(self) -> None:
        # A hash table that fits the first-level cache: a sixth quicker, and 2% larger.
        options = zstandard.ZstdCompressionParameters.from_level(
            1, hash_log=12, min_match=7, write_checksum=1
        )
        self._compress = zstandard.ZstdCompressor(compression_params=options).compress
        self.inflate = zstandard.ZstdDecompressor().decompress
        self._encode = msgspec.msgpack.Encoder().encode_into
        self._buffer = bytearray()
        self._decode = msgspec.msgpack.Decoder(Block).decode

    def pack(self, value: object) -> bytes:
        if isinstance(value, Block):
            kept = msgspec.structs.replace(value.records, message_ids="", at_hand={})
            value = Block(value.first, value.route, value.requests, kept)
        self._encode(value, self._buffer)
        return self._compress(self._buffer)

    def unpack(self, body: bytes) -> Block:
        return self._decode(self.inflate(body))

    def unpack_copy(self, body: bytes) -> Copy:
        return msgspec.msgpack.decode(self.inflate(body), type=Copy)
