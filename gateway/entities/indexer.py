"""Follows the log into entities.db, and fills new trackers from the log's history."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
from xxhash import xxh3_128_hexdigest

from gateway.config.model import Tracking
from gateway.config.trackers import Tagged, Tracker
from gateway.entities.drafts import Draft, Events
from gateway.entities.model import Fill
from gateway.entities.upkeep import Upkeep
from gateway.events.record import Note
from gateway.logs import log
from gateway.pacing import in_slices
from gateway.store import index, reading
from gateway.store.blocks import Block, Packer
from gateway.store.following import Follower
from gateway.store.index import State, Track
from gateway.store.log import Log
from gateway.store.retention import Retention
from gateway.store.sheets import Sheet

Definitions = Mapping[str, Tracker | Tagged]

_FILL_STEP = 20_000  # offsets


def _digest(definition: Tracker | Tagged) -> str:
    return xxh3_128_hexdigest(msgspec.json.encode(definition))


class Indexer(Follower):
    what, waits = "entity index", (0.1, 3)

    def __init__(self, path: Path, store: Log, retention: Retention) -> None:
        super().__init__(path, index.MIGRATIONS, store, retention)
        self.settings = Tracking()
        self.state = State()  # changed on the database's thread too, by one task at a time
        self.upkeep = Upkeep(self.db, store, retention)
        self._packer = Packer()
        self._wanted: Definitions = {}
        self._digests: dict[str, str] = {}
        self._exists: Callable[[str], bool] = lambda _: True
        self._drafts: dict[int, Draft] = {}  # by track
        self._writes: Track | None = None  # whose step of filling is not on disk yet

    @property
    def size(self) -> int:
        return self.upkeep.size

    @property
    def needs_history_since(self) -> int:
        return self._log.clock() if self.failure else self.upkeep.needs_history_since

    @property
    def wanted(self) -> Definitions:
        return self._wanted

    def configure(self, wanted: Definitions, exists: Callable[[str], bool]) -> None:
        """A tracker that is not `wanted` keeps its entries as long as its name `exists`."""
        self._wanted, self._exists = wanted, exists
        self._digests = {name: _digest(definition) for name, definition in wanted.items()}
        self._changed.set()

    def progress(self, name: str) -> Fill | None:
        if name not in self._wanted:
            return None
        track = self._track_of(name)
        if track is None:
            return Fill(0, self._log.head, False)
        low, reached, high = track.fill
        return Fill(high - reached, high - low, not (track.is_filling or track is self._writes))

    def _track_of(self, name: str) -> Track | None:
        tracks = list(self.state.tracks.values())
        return next((t for t in tracks if (t.name, t.digest) == (name, self._digests[name])), None)

    async def _load(self) -> None:
        self.state = await self.db.run(index.load_state, self._log.head)
        if self.state.cursor > self._log.head:
            log.warning("the entity index is ahead of the log, and starts afresh")
            self.state.cursor = self._log.head
            for track in self.state.tracks.values():
                track.digest, track.deleted = "", True
        self._position = self._saved = self.state.cursor
        self._drafts = {}
        await self._save()
        await self.upkeep.settle()
        await self.upkeep.measure()

    async def _rejected_in(self, blocks: list[Block]) -> dict[int, Note]:
        return await self._log.rejected_in(blocks)

    def _take(self, block: Block, rejected: dict[int, Note]) -> None:
        events = Events(block, rejected)
        for draft in self._drafts.values():
            draft.add(events)

    async def _tidy(self) -> bool:
        return await self._fill() | await self.upkeep.step(self.state, self.settings)

    async def _save(self) -> None:
        """Writes what has been read, and puts the wanted trackers in force from that point."""
        start = await self._log.db.run(reading.start_of_blocks, self._log.head)
        state, now = self.state, self._log.clock()
        state.cursor = self._position
        sheets = {number: draft.take() for number, draft in self._drafts.items()}
        self._retire()
        drafts, new = {}, []
        for name, definition in self._wanted.items():
            if (track := self._track_of(name)) is None:
                track = Track(
                    id=state.next_id,
                    name=name,
                    entity=definition.entity,
                    digest=self._digests[name],
                    since=now,
                    fill=(min(start, state.cursor), state.cursor, state.cursor),
                )
                state.next_id += 1
                new.append(track)
                state.tracks = state.tracks | {track.id: track}
            drafts[track.id] = self._drafts.get(track.id) or Draft(definition, self._packer)
        self._drafts = drafts
        await self._add([track.id for track in new], sheets)
        self._saved = state.cursor

    def _retire(self) -> None:
        for track in self.state.tracks.values():
            if self._digests.get(track.name) != track.digest:
                track.digest = ""
                if successor := self._wanted.get(track.name):
                    track.deleted |= successor.entity != track.entity
                else:
                    track.deleted |= not self._exists(track.name)

    async def _add(self, new_tracks: list[int], sheets: dict[int, list[Sheet]]) -> None:
        now = self._log.clock()
        await self.db.run(index.add, self.state, new_tracks, sheets, now)
        self.upkeep.grew(now)

    async def _fill(self) -> bool:
        """Reads some history for one track, newest first: that is what people ask about."""
        track = next((t for t in self.state.tracks.values() if t.is_filling), None)
        if track is None:
            return False
        low, stop, high = track.fill
        start = position = max(low, stop - _FILL_STEP)
        draft = Draft(self._drafts[track.id].definition, self._packer)
        firsts: dict[str, int] = {}
        since = track.since
        while position < stop:
            blocks, position = await self._log.read(None, position, stop)
            rejected = await self._log.rejected_in(blocks)
            async for block in in_slices(blocks):
                draft.add(Events(block, rejected))
                firsts.setdefault(block.route.source, block.first)
                since = min(since, block.requests[0].at)
        for older in self.state.tracks.values():
            if older.name == track.name and older is not track:
                older.until = older.until | {
                    source: min(first, older.until.get(source, first))
                    for source, first in firsts.items()
                }
        track.fill, track.since = (low, start, high), since
        self._writes = track
        try:
            await self._add([], {track.id: draft.take()})
        finally:
            self._writes = None
        return True
