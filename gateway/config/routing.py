"""Which of a source's destinations an event is kept from."""

from collections.abc import Mapping
from typing import Any

from gateway.config.model import DestinationConfig, RelayConfig, Selection


class Router:
    def __init__(self, destinations: Mapping[str, DestinationConfig]) -> None:
        self.names = tuple(sorted(destinations))
        self._filters = [
            (name, config.include, config.exclude)
            for name, config in destinations.items()
            if config.include != Selection() or config.exclude != Selection()
        ]
        # A relay's upstream applies `integrations` to its own destinations.
        self._switched = [
            (name, config.integration or name)
            for name, config in destinations.items()
            if not isinstance(config, RelayConfig)
        ]

    def withheld(self, kind: str, name: str, integrations: Any) -> tuple[str, ...]:
        result: tuple[str, ...] = ()
        if type(integrations) is dict:
            by_default = integrations.get("All") is not False
            for destination, key in self._switched:
                switch = integrations.get(key)
                if not (by_default if switch is None else switch is not False):
                    result += (destination,)
        for destination, include, exclude in self._filters:
            if destination not in result and not _selected(kind, name, include, exclude):
                result += (destination,)
        return result


def _selected(kind: str, name: str, include: Selection, exclude: Selection) -> bool:
    """`events` names track calls. If `include` has any, other types pass only when listed."""
    if kind in exclude.types or (kind == "track" and name in exclude.events):
        return False
    if kind == "track" and include.events:
        return name in include.events
    return kind in include.types or not (include.types or include.events)
