"""Takes a person's entries out of the entity index, and their values out of its postings."""

import sqlite3
import sys
from collections.abc import Set

from gateway.entities.upkeep import STEP_SHEETS, keep_only
from gateway.events.columns import cells
from gateway.store import index
from gateway.store.blocks import Packer
from gateway.store.database import Database
from gateway.store.index import State
from gateway.store.sheets import Part, mentions


async def erase_entries(db: Database, state: State, users: Set[str], offsets: Set[int]) -> int:
    """Those of these users' events, and of the events at `offsets`. Returns how many went.

    The caller holds the indexer's `writing`.
    """
    packer = Packer()

    def kept(part: Part) -> list[int]:
        return [
            position
            for position, user in enumerate(cells(part.users or part.values))
            if user not in users and part.first + part.index(position) not in offsets
        ]

    def step(connection: sqlite3.Connection, track: int, below: int) -> tuple[int, int]:
        sheets = index.between(connection, track, 0, below, STEP_SHEETS)
        suspects = [
            (sheet, body)
            for sheet, body in sheets
            if any(sheet.first <= offset <= sheet.last for offset in offsets)
            or mentions(body, packer, users)
        ]
        went = keep_only(connection, state, packer, suspects, kept)
        return went, sheets[-1][0].last if sheets else 0

    # A deleted track loses its sheets before its postings, so it must go whole.
    while deleted := next((track for track in state.tracks.values() if track.deleted), None):
        await db.run(index.drop, state, deleted)
    removed = 0
    for track in list(state.tracks.values()):
        below = sys.maxsize
        while below:
            went, below = await db.run(step, track.id, below)
            removed += went
        begins = True
        while track.removed and await db.run(index.merge, state, track, begins):
            begins = False
    return removed
