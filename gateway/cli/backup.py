"""Backing up a running gateway, and restoring a data folder."""

import os
import tempfile
from pathlib import Path

import click

from gateway.cli.common import config_option, exit_if_unusable
from gateway.cli.remote import Remote, remote_command, say


@remote_command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(remote: Remote, file: Path) -> None:
    """Save a running gateway's databases to FILE, which is replaced only by a whole backup.

    It needs an admin's token. The file holds events unmasked, and not the config.

    \b
    Example:
      gateway backup /backups/gateway.tar
    """
    from gateway.documents.problems import Unusable
    from gateway.store.backup import sync_folder, unpack

    if file.exists() and not file.is_file():
        raise click.BadParameter("it is not a regular file", param_hint="FILE")

    def failure(error: OSError) -> click.ClickException:
        fix = "check its folder, permissions and free space"
        return click.ClickException(f"{file} cannot be written: {error.strerror}; {fix}")

    def write(chunk: bytes, _: int) -> None:
        try:
            output.write(chunk)
        except OSError as error:  # or the client would take it for the network's
            raise failure(error) from None

    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as scratch:
            (partial := Path(scratch, file.name)).touch(0o600)
            with partial.open("wb") as output:
                remote.send("GET", "/v2/backup", sink=write)
                output.flush()
                os.fsync(output.fileno())
            unpack(partial)
            partial.replace(file)
        sync_folder(file.parent)
    except OSError as error:
        raise failure(error) from None
    except Unusable:
        raise click.ClickException("the backup did not arrive whole; try again") from None
    size = file.stat().st_size
    remote.report({"file": str(file), "bytes": size}, f"Saved {size / 1e6:,.1f} MB to {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to fill, instead of the config's.",
)
@config_option
def restore(file: Path, data_dir: Path | None, config_path: Path) -> None:
    """Fill an empty data folder from a backup. It needs no server.

    \b
    Example:
      gateway restore /backups/gateway.tar && gateway serve
    """
    from gateway.config.load import read_config
    from gateway.store import backup

    with exit_if_unusable():
        if data_dir is None:
            config, document = read_config(config_path, os.environ)
            document.raise_problems()
            data_dir = Path(config.data_dir)
        backup.restore(file, data_dir)
    say(f'Restored {data_dir}. Start the gateway with "gateway serve".')
