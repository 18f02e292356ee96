import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from gateway.cli.common import UNUSABLE, json_option, print_json, print_table, progress_bar
from gateway.cli.plan_files import open_plan, sheet_option
from gateway.wording import counted

if TYPE_CHECKING:
    from gateway.quality.check import Summary

_LONG_FILE_BYTES = 20 << 20
_ROWS_SHOWN = 50


@click.command()
@click.argument("plan", type=click.Path(path_type=Path))
@click.argument("events", type=click.File("rb"), default="-")
@sheet_option
@json_option
def check(plan: Path, events: BinaryIO, sheet: str | None, as_json: bool) -> None:
    """Validate a file of events against a plan, offline.

    EVENTS holds JSON Lines, a JSON array or a batch body; without it, or as -, standard input is
    read. Exits with 0 if all are clean, 1 if any violates the plan or is malformed, and 2 if the
    plan or the input is unusable.

    \b
    Example:
      gateway check plans/shop.yaml events.jsonl
    """
    import gc

    from gateway.quality.check import check_events
    from gateway.quality.event_files import FORMS, read_pieces
    from gateway.validation.validator import Validator

    validator = Validator(open_plan(plan, sheet).plan)
    gc.disable()  # events hold no cycles
    repairs: defaultdict[str, int] = defaultdict(int)
    with file_progress(events) as advance:
        pieces = read_pieces(events, repairs, advance)
        summary = check_events(validator, pieces, repairs, int(time.time() * 1000))
    if as_json:
        print_json(summary)
    elif summary.total or summary.unreadable:
        _print(summary)
    if summary.unreadable or not summary.total:
        cause = "is not all JSON" if summary.unreadable else "holds no events"
        click.echo(f"{events.name} {cause}\n  fix: {FORMS}", err=True)
        raise SystemExit(UNUSABLE)
    raise SystemExit(0 if summary.valid == summary.total else 1)


@contextmanager
def file_progress(events: BinaryIO) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of bytes done."""
    status = os.fstat(events.fileno())
    size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    is_long = not (events.isatty() or 0 < size < _LONG_FILE_BYTES)
    with progress_bar("Reading", shown=is_long) as advance:
        yield lambda done: advance(done, size)


def _print(summary: "Summary") -> None:
    if shown := summary.findings[:_ROWS_SHOWN]:
        print_table(
            ("Events", "Event", "Violation", "Detail", "First at"),
            ((f.count, f.event, f.type, f"{f.path} {f.message}".strip(), f.first) for f in shown),
        )
        if hidden := len(summary.findings) - len(shown):
            click.echo(f"... and {counted(hidden, 'rarer kind')}; --json lists all.")
        click.echo()
    counts = {"violating": summary.violating, "malformed": summary.rejected}
    others = "".join(f", {count:,} {word}" for word, count in counts.items() if count)
    click.echo(f"{counted(summary.total, 'event')}: {summary.valid:,} valid{others}")
