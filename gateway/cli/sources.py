"""The `gateway source` commands: which plan a source is linked to, and what it enforces."""

import shlex

import click

from gateway.cli.common import print_json, print_table
from gateway.cli.remote import (
    Json,
    Remote,
    address,
    assignments,
    refusal,
    remote_command,
    say,
    time_of,
)
from gateway.names import PLANNED_TYPES

SOURCES = "/v2/sources"

_ACTIONS = ("forward", "omit", "drop")
_SETTINGS: dict[str, tuple[str, ...]] = {
    "mode": ("free", "strict"),
    "unplanned_events": ("forward", "drop"),
    "unplanned_properties": _ACTIONS,
    "other_violations": _ACTIONS,
    "propagate_errors": ("true", "false"),
}


def _on_violations(source: Json) -> list[str]:
    used = [value for policy in source["policies"].values() for value in policy.values()]
    return [action for action in _ACTIONS if action in used]


@remote_command("list")
def list_sources(remote: Remote) -> None:
    """List sources and their plans.

    \b
    Example:
      gateway source list
    """
    remote.table(
        remote.pages(SOURCES),
        {
            "Source": "name",
            "Plan": lambda source: source["planName"] or "none",
            "Version": "planVersion",
            "On violations": _on_violations,
        },
        "No sources. Add one to the config file.",
    )


def link_source(remote: Remote, source: str, plan: str) -> Json:
    linked: Json = remote.call("PUT", address(SOURCES, source, "plan"), {"plan": plan})
    return linked


def print_link(source: Json) -> None:
    name = source["name"]
    say(f'{name} is linked to "{source["planName"]}", version {source["planVersion"]}.')
    command = f"gateway source settings {shlex.quote(name)}"
    if _on_violations(source) == ["forward"]:
        say(f"Events that violate it are still forwarded. To enforce it: {command} mode=strict")
    else:
        say(f"Its settings already drop events or omit properties. See: {command}")


@remote_command("link")
@click.argument("source")
@click.argument("plan")
def link(remote: Remote, source: str, plan: str) -> None:
    """Validate a source's events against a plan.

    This takes the place of its current plan. Its settings stay.

    \b
    Example:
      gateway source link shop "Web shop"
    """
    linked = link_source(remote, source, plan)
    (print_json if remote.as_json else print_link)(linked)


@remote_command("unlink", asks=True)
@click.argument("source")
def unlink(remote: Remote, source: str) -> None:
    """Stop validating a source's events.

    \b
    Example:
      gateway source unlink shop
    """
    read = remote.send("GET", address(SOURCES, source))
    if (plan := read.json["planName"]) is None:
        remote.report(read.json, f"{source} has no plan.")
        return
    remote.confirm(f'Stop validating {source} against "{plan}"?')
    now = remote.call("DELETE", address(SOURCES, source, "plan"), if_match=read.headers["ETag"])
    remote.report(now, f'{source} is no longer linked to "{plan}"; its events pass unchecked.')


@remote_command("links")
@click.argument("source")
def links(remote: Remote, source: str) -> None:
    """List a source's links of the last 30 days.

    \b
    Example:
      gateway source links shop
    """
    remote.table(
        remote.pages(address(SOURCES, source, "links")),
        {
            "Plan": "planName",
            "Linked (UTC)": time_of("linkedAt"),
            "By": "linkedBy",
            "Unlinked (UTC)": time_of("unlinkedAt"),
        },
        "No links in the last 30 days.",
    )


@remote_command("settings")
@click.argument("source")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--type", "kind", type=click.Choice(PLANNED_TYPES), help="Only for this event type.")
def settings(remote: Remote, source: str, pairs: tuple[str, ...], kind: str | None) -> None:
    """Show or change what a source does with violations.

    Only the keys given change, and KEY= takes one away. A type's own keys win over the general
    ones, and any other key wins over the mode.

    \b
      mode                  free, strict
      unplanned_events      forward, drop
      unplanned_properties  forward, omit, drop
      other_violations      forward, omit, drop
      propagate_errors      true, false

    \b
    Example:
      gateway source settings shop unplanned_properties=omit --type track
    """
    changed_settings({}, pairs, kind)  # a slip is reported even if no server answers
    path = address(SOURCES, source)
    read = remote.send("GET", path)
    now = read.json
    if pairs:
        changed = changed_settings(now["settings"], pairs, kind)
        remote.call("PUT", f"{path}/settings", changed, if_match=read.headers["ETag"])
        now = remote.call("GET", path)
    if remote.as_json:
        print_json(now)
        return
    keys = list(_SETTINGS)[1:]
    shown = [kind] if kind else PLANNED_TYPES
    rows = ([one, *(str(now["policies"][one][key]).lower() for key in keys)] for one in shown)
    print_table(("Type", *keys), rows)
    click.echo()
    say(f"Set: {', '.join(_spelt(now['settings'])) or 'nothing'}")
    if now["planId"] is None:
        say(f"These apply once it has a plan: gateway source link {shlex.quote(source)} PLAN")


def changed_settings(old: Json, pairs: tuple[str, ...], kind: str | None) -> Json:
    given = {key: _value(key, text) for key, text in assignments(pairs).items()}
    return old | ({kind: old.get(kind, {}) | given} if kind else given)


def _value(key: str, text: str) -> str | bool | None:
    if key not in _SETTINGS:
        raise refusal(f'there is no setting "{key}"; use one of {", ".join(_SETTINGS)}')
    if text and text not in _SETTINGS[key]:
        raise refusal(f'{key} cannot be "{text}"; use one of {", ".join(_SETTINGS[key])}')
    return {"": None, "true": True, "false": False}.get(text, text)


def _spelt(block: Json, suffix: str = "") -> list[str]:
    own = [f"{key}={str(block[key]).lower()}{suffix}" for key in _SETTINGS if key in block]
    return own + [
        s for kind in PLANNED_TYPES if kind in block for s in _spelt(block[kind], f" ({kind})")
    ]


@click.group("source", commands=[list_sources, link, unlink, links, settings])
def group() -> None:
    """Link plans to a running gateway's sources, and enforce them."""
