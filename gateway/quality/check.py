"""Runs a file of events through the gateway's own admission, and sums up what it finds."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import msgspec

from gateway.admission import Admission, Call
from gateway.config.routing import Router
from gateway.events.record import REJECTED, Note
from gateway.events.repair import Repairs
from gateway.quality.event_files import Piece
from gateway.quality.kinds import kinds_in
from gateway.sources import Enforcement, Source
from gateway.validation.validator import Validator

_MAX_FINDINGS = 5000


class Finding(msgspec.Struct):
    """One kind of violation of one event."""

    event: str
    type: str
    path: str  # with * for any item of an array
    message: str
    count: int
    first: str  # where it first occurs


class Summary(msgspec.Struct):
    plan: str
    total: int = 0
    valid: int = 0
    violating: int = 0
    rejected: int = 0  # malformed: the gateway would quarantine them
    unreadable: int = 0  # not JSON
    findings: list[Finding] = []


def check_events(
    validator: Validator, pieces: Iterable[Piece], repairs: Repairs, now: int
) -> Summary:
    source = Source("", Enforcement(validator), Router({}))
    summary, findings = Summary(validator.plan.name), _Findings()
    for piece in pieces:
        if isinstance(parcel := piece.content, str):
            summary.unreadable += 1
            place = f"line {piece.lines[0]}" if piece.lines else ""
            findings.add("", "Unreadable", "", parcel, place)
            continue
        admission = Admission(source, parcel, Call(), now, repeat("127.0.0.1"), repairs, False)
        for records, _ in admission.in_steps():
            first = admission.done - len(records)
            for index, note in sorted(records.notes.items()):
                summary.violating += bool(note.violations)
                summary.rejected += note.outcome == REJECTED
                findings.add_note(note, _place(piece.lines, first + index, summary.total + index))
            summary.total += len(records)
    summary.valid = summary.total - summary.violating - summary.rejected
    summary.findings = findings.most_common()
    return summary


def _place(lines: Sequence[int], in_piece: int, in_file: int) -> str:
    if not lines:
        return f"event {in_file + 1}"
    shares_its_line = len(lines) > 1 and lines[0] == lines[1]
    return f"line {lines[in_piece]}" + (f", event {in_piece + 1}" if shares_its_line else "")


class _Findings:
    def __init__(self) -> None:
        self._by_kind: dict[tuple[str, str, str, str], Finding] = {}

    def add_note(self, note: Note, place: str) -> None:
        if note.outcome == REJECTED:
            self.add("", "Rejected", "", note.detail, place)
            return
        event = note.name if note.type == "track" else f"({note.type})"
        for kind in kinds_in(note.violations):
            self.add(event, kind.type, kind.pointer, kind.message, place)

    def add(self, event: str, kind: str, path: str, message: str, place: str) -> None:
        key = (event, kind, path, message)
        if key not in self._by_kind and len(self._by_kind) >= _MAX_FINDINGS:
            key = ("(others)", kind, "", f"past the first {_MAX_FINDINGS:,} kinds")
        if (finding := self._by_kind.get(key)) is None:
            finding = self._by_kind[key] = Finding(*key, 0, place)
        finding.count += 1

    def most_common(self) -> list[Finding]:
        return sorted(self._by_kind.values(), key=lambda finding: -finding.count)
