"""The `gateway plan` commands that change a plan on a server."""

from pathlib import Path
from typing import Any

import click

from gateway.cli.catalog_names import add_members, find
from gateway.cli.common import exit_if_unusable, print_json
from gateway.cli.plan_files import print_changes
from gateway.cli.remote import (
    PLANS,
    Json,
    Remote,
    address,
    remote_command,
    say,
)
from gateway.names import PLANNED_TYPES
from gateway.wording import counted


class _Draft:
    """A plan as it was read. Every later call fails if someone has changed it since."""

    def __init__(self, remote: Remote, plan: str) -> None:
        reply = remote.send("GET", address(PLANS, plan), if_match=remote.if_version)
        self._remote, self._etag, self.plan = remote, reply.headers["ETag"], reply.json
        self.name: str = self.plan["name"]

    def call(self, method: str, *steps: str, body: object = None, **query: object) -> Any:
        path = address(PLANS, self.plan["id"], *steps)
        return self._remote.call(method, path, body, query=query, if_match=self._etag)

    def publish(self, method: str, *steps: str, body: object = None, **query: object) -> None:
        """Makes the change, and prints what it came to."""
        now = self.call(method, *steps, body=body, **query)
        between = {"from": self.plan["version"], "to": now["version"]}
        is_new, changes = between["from"] != between["to"], []
        if is_new:
            diff = self._remote.call("GET", address(PLANS, now["id"], "diff"), query=between)
            changes = diff["changes"]
        if self._remote.as_json:
            print_json(now | {"changes": changes})
            return
        if changes:
            print_changes(changes)
        say(f'"{now["name"]}" is {"now" if is_new else "unchanged,"} at version {now["version"]}.')


@remote_command("rename", changes_plan=True)
@click.argument("plan")
@click.argument("name")
@click.option("--description", help="A new description too.")
def rename(remote: Remote, plan: str, name: str, description: str | None) -> None:
    """Give a plan another name.

    \b
    Example:
      gateway plan rename Shop "Web shop"
    """
    _Draft(remote, plan).publish("PUT", body={"name": name, "description": description})


@remote_command("rollback", asks=True, changes_plan=True)
@click.argument("plan")
@click.argument("version", type=click.IntRange(min=0))
def rollback(remote: Remote, plan: str, version: int) -> None:
    """Make an earlier version's rules the next version.

    \b
    Example:
      gateway plan rollback Shop 3
    """
    draft = _Draft(remote, plan)
    remote.confirm(f'Put the rules of version {version} of "{draft.name}" in force?')
    draft.publish("POST", "rollback", body={"version": version})


@remote_command("empty", asks=True, changes_plan=True)
@click.argument("plan")
def empty(remote: Remote, plan: str) -> None:
    """Remove every event from a plan.

    Track calls to its sources are then unplanned. A rollback brings the events back.

    \b
    Example:
      gateway plan empty Shop
    """
    draft = _Draft(remote, plan)
    remote.confirm(f'Remove {counted(draft.plan["eventCount"], "event")} from "{draft.name}"?')
    draft.publish("DELETE", "events")


@remote_command("delete", asks=True, changes_plan=True)
@click.argument("plan")
def delete(remote: Remote, plan: str) -> None:
    """Delete a plan and all of its versions.

    Unlink its sources first. The catalog and stored events stay.

    \b
    Example:
      gateway plan delete "Old shop"
    """
    draft = _Draft(remote, plan)
    remote.confirm(f'Delete "{draft.name}" and all of its versions, for good?')
    draft.call("DELETE")
    remote.report({"deleted": draft.plan["id"]}, f'Deleted "{draft.name}".')


@remote_command("set-event", changes_plan=True)
@click.argument("plan")
@click.argument("event")
@click.option("--property", "properties", multiple=True, metavar="NAME", help="Add a property.")
@click.option("--required", multiple=True, metavar="NAME", help="Add a property, and require it.")
@click.option("--optional", multiple=True, metavar="NAME", help="Stop requiring a property.")
@click.option(
    "--allow-unplanned/--refuse-unplanned",
    "is_open",
    default=None,
    help="Whether other properties are allowed. A new event refuses them.",
)
@click.option(
    "--section",
    type=click.Choice(["properties", "traits", "context.traits"]),
    help="Where the properties are, in a call other than track.",
)
@click.option(
    "--schema",
    type=click.Path(path_type=Path),
    help="A JSON Schema of the whole message, to replace the event's rules.",
)
def set_event(
    remote: Remote,
    plan: str,
    event: str,
    properties: tuple[str, ...],
    required: tuple[str, ...],
    optional: tuple[str, ...],
    is_open: bool | None,
    section: str | None,
    schema: Path | None,
) -> None:
    """Add an event to a plan, or add to its properties.

    EVENT is a track call's name, another call's type, or an id. Properties come from the catalog,
    by name or id; parent.child nests one in another. What the event already has stays.

    \b
    Examples:
      gateway plan set-event Shop "Cart Viewed" --required cart_id --property products.sku
      gateway plan set-event Shop "Coupon Applied" --schema coupon.json
    """
    paths: list[tuple[str, bool | None]] = [(p, None) for p in properties]
    paths += [(p, True) for p in required] + [(p, False) for p in optional]
    if schema and (paths or section or is_open is not None):
        raise click.UsageError("--schema holds all of an event's rules; give it alone")
    draft = _Draft(remote, plan)
    if schema:
        draft.publish("PATCH", "events", body=_identity(remote, event) | {"rules": _read(schema)})
        return
    id_ = find(remote, "events", event)["id"]
    old: Json = {}
    if any(held["eventId"] == id_ for held in draft.plan["events"]):
        old = draft.call("GET", "events", id_, format="properties")
    add_members(remote, tree := old.get("properties", []), paths)
    given = {
        "id": id_,
        "identitySection": section,
        "additionalProperties": old.get("additionalProperties", False)
        if is_open is None
        else is_open,
        "properties": tree,
        "variants": old.get("variants"),
    }
    draft.publish("PUT", "events", body={"events": [given]})


def _identity(remote: Remote, event: str) -> Json:
    """An event that comes with a schema need not be in the catalog yet."""
    if event in PLANNED_TYPES[1:]:
        return {"eventType": event}
    if event.startswith("ev_"):
        entries = remote.pages("/v2/catalog/events")
        if entry := next((e for e in entries if e["id"] == event), None):
            return {"eventType": entry["eventType"], "name": entry["name"]}
    return {"name": event}


def _read(path: Path) -> Json:
    from gateway.documents.document import as_text, parse_json, parse_yaml, read_bytes
    from gateway.documents.problems import Problem, Unusable

    parse = parse_yaml if path.suffix.lower() in (".yaml", ".yml") else parse_json
    with exit_if_unusable():
        document = parse(str(path), as_text(str(path), read_bytes(path)))
        document.raise_problems()
        if not isinstance(document.value, dict):
            raise Unusable(Problem(str(path), "it is not a JSON Schema", "write one object"))
    return document.value


@remote_command("remove-event", asks=True, changes_plan=True)
@click.argument("plan")
@click.argument("event")
def remove_event(remote: Remote, plan: str, event: str) -> None:
    """Remove an event from a plan.

    The catalog and stored events stay.

    \b
    Example:
      gateway plan remove-event Shop "Cart Viewed"
    """
    draft = _Draft(remote, plan)
    remote.confirm(f'Remove "{event}" from "{draft.name}"?')
    draft.publish("DELETE", "events", event)


@remote_command("remove-property", asks=True, changes_plan=True)
@click.argument("plan")
@click.argument("event")
@click.argument("path", metavar="PROPERTY")
def remove_property(remote: Remote, plan: str, event: str, path: str) -> None:
    """Remove a property from an event.

    What is nested in it goes too.

    \b
    Example:
      gateway plan remove-property Shop "Cart Viewed" products.sku
    """
    draft = _Draft(remote, plan)
    remote.confirm(f'Remove "{path}" from "{event}" in "{draft.name}"?')
    draft.publish("DELETE", "events", event, "properties", path=path)


COMMANDS = (rename, rollback, empty, delete, set_event, remove_event, remove_property)
