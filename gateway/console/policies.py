"""A source's settings as a form shows them: one policy for each type of event."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from gateway.errors import Invalid
from gateway.names import PLANNED_TYPES
from gateway.validation.settings import Policy, Settings

Policies = Mapping[str, Policy]

MODES = {"free": Settings(), "strict": Settings(mode="strict")}
_SEVERITY = ("forward", "omit", "drop")


def keys_of(kind: str) -> list[str]:
    """Only a track call can be an unplanned event."""
    return [k for k in Policy.__struct_fields__ if kind == "track" or k != "unplanned_events"]


def chosen_settings(field: Callable[[str], str]) -> Settings:
    """From fields named like "track.other_violations", with what all types share said once."""
    blocks: dict[str, dict[str, Any]] = {
        kind: {key: field(f"{kind}.{key}") for key in keys_of(kind)} for kind in PLANNED_TYPES
    }
    shared = {
        key: value
        for key, value in blocks["track"].items()
        if all(block.get(key, value) == value for block in blocks.values())
    }
    own = {kind: rest for kind, block in blocks.items() if (rest := _unusual(block, shared))}
    try:
        return msgspec.convert(_unusual(shared, {}) | own, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"the settings are wrong: {error}") from None


def _unusual(block: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in block.items() if k not in shared and v not in ("forward", "true")}


def differences(now: Policies, draft: Settings) -> list[tuple[str, str, Any, Any]]:
    """Each is a type, a key, and its old and new values."""
    return [
        (kind, key, old, new)
        for kind, policy in now.items()
        for key in keys_of(kind)
        if (old := getattr(policy, key)) != (new := getattr(draft.policy(kind), key))
    ]


def tightens(now: Policies, draft: Settings) -> bool:
    """Whether some event could lose more than it does now."""
    return any(
        _severity(draft.policy(kind), key) > _severity(now[kind], key)
        for kind, key, _, _ in differences(now, draft)
    )


def _severity(policy: Policy, key: str) -> int:
    if key == "propagate_errors":
        return int(not policy.propagate_errors)
    action = getattr(policy, key)
    # An event that may not carry its violations is dropped instead of forwarded.
    is_dropped = action == "forward" and not policy.propagate_errors
    return _SEVERITY.index("drop" if is_dropped else action)


def mode_of(now: Policies) -> str:
    return next((mode for mode, preset in MODES.items() if not differences(now, preset)), "custom")
