"""Acceptance of a file of events, as if they arrived now."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import BinaryIO

from msgspec.structs import replace

from gateway.admission import Admission, Call
from gateway.config.routing import Router
from gateway.documents.problems import Problem, Unusable
from gateway.events.record import REJECTED, Records
from gateway.events.repair import Repairs
from gateway.quality.acceptance import Conditions, Report, accept
from gateway.quality.event_files import FORMS, read_pieces
from gateway.quality.scanner import Scanner
from gateway.sources import Enforcement, Source
from gateway.validation.model import Plan
from gateway.validation.validator import Validator


def accept_file(
    file: BinaryIO, plan: Plan, conditions: Conditions, now: int, advance: Callable[[int], None]
) -> Report:
    """Raises `Unusable` if part of the file is not JSON. `advance` hears the bytes done."""
    scanner = Scanner(conditions.scope("", now))
    source = Source("", Enforcement(Validator(plan)), Router({}))

    malformed = 0

    def admitted() -> Iterator[Records]:
        nonlocal malformed
        repairs: Repairs = defaultdict(int)
        for piece in read_pieces(file, repairs, advance):
            if isinstance(parcel := piece.content, str):
                raise Unusable(Problem(file.name, parcel, FORMS, min(piece.lines, default=None)))
            admission = Admission(source, parcel, Call(), now, repeat(""), repairs)
            for records, _ in admission.in_steps():
                malformed += sum(note.outcome == REJECTED for note in records.notes.values())
                yield records

    results = accept(scanner, scanner.file(admitted()), plan, conditions)
    report = next(result for result in results if isinstance(result, Report))
    verdict = f'{report.verdict}, and {malformed:,} malformed, which "gateway check" lists'
    return replace(report, passed=False, verdict=verdict) if malformed else report
