"""A tracking-plan gateway for RudderStack and Segment SDKs.

Imports point down this list:

    cli/         thin commands
    demo/        a gateway to look around in, with a made-up shop's traffic
    server       wiring and lifecycle
    console/     the web pages, drawn from the admin API's own operations
    workers/     processes that run ingest for the one that writes
    ingest/      the routes that SDKs call
    admin/       the token-protected API and Prometheus metrics
    recovery/    quarantine and replay, dead letters and resends, and erasure
    alerts/      tells a webhook or Slack when something goes wrong
    quality/     violation counts, the event audit, scans and jobs; checks files offline
    catalog/     the data catalog, plan versions, links, settings and tokens
    delivery/    follows the log and sends events to destinations
    entities/    follows the log into the entity index, and answers lookups
    store/       the log, ledger and quarantine; all SQL
    offload      work in a child process
    logs         the server's own log lines
    tuning       settings of the process, for speed
    pacing       long work on the loop, in slices
    admission    events in, records out
    verdicts     what settings do with an event that violates its plan
    sources      what admission knows about a source
    config/      gateway.yaml
    plans/       plan files, read into one model
    fields/      paths, filters and message templates
    errors       why a call was refused
    validation/  compiled rules, violations and settings
    events/      request bodies, repairs, stamps and the stored record
    documents/   YAML and JSON files, with every problem located
    names        the types of event that a plan covers, and the kinds of job
    wording      numbers in sentences

`load_plan` is the one name meant for other programs.
"""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.validation.validator import Validator

__all__ = ["load_plan"]


def load_plan(path: str | PathLike[str]) -> "Validator":
    """Compile a plan file. Raises `ValueError`, listing every problem, if it is unusable."""
    # Imported here so that `gateway --help` does not pay for the engine.
    from pathlib import Path

    from gateway.plans.load import load_validator

    return load_validator(Path(path))
