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

    def filtered(self, kind: str, name: str) -> tuple[str, ...]:
        return tuple(d for d, *lists in self._filters if not selected(kind, name, *lists))

    def switched_off(self, switches: dict[str, Any], filtered: tuple[str, ...]) -> tuple[str, ...]:
        """`filtered`, and the destinations that an event's `integrations` turn off."""
        for destination, key in self._switched:
            switch = switches.get("All") if switches.get(key) is None else switches[key]
            if switch is False and destination not in filtered:
                filtered += (destination,)
        return filtered


def selected(kind: str, name: str, include: Selection, exclude: Selection) -> bool:
    """`events` names track calls. If `include` has any, other types pass only when listed."""
    if kind in exclude.types or (kind == "track" and name in exclude.events):
        return False
    if kind == "track" and include.events:
        return name in include.events
    return kind in include.types or not (include.types or include.events)
