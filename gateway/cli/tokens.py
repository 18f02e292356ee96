"""The `gateway token` commands."""

import click

from gateway.cli.remote import Remote, address, remote_command, say, time_of

_TOKENS = "/v2/tokens"


@remote_command("create")
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["viewer", "editor", "admin"]),
    required=True,
    help="A viewer reads. An editor also changes plans, the catalog and sources.",
)
def create(remote: Remote, name: str, role: str) -> None:
    """Create a token, and print it this once.

    The activity log shows NAME for the changes made with it.

    \b
    Example:
      gateway token create ci --role editor > ci.token
    """
    made = remote.call("POST", _TOKENS, {"name": name, "role": role})
    remote.report(made, made["token"])
    if not remote.as_json:
        say("Keep it now: it cannot be shown again. Use it as GATEWAY_ADMIN_TOKEN.", err=True)


@remote_command("list")
def list_tokens(remote: Remote) -> None:
    """List the named tokens.

    \b
    Example:
      gateway token list
    """
    remote.table(
        remote.pages(_TOKENS),
        {"Token": "name", "Role": "role", "Created (UTC)": time_of("createdAt"), "By": "createdBy"},
        'No named tokens. Add one with "gateway token create".',
    )


@remote_command("revoke", asks=True)
@click.argument("name")
def revoke(remote: Remote, name: str) -> None:
    """Make a token stop working at once.

    \b
    Example:
      gateway token revoke ci
    """
    remote.confirm(f'Revoke the token "{name}"?')
    remote.call("DELETE", address(_TOKENS, name))
    remote.report({"revoked": name}, f'Revoked "{name}".')


@click.group("token", commands=[create, list_tokens, revoke])
def group() -> None:
    """Give people and scripts their own access to the admin API."""
