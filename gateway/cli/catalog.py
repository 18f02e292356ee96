"""The `gateway catalog` commands, for events, properties, categories and custom types."""

import json
from collections.abc import Callable
from typing import Any

import click

from gateway.cli.catalog_names import CATALOG, NOUNS, add_members, find, label, rules_of, rules_text
from gateway.cli.remote import (
    Columns,
    Json,
    Remote,
    address,
    assignments,
    refusal,
    remote_command,
    without_none,
)
from gateway.names import PLANNED_TYPES

_TYPED: Columns = {"Type": lambda entry: entry["type"] or "any", "Rules": rules_text}
_COLUMNS: dict[str, Columns] = {
    "events": {"Type": "eventType", "Reported": "reported"},
    "properties": {**_TYPED, "Entity": "entity", "PII": "pii"},
    "categories": {},
    "custom-types": {**_TYPED, "Properties": lambda e: [p["name"] for p in e["properties"]]},
}
_ONLY_FOR = {
    "type": ("events", "properties", "custom-types"),
    "category": ("events",),
    "rule": ("properties", "custom-types"),
    "update_method": ("properties",),
    "entity": ("properties",),
    "pii": ("properties",),
    "property": ("custom-types",),
    "required": ("custom-types",),
}
_TEXT_RULES = ("pattern", "format")  # text even where they look like JSON, as "[1]" does
_LIST_RULES = ("enum", "itemTypes")


class _Kind(click.Choice[str]):
    """Takes the singular too."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        plurals = {noun: kind for kind, noun in NOUNS.items()}
        return super().convert(plurals.get(value, value), param, ctx)


_kind_argument = click.argument("kind", metavar="KIND", type=_Kind(list(NOUNS)))
_TYPE_HELP = "An event's type, or a type like string, string,null or a custom type's name."
_FIELDS = (
    click.option("--display-name", help="A name for people to read."),
    click.option("--description", help="What it means."),
    click.option("--tag", multiple=True, help='Replaces its tags; "" leaves none.'),
    click.option("--type", help=_TYPE_HELP),
    click.option("--category", metavar="NAME", help='An event\'s category; "" for none.'),
    click.option(
        "--rule",
        multiple=True,
        metavar="KEY=VALUE",
        help="A JSON Schema keyword, like minimum=0 or enum=a,b. KEY= takes it away.",
    ),
    click.option("--update-method", help="How a user property is updated, like user_setOnce."),
    click.option("--entity", metavar="TYPE", help='Track a property as this entity; "" for none.'),
    click.option("--pii/--no-pii", default=None, help="Whether a property is personal data."),
    click.option("--property", multiple=True, metavar="NAME", help="Add it to a custom type."),
    click.option("--required", multiple=True, metavar="NAME", help="The same, and require it."),
)


def _field_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_FIELDS):
        function = option(function)
    return function


def _check_options(kind: str, given: Json) -> None:
    for option, kinds in _ONLY_FOR.items():
        if given.get(option) not in (None, ()) and kind not in kinds:
            raise refusal(f"--{option.replace('_', '-')} is only for {', '.join(kinds)}")
    if kind == "events" and given["type"] not in (None, *PLANNED_TYPES):
        raise refusal(f"an event's --type is one of {', '.join(PLANNED_TYPES)}")


def _body(remote: Remote, kind: str, old: Json, given: Json) -> Json:
    """Holds only what the options change."""
    _check_options(kind, given)
    body = {
        "name": given["name"],
        "displayName": given["display_name"],
        "description": given["description"],
        "tags": list(filter(None, given["tag"])) if given["tag"] else None,
        "eventType" if kind == "events" else "type": given["type"],
        "categoryId": given["category"] and find(remote, "categories", given["category"])["id"],
        "updateMethod": given["update_method"],
        "entity": given["entity"],
        "pii": given["pii"],
    }
    if changes := assignments(given["rule"]):
        rules = {key: value for key, value in rules_of(old).items() if key not in changes}
        rules |= {key: _rule_value(key, text) for key, text in changes.items() if text}
        body["propConfig" if kind == "properties" else "config"] = rules
    if paths := [(p, None) for p in given["property"]] + [(p, True) for p in given["required"]]:
        body["properties"] = old.get("properties", [])
        add_members(remote, body["properties"], paths)
        if not old:
            body["type"] = body["type"] or "object"
    return without_none(body)


def _rule_value(key: str, text: str) -> object:
    if key in _TEXT_RULES:
        return text
    if key in _LIST_RULES and not text.startswith("["):
        items = [item.strip() for item in text.split(",")]
        return [_json_or_text(item) for item in items] if key == "enum" else items
    return _json_or_text(text)


def _json_or_text(text: str) -> object:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


@remote_command("list")
@_kind_argument
@click.option("--search", help="Words in the name, display name or description.")
@click.option("--tag", help="Only those with this tag.")
@click.option("--type", help="Only those of this type, like identify or string.")
@click.option("--category", metavar="NAME", help="Only the events of this category.")
@click.option("--created-by", metavar="NAME", help="Only those added with this token.")
def list_entries(remote: Remote, kind: str, **given: Any) -> None:
    """Search the catalog.

    \b
    Example:
      gateway catalog list properties --search price --type number
    """
    _check_options(kind, given)
    query = {
        "search": given["search"],
        "tag": given["tag"],
        "createdBy": given["created_by"],
        "eventType" if kind == "events" else "type": given["type"],
        "categoryId": given["category"] and find(remote, "categories", given["category"])["id"],
    }
    remote.table(
        remote.pages(address(CATALOG, kind), **query),
        {"Name": label, "Id": "id", **_COLUMNS[kind], "Tags": "tags", "Description": "description"},
        f"No {kind} found.",
    )


@remote_command("add")
@_kind_argument
@click.argument("name", required=False)
@_field_options
def add(remote: Remote, kind: str, **given: Any) -> None:
    """Add an entry to the catalog.

    An event is a track call unless --type says otherwise, and only a track call has a NAME.

    \b
    Examples:
      gateway catalog add event "Coupon Applied" --category Checkout
      gateway catalog add property discount --type number --rule minimum=0
      gateway catalog add custom-type address --required city --property street
    """
    made = remote.call("POST", address(CATALOG, kind), _body(remote, kind, {}, given))
    remote.report(made, f'Added the {NOUNS[kind]} "{label(made)}" as {made["id"]}.')


@remote_command("edit")
@_kind_argument
@click.argument("entry", metavar="NAME_OR_ID")
@click.option("--name", help="A new name, for a category or an event that was never reported.")
@_field_options
def edit(remote: Remote, kind: str, entry: str, **given: Any) -> None:
    """Change an entry, in every plan that uses it.

    Each of those plans gets a new version. To see them first, run "gateway catalog usage".

    \b
    Example:
      gateway catalog edit property currency --rule enum=EUR,USD
    """
    old = find(remote, kind, entry)
    if not (body := _body(remote, kind, old, given)):
        raise refusal("say what to change, with an option such as --description; see --help")
    new = remote.call("PUT", address(CATALOG, kind, old["id"]), body, if_match=old["revision"])
    plans = ", ".join(f'"{name}"' for name in new["changedPlans"])
    effect = f"Plans with a new version: {plans}." if plans else "No plan changed."
    changed = new["revision"] != old["revision"]
    remote.report(new, f'Changed "{label(new)}". {effect}' if changed else "Nothing changed.")


@remote_command("remove", asks=True)
@_kind_argument
@click.argument("entry", metavar="NAME_OR_ID")
def remove(remote: Remote, kind: str, entry: str) -> None:
    """Delete an entry that nothing uses.

    \b
    Example:
      gateway catalog remove event "Coupon Applied"
    """
    old = find(remote, kind, entry)
    what = f'the {NOUNS[kind]} "{label(old)}"'
    remote.confirm(f"Delete {what} from the catalog?")
    remote.call("DELETE", address(CATALOG, kind, old["id"]), if_match=old["revision"])
    remote.report({"deleted": old["id"]}, f"Deleted {what}.")


@remote_command("usage")
@_kind_argument
@click.argument("entry", metavar="NAME_OR_ID")
def usage(remote: Remote, kind: str, entry: str) -> None:
    """List the plans and events that use an entry.

    \b
    Example:
      gateway catalog usage property order_id
    """
    remote.table(
        remote.pages(address(CATALOG, kind, find(remote, kind, entry)["id"], "usage")),
        {"Plan": "plan", "Type": "eventType", "Event": "event"},
        "No plan uses it.",
    )


@click.group("catalog", commands=[list_entries, add, edit, remove, usage])
def group() -> None:
    """Work with the events and properties that plans share.

    KIND is events, properties, categories or custom-types, or the singular of one.
    """
