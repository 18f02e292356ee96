"""The commands that undo: `quarantine`, `dead-letters` and `erase`."""

from typing import Any, BinaryIO

import click

from gateway.cli.common import progress_bar
from gateway.cli.jobs import filter_option, options, print_job, range_options, run_job
from gateway.cli.remote import Columns, Json, Remote, remote_command, say, time_of, without_none
from gateway.cli.reports import event_name, print_event
from gateway.wording import counted

_QUARANTINE, _DEAD = "/v2/quarantine", "/v2/dead-letters"

_source = click.option("--source", metavar="NAME")
_reason = click.option("--reason", metavar="CODE", help="As the list shows it.")
_in_quarantine = options(
    click.option("--event", metavar="NAME", help="An event, or a type of call."),
    _reason,
    click.option("--outcome", type=click.Choice(("dropped", "rejected"))),
    range_options,
)
_among_dead = options(
    click.option("--destination", metavar="NAME"), _source, _reason, range_options
)
_listing = options(
    click.option("--limit", type=click.IntRange(1, 200), default=10, show_default=True),
    click.option("--before", type=click.IntRange(0), metavar="N", help="Older ones than this."),
    click.option("--payloads", is_flag=True, help="Show each event whole."),
)
_exporting = options(
    click.option("--output", "-o", type=click.File("wb"), default="-", help="By default, stdout."),
    click.option("--bare", is_flag=True, help="Only the payloads, as SDKs send them."),
)
_ids = click.argument("ids", metavar="[ID]...", type=click.IntRange(0), nargs=-1)


def _event(item: Json) -> str:
    return event_name(item, "event")


def _list(remote: Remote, path: str, query: Json, groups: Columns, columns: Columns) -> None:
    payloads = query.pop("payloads")
    found = remote.call("GET", path, query=query)
    if remote.as_json or not found["total"]:
        remote.report(found, "There are none.")
        return
    remote.table(found["groups"], {"Count": "count", **groups, "Last (UTC)": time_of("last")}, "")
    click.echo()
    if payloads:
        for event in found["data"]:
            print_event(event)
    else:
        shared: Columns = {"Time (UTC)": time_of("time"), "Source": "source", "Event": _event}
        remote.table(found["data"], {**columns, **shared, "Reason": "reason"}, "")
    if found["before"] is not None and found["total"] > len(found["data"]):
        say(f"{found['total']:,} in all. For older ones: --before {found['before']}")


def _export(remote: Remote, path: str, output: BinaryIO, query: Json) -> None:
    written = 0

    def write(chunk: bytes, total: int) -> None:
        nonlocal written
        output.write(chunk)
        advance(written := written + chunk.count(b"\n"), total)

    with progress_bar("Exporting", shown=not output.isatty()) as advance:
        remote.send("GET", f"{path}/export", query=query | {"bare": int(query["bare"])}, sink=write)
    say(f"Exported {counted(written, 'event')}.", err=True)


@remote_command("list")
@_source
@_in_quarantine
@_listing
def list_quarantine(remote: Remote, **query: Any) -> None:
    """Sum up dropped and rejected events, and list the newest.

    \b
    Example:
      gateway quarantine list --source shop --since 2h --payloads
    """
    groups: Columns = {
        "Source": "source",
        "Event": _event,
        "Outcome": "outcome",
        "Reason": "reason",
    }
    _list(remote, _QUARANTINE, query, groups, {"Offset": "offset"})


@remote_command("export")
@_source
@_in_quarantine
@_exporting
def export_quarantine(remote: Remote, output: BinaryIO, **query: Any) -> None:
    """Write quarantined events as JSON Lines.

    \b
    Example:
      gateway quarantine export --source shop -o dropped.jsonl
    """
    _export(remote, _QUARANTINE, output, query)


@remote_command("replay", asks=True)
@click.argument("offsets", metavar="[OFFSET]...", type=click.IntRange(0), nargs=-1)
@click.option("--source", metavar="NAME", required=True)
@_in_quarantine
@filter_option
@click.option("--plan", metavar="NAME", help="Judge by this plan, rather than the source's.")
@click.option("--version", type=click.IntRange(0), help="By that version of it.")
@click.option("--preview", is_flag=True, help="Only say what would happen.")
def replay(remote: Remote, **body: Any) -> None:
    """Judge quarantined events again, and accept those that now pass.

    Each is accepted once, however often this runs. On a terminal it shows a preview and asks.

    \b
    Example:
      gateway quarantine replay --source shop --event "Order Completed"
    """
    if remote.asks and not (body["preview"] or remote.as_json):
        preview = run_job(remote, f"{_QUARANTINE}/replay", body | {"preview": True}, "Judging")
        print_job(remote, preview)
        if not preview["result"]["accepted"]:
            return
        remote.confirm("Replay them?")
    print_job(remote, run_job(remote, f"{_QUARANTINE}/replay", body, "Replaying"))


@click.group(commands=[list_quarantine, export_quarantine, replay])
def quarantine() -> None:
    """Browse, export and replay events that were dropped or rejected."""


@remote_command("list")
@_among_dead
@_listing
def list_dead(remote: Remote, **query: Any) -> None:
    """Sum up dead letters, and list the newest.

    \b
    Example:
      gateway dead-letters list --destination warehouse
    """
    groups = {"Destination": "destination", "Source": "source", "Reason": "reason"}
    _list(remote, _DEAD, query, groups, {"Id": "id", "Destination": "destination"})


@remote_command("export")
@_among_dead
@_exporting
def export_dead(remote: Remote, output: BinaryIO, **query: Any) -> None:
    """Write dead letters as JSON Lines.

    \b
    Example:
      gateway dead-letters export -o dead.jsonl
    """
    _export(remote, _DEAD, output, query)


@remote_command("retry")
@_ids
@_among_dead
def retry(remote: Remote, **body: Any) -> None:
    """Send dead letters to their destination again.

    \b
    Example:
      gateway dead-letters retry --destination warehouse
    """
    print_job(remote, run_job(remote, f"{_DEAD}/retry", body, "Retrying"))


@remote_command("discard", asks=True)
@_ids
@_among_dead
def discard(remote: Remote, ids: tuple[int, ...], **query: Any) -> None:
    """Delete dead letters, and count them as discarded.

    \b
    Example:
      gateway dead-letters discard --destination warehouse --until 7d
    """
    if remote.asks:
        count = len(ids) or remote.call("GET", _DEAD, query=query)["total"]
        remote.confirm(f"Delete {counted(count, 'dead letter')} for good?")
    body = without_none(query) | {"ids": ids}
    print_job(remote, run_job(remote, f"{_DEAD}/discard", body, "Discarding"))


@click.group("dead-letters", commands=[list_dead, export_dead, retry, discard])
def dead_letters() -> None:
    """Browse, retry and discard events that a destination refused."""


@remote_command("erase", asks=True)
@click.option("--user", required=True, metavar="ID", help="A userId, or an anonymousId.")
def erase(remote: Remote, user: str) -> None:
    """Remove a person's events from every store of the gateway, for good.

    What destinations have already been sent is beyond its reach.

    \b
    Example:
      gateway erase --user u1
    """
    remote.confirm(f'Erase all events of "{user}"? This cannot be undone.')
    print_job(remote, run_job(remote, "/v2/erasures", {"user": user}, "Searching"))


COMMANDS = [quarantine, dead_letters, erase]
