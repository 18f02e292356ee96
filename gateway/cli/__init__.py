"""The `gateway` command. Each subcommand imports what it needs when it runs, so help is quick."""

import gc
import os

import click

from gateway.cli import (
    admin,
    backup,
    catalog,
    check,
    config,
    demo,
    gates,
    jobs,
    lookup,
    plans,
    recovery,
    serve,
    sources,
    tokens,
    trackers,
    traffic,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="tracking-plan-gateway")
def main() -> None:
    """Validate RudderStack and Segment events against a tracking plan, store and forward them.

    \b
    To look around:
      gateway demo

    \b
    To start:
      gateway init
      gateway serve
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts idle threads for each core
    gc.set_threshold(50_000, 20, 100)  # a large plan is many objects, and hardly any garbage


for command in (
    config.init,
    serve.serve,
    demo.demo,
    check.check,
    config.config,
    plans.group,
    catalog.group,
    sources.group,
    trackers.group,
    lookup.lookup,
    *traffic.COMMANDS,
    gates.accept,
    gates.backtest,
    jobs.group,
    *recovery.COMMANDS,
    tokens.group,
    backup.backup,
    backup.restore,
    admin.status,
    admin.destinations,
):
    main.add_command(command)
