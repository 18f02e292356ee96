import asyncio
import pty

import click

from gateway.cli import main
from tests.catalog.conftest import SHOP
from tests.harness import run_cli


async def test_settings_change_key_by_key_and_the_file_can_take_them_back(run, api, gateway):
    gateway.use_plan(SHOP, unplanned_events="drop")
    await gateway.reload()
    shown = await run("source", "settings", "shop", "other_violations=omit", "--type", "track")
    assert shown.splitlines()[1].split() == ["track", "drop", "forward", "omit", "true"]
    now = await run.json("source", "settings", "shop", "unplanned_events=")
    assert now["settings"] == {"track": {"other_violations": "omit"}}
    assert "free, strict" in await run("source", "settings", "shop", "mode=lax", status=1)

    await run("source", "unlink", "shop")
    assert "none" in await run("source", "list")
    await run("config", "apply")
    source = await api("GET /v2/sources/shop")
    assert (source["planName"], source["settings"]) == ("Shop", {"unplanned_events": "drop"})
    assert (await run("source", "links", "shop")).count("Shop") == 2


async def test_a_token_has_its_role_until_someone_agrees_to_revoke_it(run, gateway):
    async def revoke_on_a_terminal(answer):
        keyboard, terminal = pty.openpty()
        with open(keyboard, "wb", buffering=0) as typing, open(terminal) as stdin:
            typing.write(answer)
            command = ("token", "revoke", "ana", "--config", gateway.config_path)
            return await asyncio.to_thread(run_cli, *command, env=first, stdin=stdin)

    first = gateway.env
    secret = await run("token", "create", "ana", "--role", "viewer")
    assert "viewer" in (listed := await run("token", "list")) and secret.strip() not in listed
    gateway.env = {"GATEWAY_ADMIN_TOKEN": secret}

    assert (await revoke_on_a_terminal(b"n\n")).returncode == 1
    assert "ecommerce" in await run("plan", "templates")
    assert "needs the role editor" in await run("source", "link", "shop", "Shop", status=1)
    assert (await revoke_on_a_terminal(b"y\n")).returncode == 0
    assert "does not accept" in await run("plan", "list", status=1)


def test_every_command_shows_an_example():
    for group in ("plan", "catalog", "source", "token", "config"):
        for name, command in main.commands[group].commands.items():
            assert f"gateway {group} {name}" in command.get_help(click.Context(command))
