"""Finds where the store holds one person's events. It runs in a child process."""

import base64
import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

import msgspec

from gateway.events.codec import DECODE_ERRORS
from gateway.events.columns import bounded, cells
from gateway.events.identity import JUNK_IDS, is_blank
from gateway.quality.scanner import Place, Progress
from gateway.store.blocks import UNREADABLE
from gateway.store.copies import Choice, count_held
from gateway.store.scanning import LogFile, Reach
from gateway.store.schema import Table

_FEW = 8  # ids that it is worth searching bytes for
_PLAIN = re.compile(r"[\w.@:+= -]{1,100}", re.ASCII)  # what no encoder would escape
_BASE64 = re.compile(rb"(?:[\w+/-]{4}){6,}+")


class Traces(NamedTuple):
    users: set[str]  # the id, and the anonymous ids that are only theirs
    shared: int  # anonymous ids that someone else has used too
    signed_in: int  # events that have the id for their anonymous one, and a userId that owns them
    blocks: list[int]


class _Ids(msgspec.Struct, gc=False):
    userId: Any = None
    anonymousId: Any = None
    previousId: Any = None


_decode_ids = msgspec.json.Decoder(_Ids).decode


def _others_ids(line: bytes) -> set[str]:
    try:
        ids = _decode_ids(line)
    except DECODE_ERRORS:  # which must not end the search of its block
        return set()
    texts = (str(id_) for id_ in (ids.anonymousId, ids.previousId) if type(id_) in (str, int))
    return {bounded(text) for text in texts if text not in JUNK_IDS and not is_blank(text)}


def find_traces(place: Place, user: str) -> Iterator[Progress | Traces]:
    """Reads the log for the user's events, then again for those of their anonymous ids."""
    file, reach = LogFile(place.path), Reach(0, place.head)
    routes = [route.id for route in file.routes]
    total, done = 2 * file.measure(routes, reach, None)[1], 0
    blocks: dict[str, set[int]] = {}
    linked: set[str] = set()
    shared: set[str] = set()
    signed_in = 0

    def look(ids: Collection[str], visit: Callable[[str, bool, bytes], None]) -> Iterator[Progress]:
        nonlocal done
        is_quick = len(ids) <= _FEW and all(map(_PLAIN.fullmatch, ids))
        for number, (last, count, body) in enumerate(file.bodies(routes, reach)):
            done += count
            with suppress(*UNREADABLE):
                text = file.packer.inflate(body)
                if not is_quick or any(id_.encode() in text for id_ in ids):
                    records = file.packer.unpack(body).records
                    anonymous, owners = set(records.anonymous), cells(records.users)
                    for index, line in enumerate(records.payloads()):
                        if owners[index] in ids:
                            blocks.setdefault(owners[index], set()).add(last)
                        if records.labels[index]:
                            visit(owners[index], index in anonymous, line)
            if not number % 100:
                yield Progress(done, total)

    def link(owner: str, is_anonymous: bool, line: bytes) -> None:
        nonlocal signed_in
        if is_anonymous:
            return
        if owner == user:
            linked.update(_others_ids(line) - {user})
        else:
            signed_in += user in _others_ids(line)

    def share(owner: str, is_anonymous: bool, line: bytes) -> None:
        if owner != user and not is_anonymous:
            shared.update(linked & {owner, *_others_ids(line)})

    yield from look([user], link)
    if linked:
        yield from look(linked, share)
    users = {user} | linked - shared
    lasts = sorted({last for id_ in users for last in blocks.get(id_, ())})
    yield Traces(users, len(shared), signed_in, lasts)


def find_copies(place: Place, table: Table, users: set[str]) -> Iterator[list[int]]:
    """The ids of their rows. A rejected body has no owner, so it goes if it names one of them."""
    spellings = {
        json.dumps(u, ensure_ascii=escape)[1:-1] for u in users for escape in (False, True)
    }
    named = "|".join(re.escape(text).replace("/", r"\\?/") for text in spellings)
    keys = "userId|anonymousId|previousId|#account_id|#distinct_id"
    names = re.compile(rf'(?:{keys})\W{{1,20}}?(?:{named})\s*(?:["\'\\,}}&]|$)'.encode())
    file, choice = LogFile(place.path), Choice(table)
    for rows in file.held(choice, count_held(file.db, choice)[1]):
        yield [
            row.id
            for row in rows
            if row.copy.user in users
            or (row.copy.note and any(map(names.search, _readings(row.copy.note.original))))
        ]


def _readings(body: bytes) -> Iterator[bytes]:
    """A form that could not be read is kept as it came: URL-encoded, and perhaps in base64."""
    yield body
    yield unquote_to_bytes(body.replace(b"+", b" "))
    for run in _BASE64.finditer(unquote_to_bytes(body)):
        yield base64.urlsafe_b64decode(run[0])
