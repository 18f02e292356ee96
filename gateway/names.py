"""Lists that the server and the command line share. It imports nothing, so that help is quick."""

from typing import Literal, get_args

PlannedType = Literal["track", "identify", "page", "screen", "group"]  # an alias has no rule
PLANNED_TYPES: tuple[PlannedType, ...] = get_args(PlannedType)

JobKind = Literal[
    "acceptance", "backtest", "inference", "replay", "retry", "discard", "resend", "erasure"
]
JOB_KINDS: tuple[JobKind, ...] = get_args(JobKind)
