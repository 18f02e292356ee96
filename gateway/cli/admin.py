from typing import Any

import click

from gateway.cli.common import print_json, print_table
from gateway.cli.connections import check_connections
from gateway.cli.jobs import print_job, range_options, run_job
from gateway.cli.remote import Remote, address, remote_command
from gateway.wording import counted

_OUTCOMES = ("received", "accepted", "duplicate", "dropped", "rejected", "violating")
_FATES = ("delivered", "filtered", "dead", "discarded", "pending")


@remote_command("status")
def status(remote: Remote) -> None:
    """Show what became of every event, and how much room is left.

    \b
    Example:
      GATEWAY_ADMIN_URL=http://10.0.0.5:8081 GATEWAY_ADMIN_TOKEN=... gateway status
    """
    ledger = remote.call("GET", "/v2/ledger")
    if remote.as_json:
        print_json(ledger)
        return
    print_table(
        ("Source", *map(str.title, _OUTCOMES), "Plan"),
        (
            (
                name,
                *(row[key] for key in _OUTCOMES),
                "{id} v{version}".format(**row["plan"]) if row["plan"] else "none",
            )
            for name, row in ledger["sources"].items()
        ),
    )
    if ledger["destinations"]:
        click.echo()
        print_table(
            ("Destination", *map(str.title, _FATES), "Lag", "State"),
            (
                (name, *(row[key] for key in _FATES), _span(row["lag_seconds"]), _state(row))
                for name, row in ledger["destinations"].items()
            ),
        )
    click.echo()
    for label, text in _notes(ledger).items():
        if text:
            click.echo(f"{label:<18}{text}")


def _state(destination: dict[str, Any]) -> str:
    return ": ".join(filter(None, (destination["state"], destination["error"])))


def _span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def _listing(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def _amounts(**counts: int) -> str:
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def _notes(ledger: dict[str, Any]) -> dict[str, str]:
    from rich.filesize import decimal

    disk, history = ledger["disk"], ledger["history"]
    full = disk["seconds_until_full"]
    outlook = "not growing" if full is None else f"full in {_span(full)} at this rate"
    return {
        "Dropped": _listing(ledger["reasons"]["dropped"]),
        "Rejected": _listing(ledger["reasons"]["rejected"]),
        "Refused requests": _listing(ledger["refused"]) or "none",
        "Repairs": _listing(ledger["repairs"]),
        "Replayed": _amounts(event=ledger["replayed"]),
        "Resends": "; ".join(
            f"{name}: {told}"
            for name, destination in ledger["destinations"].items()
            if (told := _listing(destination["resends"]))
        ),
        "Quarantine": _listing(ledger["quarantine"]),
        "Dead letters": _listing(ledger["dead_letters"]),
        "History": f"{_span(history['seconds'])}, since {history['since']}"
        if history["since"]
        else "empty",
        "Disk": f"{decimal(disk['used_bytes'])} of {decimal(disk['limit_bytes'])}, {outlook}",
        **{
            name: own["error"] and f"{counted(own['behind'], 'event')} behind: {own['error']}"
            for name, own in (("Entity index", ledger["entities"]), ("Audit", ledger["audit"]))
        },
        "Short of room": disk["shortage"] or "",
        "Sources refused": ", ".join(disk["sources_refused"]),
        "Storage error": disk["error"] or "",
        "Damage": _amounts(event=disk["damaged_events"], file=disk["damaged_files"]),
        "Config conflicts": ", ".join(ledger["config_conflicts"]),
        "Reload failed": ledger["reload_error"] or "",
    }


@remote_command("discard", asks=True)
@click.argument("name")
def discard(remote: Remote, name: str) -> None:
    """Give up on the events that wait for destination NAME.

    They are counted as discarded and never sent. Later events are delivered as usual. On a
    terminal, this asks first.

    \b
    Example:
      gateway destinations discard old-warehouse
    """
    if remote.asks:
        waiting = remote.call("GET", "/v2/ledger")["destinations"].get(name)
        if waiting and waiting["pending"]:
            remote.confirm(f"Never send {counted(waiting['pending'], 'event')} to {name}?")
    result = remote.call("POST", address("/v2/destinations", name, "discard"))
    remote.report(result, f"Discarded {counted(result['discarded'], 'event')} for {name}.")


@remote_command("pause")
@click.argument("name")
def pause(remote: Remote, name: str) -> None:
    """Stop sending to destination NAME. Its events wait, across restarts too.

    \b
    Example:
      gateway destinations pause warehouse
    """
    remote.call("POST", address("/v2/destinations", name, "pause"))
    remote.report({"paused": name}, f"Paused {name}. Its events wait until it is resumed.")


@remote_command("resume")
@click.argument("name")
def resume(remote: Remote, name: str) -> None:
    """Send to a paused destination again.

    \b
    Example:
      gateway destinations resume warehouse
    """
    remote.call("POST", address("/v2/destinations", name, "resume"))
    remote.report({"resumed": name}, f"Resumed {name}.")


@remote_command("resend", asks=True)
@click.argument("name")
@range_options
@click.option("--source", metavar="NAME", help="Only this source's events.")
def resend(remote: Remote, name: str, **body: Any) -> None:
    """Send destination NAME the events that were accepted in a past range.

    This also fills a new destination from history.

    \b
    Example:
      gateway destinations resend warehouse --since 2025-01-30 --until 2025-01-31
    """
    if not body["since"]:
        raise click.UsageError("give --since")
    remote.confirm(f"Send {name} those events again?")
    print_job(
        remote, run_job(remote, address("/v2/destinations", name, "resend"), body, "Queueing")
    )


@click.group(commands=[check_connections, pause, resume, resend, discard])
def destinations() -> None:
    """Test destinations, or act on those of a running gateway."""
