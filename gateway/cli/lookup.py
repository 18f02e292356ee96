"""The `gateway lookup` command: what happened to an order, a user or any other entity."""

import json
from collections.abc import Iterator

import click

from gateway.cli.common import print_json
from gateway.cli.remote import Json, Remote, address, remote_command, say, time_of

_ENTITIES = "/v2/entities"
_time = time_of("time")


@remote_command("lookup")
@click.argument("entity", metavar="[TYPE", required=False)
@click.argument("value", metavar="[VALUE]]", required=False)
@click.option("--prefix", help="List the values of TYPE that start with this.")
@click.option("--payloads", is_flag=True, help="Show each event too, while the log holds it.")
def lookup(
    remote: Remote, entity: str | None, value: str | None, prefix: str | None, payloads: bool
) -> None:
    """Find what happened to an order, a user or another entity.

    Shows its latest entries, newest first, grouped by the request that carried them. Without a
    VALUE it lists values, and without a TYPE it lists the types.

    \b
    Examples:
      gateway lookup order 1234
      gateway lookup user --prefix ada
    """
    if prefix is not None and (entity is None or value is not None):
        raise click.UsageError("--prefix goes with a TYPE and no VALUE")
    if payloads and value is None:
        raise click.UsageError("--payloads goes with a TYPE and a VALUE")
    if entity is None:
        _list_types(remote)
    elif value is None:
        _list_values(remote, entity, prefix)
    else:
        _show_timeline(remote, entity, value, payloads)


def _list_types(remote: Remote) -> None:
    remote.table(
        remote.call("GET", _ENTITIES)["types"],
        {
            "Type": "name",
            "Entries": "entries",
            "Last seen (UTC)": time_of("lastSeen"),
            "Trackers": "trackers",
        },
        'Nothing is tracked. Start with "gateway tracker set".',
    )


def _list_values(remote: Remote, entity: str, prefix: str | None) -> None:
    found = remote.call("GET", address(_ENTITIES, entity), query={"prefix": prefix})
    if remote.as_json:
        print_json(found)
        return
    for value in found["values"]:
        say(value)
    if found["more"]:
        say("There are more; narrow them down with --prefix.", err=True)
    elif not found["values"]:
        say(f'No {entity} starts with "{prefix}".' if prefix else f"No {entity} yet.", err=True)


def _show_timeline(remote: Remote, entity: str, value: str, payloads: bool) -> None:
    timeline = remote.call("GET", address(_ENTITIES, entity, value))
    entries = timeline["entries"]
    if payloads:
        routes = {entry["payload"] for entry in entries} - {None}
        events = {route: remote.call("GET", route) for route in routes}
        for entry in entries:
            entry["stored"] = events.get(entry["payload"])
    if remote.as_json:
        print_json(timeline)
        return
    seen, expires = (time_of(key)(timeline) for key in ("lastSeen", "expires"))
    say(f"{timeline['entity']} {timeline['value']}: last seen {seen}, kept until {expires} (UTC)")
    for request in timeline["requests"]:
        click.echo()
        say(f"Request {request['id']} from {request['source']}")
        for position in request["entries"]:
            for line in _entry_lines(entries[position]):
                say(f"  {line}")


def _entry_lines(entry: Json) -> Iterator[str]:
    way = f"send to {entry['destination']}" if entry["destination"] else entry["direction"]
    outcome = "success" if entry["success"] else "FAILURE"
    event = f'{entry["type"]} "{entry["event"]}"' if entry["event"] else entry["type"]
    yield f"{_time(entry)}  {way}  {outcome}  {event}"
    for label, text in _facts(entry):
        yield f"  {label:<10} {text}"


def _facts(entry: Json) -> Iterator[tuple[str, str]]:
    if entry["message"]:
        yield "message", entry["message"]
    yield "messageId", entry["messageId"]
    plan = f", by version {entry['planVersion']} of {entry['plan']}" if entry["plan"] else ""
    yield "verdict", entry["verdict"] + _aside(entry["reason"]) + plan
    for violation in entry["violations"]:
        where = (violation.get("meta") or {}).get("instancePath", "")
        yield "violation", f"{where} {violation['message']}".lstrip()
    for delivery in entry["deliveries"]:
        when = f" at {_time(delivery)}" if delivery["time"] else ""
        state = delivery["state"] + when + _aside(delivery["reason"])
        yield "delivery", f"{delivery['destination']}: {state}"
    if stored := entry.get("stored"):
        for key in ("payload", "forwarded"):
            if stored[key] is not None:
                yield key, json.dumps(stored[key], ensure_ascii=False)
    elif "stored" in entry:
        yield "payload", "the log no longer holds it"


def _aside(text: str) -> str:
    return f" ({text})" if text else ""
