"""The commands that show a source's traffic: `metrics`, `violations`, `audit` and `event`."""

import click

from gateway.cli.common import print_json, print_table
from gateway.cli.jobs import options
from gateway.cli.remote import Columns, Remote, address, remote_command, say, time_of
from gateway.cli.reports import commonest, event_name, print_event
from gateway.cli.sources import SOURCES

_COUNTS = ("total", "validated", "violating", "dropped")
_SEEN = {"First seen (UTC)": time_of("firstSeen"), "Last seen (UTC)": time_of("lastSeen")}

_within = options(
    click.option(
        "--period", type=click.Choice(("1d", "7d", "30d")), default="1d", show_default=True
    ),
    click.option("--plan", metavar="NAME", help="Only what this plan judged."),
    click.option("--version", type=click.IntRange(0), help="Only what this version judged."),
)


@remote_command("metrics")
@click.argument("source")
@_within
@click.option("--series", is_flag=True, help="By hour or day, rather than by event.")
def metrics(remote: Remote, source: str, series: bool, **within: object) -> None:
    """Count a source's events: validated, violating and dropped.

    \b
    Example:
      gateway metrics shop --period 7d
    """
    totals = remote.call("GET", address(SOURCES, source, "metrics"), query=within)
    events = list(remote.pages(address(SOURCES, source, "events"), **within))
    if remote.as_json:
        print_json(totals | {"events": events})
        return
    counts = {key.title(): key for key in _COUNTS}
    if series:
        remote.table(totals["series"], {"From (UTC)": time_of("time"), **counts}, "")
    else:
        times = {"Last seen (UTC)": time_of("lastSeen"), "Last violation": time_of("lastViolation")}
        remote.table(events, {"Event": event_name, **counts, **times}, "No events.")
    click.echo()
    told = ", ".join(f"{totals[key]:,} {key}" for key in _COUNTS)
    say(f"Since {time_of('since')(totals)} UTC: {told}.")


@remote_command("violations")
@click.argument("source")
@click.argument("id_", metavar="[ID]", required=False)
@_within
@click.option("--event", metavar="NAME", help="Only this event, or type of call.")
def violations(remote: Remote, source: str, id_: str | None, **within: object) -> None:
    """List what breaks a source's plan, or show one violation with samples.

    \b
    Examples:
      gateway violations shop --event "Order Completed"
      gateway violations shop 3f9a1c22d07b4e51
    """
    if id_ is None:
        remote.table(
            remote.pages(address(SOURCES, source, "violations"), **within),
            {
                "Id": "id",
                "Count": "count",
                "Event": lambda one: event_name(one, "event", "eventType"),
                "Type": "type",
                "Property": "property",
                "Description": "description",
                "Apps": lambda one: commonest(one["appVersions"]),
                "Last seen (UTC)": time_of("lastSeen"),
            },
            "No violations in that period.",
        )
        return
    one = remote.call("GET", address(SOURCES, source, "violations", id_), query=within)
    if remote.as_json:
        print_json(one)
        return
    say(f"{event_name(one, 'event', 'eventType')}: {one['property']} {one['description']}")
    for key, header in (("appVersions", "App version"), ("sdks", "SDK")):
        click.echo()
        print_table((header, "Events"), one[key].items())
    for sample in one["samples"]:
        click.echo()
        print_event(sample)


@remote_command("audit")
@click.argument("source")
@click.argument("event", required=False)
@click.option("--status", type=click.Choice(("reported", "not_reported", "unplanned", "preset")))
def audit(remote: Remote, source: str, event: str | None, status: str | None) -> None:
    """List the events that a source really sends, or one event's properties, beside its plan.

    \b
    Examples:
      gateway audit shop --status unplanned
      gateway audit shop "Order Completed"
    """
    path = address(SOURCES, source, "audit")
    if event is None:
        remote.table(
            remote.pages(path, status=status),
            {
                "Event": event_name,
                "Status": "status",
                "Properties": lambda one: len(one["properties"]),
                "Unplanned": lambda one: _having(one["properties"], "unplanned"),
                "Not reported": lambda one: _having(one["properties"], "not_reported"),
                **_SEEN,
            },
            "No events.",
        )
        return
    found = (p for one in remote.pages(path, event=event) for p in one["properties"])
    remote.table(
        (one for one in found if status in (None, one["status"])),
        {
            "Property": "path",
            "Status": "status",
            "Sent as": "types",
            "Planned as": "plannedTypes",
            "Required": "required",
            **_SEEN,
        },
        f'No properties of "{event}" are planned or were sent.',
    )


def _having(properties: list[dict[str, object]], status: str) -> int:
    return sum(one["status"] == status for one in properties)


@remote_command("event")
@click.argument("offset", type=click.IntRange(0))
def event(remote: Remote, offset: int) -> None:
    """Show the stored event at an offset, as it was sent.

    \b
    Example:
      gateway event 1042
    """
    (print_json if remote.as_json else print_event)(remote.call("GET", f"/v2/events/{offset}"))


@remote_command("alerts")
@click.option("--test", is_flag=True, help="Send each channel a message instead.")
def alerts(remote: Remote, test: bool) -> None:
    """List the alerts that hold now.

    \b
    Example:
      gateway alerts --test
    """
    if not test:
        columns: Columns = {"Since (UTC)": time_of("since"), "Kind": "kind", "Alert": "text"}
        remote.table(remote.call("GET", "/v2/alerts"), columns, "No alerts.")
        return
    answers = remote.call("POST", "/v2/alerts/test")
    rows = ({"channel": name, "answer": answer} for name, answer in answers.items())
    remote.table(
        rows, {"Channel": "channel", "Answer": "answer"}, 'The config has no "alerts: channels:".'
    )
    raise SystemExit(0 if set(answers.values()) == {"ok"} else 1)


COMMANDS = [metrics, violations, audit, event, alerts]
