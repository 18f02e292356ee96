import os
from pathlib import Path
from typing import Any

import click

from gateway.cli.common import UNUSABLE, config_option, exit_if_unusable, print_table
from gateway.cli.remote import Remote, remote_command
from gateway.wording import counted

_STARTER = {"gateway.yaml": "gateway.yaml", "plans/shop.yaml": "shop.yaml"}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Write a starter config and plan into FOLDER, or here.

    \b
    Example:
      gateway init && gateway serve
    """
    from importlib.resources import files

    if taken := [str(folder / name) for name in _STARTER if (folder / name).exists()]:
        click.echo(
            f"Nothing was written, to keep {' and '.join(taken)}; name a new folder.", err=True
        )
        raise SystemExit(UNUSABLE)
    for name, resource in _STARTER.items():
        target = folder / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes((files("gateway") / "starter" / resource).read_bytes())
        except OSError as error:
            raise click.FileError(str(target), error.strerror) from None
        click.echo(f"Wrote {target}")
    here = folder.resolve() == Path.cwd()
    click.echo("Next: gateway serve" + ("" if here else f" --config {folder / 'gateway.yaml'}"))


@click.group()
def config() -> None:
    """Work with the config file."""


@config.command("check")
@config_option
@click.argument("file", type=click.Path(path_type=Path), required=False)
def check_config(config_path: Path, file: Path | None) -> None:
    """Check the config and its plans, offline.

    Lists every problem, with its place and a fix, and exits with 2 if there is any.

    \b
    Example:
      gateway config check && kill -HUP "$(cat data/lock)"
    """
    from gateway.config.load import load_setup

    path = file or config_path
    with exit_if_unusable():
        plans: dict[Path, Any] = {}
        setup = load_setup(path, os.environ, plans)
    rows = []
    for name, source in setup.config.sources.items():
        plan = plans[setup.plan_files[name]] if name in setup.plan_files else None
        rows.append(
            (
                name,
                f"{plan.name}, version {plan.version}, {counted(len(plan.rules), 'rule')}"
                if plan
                else "none",
                ", ".join(source.destinations) or "none",
            )
        )
    print_table(("Source", "Plan", "Destinations"), rows)
    click.echo(f"\n{path} is valid.")


@remote_command("apply", asks=True)
def apply(remote: Remote) -> None:
    """Reload the server's config file, and let it win over edits.

    Every plan, link and setting that the file declares goes back to what the file says. A plan's
    edited versions stay in its history.

    \b
    Example:
      gateway config apply
    """
    remote.confirm("Undo edits to the plans, links and settings that the config file declares?")
    remote.call("POST", "/v2/config/apply")
    remote.report({"applied": True}, "Applied the config file.")


config.add_command(apply)
