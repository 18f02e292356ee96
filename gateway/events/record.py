"""What the log keeps of events. The order of fields is the stored format: only ever append."""

import io
from typing import Final, Literal

import msgspec

from gateway.events import columns

EventType = Literal["track", "identify", "page", "screen", "group", "alias"]
EVENT_TYPES: Final = ("track", "identify", "page", "screen", "group", "alias")

ACCEPTED: Final = "accepted"
DROPPED: Final = "dropped"  # by a plan's settings
REJECTED: Final = "rejected"  # malformed
ERASED: Final = "erased"  # the reason in a tombstone, which is otherwise a rejected event's note
OMITTED: Final = "settings omitted properties"
Outcome = Literal["accepted", "dropped", "rejected"]
EventKey = tuple[str, str]  # a type, and a track call's name
Verdict = Literal["valid", "violating", "unvalidated", "dropped", "rejected"]


class Note(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Goes with any event but one that is valid, accepted whole and sent to every destination."""

    outcome: Outcome = ACCEPTED
    type: str = ""
    name: str = ""  # a track call's event, or a page's or screen's name
    violations: bytes = b""  # the JSON list of `context.violationErrors`, if it has any
    withheld: tuple[str, ...] = ()  # destinations of its source that filter it out
    original: bytes = b""  # a rejected event as sent, or one from before settings omitted some
    reason: str = ""  # why it was not accepted: a stable code
    detail: str = ""  # the same in words
    plan_version: int | None = None  # where it is not that of its request

    @property
    def why(self) -> str:
        """It was not accepted, or not whole."""
        words = ": ".join(filter(None, (self.reason, self.detail)))
        return words or (OMITTED if self.original else "")


class Records(msgspec.Struct, array_like=True, gc=False):
    """Consecutive events as columns, so that an ordinary one costs no object of its own."""

    # JSON Lines. Accepted: what is forwarded. Dropped: as sent, with stamps. Rejected: blank.
    lines: bytearray = bytearray()
    labels: list[str] = []  # see `label`; empty for a rejected event
    users: str = ""  # a column of userId, else anonymousId: what delivery keeps in order
    notes: dict[int, Note] = {}  # by index
    anonymous: list[int] = []  # the indices of those whose user is not a userId
    # A column that is not stored, since the lines have it. It spares the index from parsing them.
    message_ids: str = ""
    times: tuple[int, int] = (0, 0)  # no event's `timestamp` is outside these Unix seconds
    origins: list[int] = []  # for events that are sent again, the offset that each had first
    # Not stored either: some of the lines by index, which spares the audit from splitting them all.
    at_hand: dict[int, bytes] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def payloads(self) -> list[bytes]:
        return split_lines(self.lines)

    def extend(self, later: "Records") -> None:
        shift = len(self.labels)
        if later.notes:
            self.notes.update({index + shift: note for index, note in later.notes.items()})
        if later.at_hand:
            self.at_hand.update({index + shift: line for index, line in later.at_hand.items()})
        self.anonymous += map(shift.__add__, later.anonymous)
        self.lines += later.lines
        self.labels += later.labels
        self.users += later.users
        self.message_ids += later.message_ids
        self.times = min(self.times[0], later.times[0]), max(self.times[1], later.times[1])
        self.origins += later.origins

    def select(self, indices: list[int]) -> "Records":
        payloads, anonymous = self.payloads(), set(self.anonymous)
        return Records(
            bytearray().join([payloads[index] for index in indices]),
            [self.labels[index] for index in indices],
            columns.select(self.users, indices),
            {new: self.notes[old] for new, old in enumerate(indices) if old in self.notes},
            [new for new, old in enumerate(indices) if old in anonymous],
            columns.select(self.message_ids, indices),
            self.times,
            self.origins and [self.origins[index] for index in indices],
        )


def label(kind: str, name: str) -> str:
    """An event's type and name as one text."""
    return f"{kind} {name}"


def split_label(text: str) -> tuple[str, str]:
    kind, _, name = text.partition(" ")
    return kind, name


def event_key(text: str) -> EventKey:
    """Of a label. A plan has one rule for all calls of any other type than track."""
    kind, name = split_label(text)
    return kind, name if kind == "track" else ""


def verdict_of(note: Note | None, kind: str, has_plan: bool) -> Verdict:
    if note and note.outcome != ACCEPTED:
        return note.outcome
    if note and note.violations:
        return "violating"
    return "valid" if has_plan and kind != "alias" else "unvalidated"


def split_lines(lines: bytes | bytearray) -> list[bytes]:
    """Each line, with its ending. Three times quicker than `splitlines`."""
    return io.BytesIO(lines).readlines()


def rejected(sent: bytes, reason: str, detail: str) -> Note:
    return Note(REJECTED, original=sent, reason=reason, detail=detail)


class Rejection(Exception):
    """An event that is malformed. The rest of its request carries on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail
