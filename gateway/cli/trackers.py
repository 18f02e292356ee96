"""The `gateway tracker` commands: which fields of events name an entity."""

import json
import sys
import time
from typing import Any

import click

from gateway.cli.common import print_json, print_table, progress_bar
from gateway.cli.remote import Json, Remote, address, refusal, remote_command, say
from gateway.names import PLANNED_TYPES
from gateway.wording import counted

_TRACKERS = "/v2/trackers"
_POLL_SECONDS = 0.25


def _paths(view: Json) -> list[str]:
    if (tracker := view["tracker"]) is None:
        return sorted({path for place in view["places"] for path in place["paths"]})
    choices = [tracker["paths"]] if "paths" in tracker else tracker.get("any_of", ())
    return [paths if isinstance(paths, str) else " + ".join(paths) for paths in choices]


def _sources(view: Json) -> list[str]:
    tagging = sorted({place["source"] for place in view["places"]})
    return tagging or view["tracker"].get("sources") or ["all"]


def _direction(view: Json) -> str:
    tracker = view["tracker"] or {}
    destinations = ", ".join(tracker.get("destinations", ()))
    return f"send to {destinations}" if destinations else tracker.get("direction", "receive")


def _state(view: Json) -> str:
    if not view["enabled"]:
        return "disabled"
    if (fill := view["fill"]) and not fill["finished"]:
        return f"filling: {fill['done']:,} of {counted(fill['total'], 'event')}"
    return "tracking"


def _filters(view: Json) -> list[str]:
    from gateway.fields.filters import Filter, format_filter

    return [format_filter(Filter(**one)) for one in (view["tracker"] or {}).get("success", ())]


@remote_command("list")
def list_trackers(remote: Remote) -> None:
    """List trackers, with those that come from tags in plans.

    \b
    Example:
      gateway tracker list
    """
    columns = {"Paths": _paths, "Sources": _sources, "Direction": _direction, "State": _state}
    remote.table(
        remote.pages(_TRACKERS), {"Tracker": "name", "Entity": "entity", **columns}, "No trackers."
    )


@remote_command("show")
@click.argument("name")
def show(remote: Remote, name: str) -> None:
    """Show one tracker in full.

    \b
    Example:
      gateway tracker show orders
    """
    view = remote.call("GET", address(_TRACKERS, name))
    if remote.as_json:
        print_json(view)
        return
    tracker = view["tracker"] or {}
    facts = {
        "Entity": view["entity"],
        "Paths": " or ".join(_paths(view)),
        "Separator": "separator" in tracker and json.dumps(tracker["separator"]),
        "Sources": ", ".join(_sources(view)),
        "Types": ", ".join(tracker.get("types", ())),
        "Events": ", ".join(tracker.get("events", ())),
        "Direction": _direction(view),
        "Success if": " and ".join(_filters(view)),
        "Message": tracker.get("message"),
        "On success": tracker.get("success_message"),
        "On failure": tracker.get("failure_message"),
        "State": _state(view),
        "Changed by": view["updatedBy"],
    }
    print_table(("Tracker", name), [pair for pair in facts.items() if pair[1]])


def _parsed(text: str) -> Json:
    import msgspec

    from gateway.fields.filters import parse_filter

    try:
        return msgspec.structs.asdict(parse_filter(text))
    except ValueError as error:
        raise refusal(f"--success {text}: {'; '.join(map(str, error.args))}") from None


@remote_command("set")
@click.argument("name")
@click.option("--entity", metavar="TYPE", help="The type of entity, like order.")
@click.option("--path", "paths", multiple=True, metavar="PATH", help="Several are joined.")
@click.option("--any-of", multiple=True, metavar="PATH", help="One of several alternatives.")
@click.option("--separator", help='Between joined values; ":" by default.')
@click.option("--source", "sources", multiple=True, metavar="NAME", help="Only this source.")
@click.option("--event", "events", multiple=True, metavar="NAME", help="Only this track call.")
@click.option(
    "--type",
    "types",
    multiple=True,
    type=click.Choice([*PLANNED_TYPES, "alias"]),
    help="Only this event type.",
)
@click.option(
    "--send",
    "destinations",
    multiple=True,
    metavar="DESTINATION",
    help="Track what is sent there, instead of what is received.",
)
@click.option("--success", multiple=True, metavar="FILTER", help="Like 'properties.total>0'.")
@click.option("--message", metavar="TEMPLATE", help="For an outcome that has none of its own.")
@click.option("--success-message", metavar="TEMPLATE", help="For a success.")
@click.option("--failure-message", metavar="TEMPLATE", help="For a failure.")
@click.option("--no-wait", is_flag=True, help="Do not wait while it fills from the log.")
def set_tracker(remote: Remote, name: str, no_wait: bool, **given: Any) -> None:
    """Add a tracker, or replace the whole of one.

    It fills itself from the events that the log still holds. Give an option again for each
    further path, source, event, type, destination or filter.

    \b
    Example:
      gateway tracker set orders --entity order --path properties.order_id
    """
    body = {key: value for key, value in given.items() if value not in (None, ())}
    body["success"] = list(map(_parsed, given["success"]))
    body["direction"] = "send" if given["destinations"] else "receive"
    view = remote.call("PUT", address(_TRACKERS, name), body)
    if not (no_wait or remote.as_json) and sys.stdout.isatty():
        view = _watch_fill(remote, view)
    _report(remote, view)


def _watch_fill(remote: Remote, view: Json) -> Json:
    with progress_bar("Reading the log (Ctrl-C stops only the wait)") as advance:
        try:
            while (fill := view["fill"]) and not fill["finished"]:
                advance(fill["done"], fill["total"])
                time.sleep(_POLL_SECONDS)
                view = remote.call("GET", address(_TRACKERS, view["name"]))
        except KeyboardInterrupt:
            pass
    return view


def _report(remote: Remote, view: Json) -> None:
    remote.report(view, f'"{view["name"]}" is {_state(view)}.')
    if view["enabled"] and not remote.as_json:
        say(f"To find an entity: gateway lookup {view['entity']} VALUE")


def _switch(remote: Remote, name: str, enabled: bool) -> None:
    path = address(_TRACKERS, name)
    old = remote.call("GET", path)
    body = (old["tracker"] or {}) | {"enabled": enabled}
    _report(remote, remote.call("PUT", path, body, if_match=old["revision"]))


@remote_command("enable")
@click.argument("name")
def enable(remote: Remote, name: str) -> None:
    """Switch a tracker back on.

    \b
    Example:
      gateway tracker enable user
    """
    _switch(remote, name, True)


@remote_command("disable")
@click.argument("name")
def disable(remote: Remote, name: str) -> None:
    """Switch a tracker off, and keep its definition.

    \b
    Example:
      gateway tracker disable user
    """
    _switch(remote, name, False)


@remote_command("remove", asks=True)
@click.argument("name")
def remove(remote: Remote, name: str) -> None:
    """Delete a tracker.

    Deleting the one named "user" brings the default back.

    \b
    Example:
      gateway tracker remove orders
    """
    remote.confirm(f'Delete the tracker "{name}"?')
    remote.call("DELETE", address(_TRACKERS, name))
    remote.report({"deleted": name}, f'Deleted "{name}".')


@click.group("tracker", commands=[list_trackers, show, set_tracker, enable, disable, remove])
def group() -> None:
    """Choose the orders, customers and other entities that can be looked up."""
