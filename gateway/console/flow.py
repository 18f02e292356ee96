"""Lays the ledger out as a flow: received, its outcomes, destinations, and their fates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gateway.console.rendering import url

MOST_DESTINATIONS = 6
_COLUMNS = (0, 250, 510, 770)
_BAR, _TALL, _LINE, _GAP = 8, 150, 16, 8
_OUTCOMES = {"accepted": "good", "duplicate": "", "dropped": "bad", "rejected": "bad"}
_FATES = {"delivered": "good", "pending": "warn", "filtered": "", "dead": "bad", "discarded": "bad"}


@dataclass
class Node:
    label: str
    count: int
    tone: str
    link: str = ""
    parts: list["Node"] = field(default_factory=list)
    x: float = 0
    y: float = 0
    height: float = 0


@dataclass
class Flow:
    nodes: list[Node] = field(default_factory=list)
    ribbons: list[tuple[str, str]] = field(default_factory=list)  # an SVG path, and its tone
    height: float = 0


def flow_of(ledger: Mapping[str, Any]) -> Flow:
    destinations = [_destination(name, own) for name, own in ledger["destinations"].items()]
    busiest = sorted((node for node in destinations if node.count), key=lambda node: -node.count)
    outcomes = [
        Node(
            name.capitalize(),
            ledger[name],
            tone,
            url("/quarantine", outcome=name) if name in ("dropped", "rejected") else "",
            busiest[:MOST_DESTINATIONS] if name == "accepted" else [],
        )
        for name, tone in _OUTCOMES.items()
        if ledger[name]
    ]
    flow = Flow()
    flow.height = _place(
        flow, Node("Received", ledger["received"], "own", "", outcomes), 0, 0, _TALL
    )
    return flow


def _destination(name: str, counts: Mapping[str, Any]) -> Node:
    letters = url("/dead-letters", destination=name)
    fates = [
        Node(fate.capitalize(), counts[fate], tone, letters if fate == "dead" else "")
        for fate, tone in _FATES.items()
        if counts[fate]
    ]
    return Node(name, sum(fate.count for fate in fates), "own", "", fates)


def _place(flow: Flow, node: Node, column: int, top: float, height: float) -> float:
    """Places `node` and all that flows from it, and returns where they end."""
    node.x, node.height = _COLUMNS[column], max(2, height)
    node.y = top + max(0, _LINE - node.height) / 2
    flow.nodes.append(node)
    # Each destination gets its own copy of an event, so parts can add up to more than the whole.
    total, leaving, below = sum(part.count for part in node.parts), node.y, top
    for part in node.parts:
        own = height * part.count / total
        below = _place(flow, part, column + 1, below, own) + _GAP * (2 if column == 1 else 1)
        flow.ribbons.append((_ribbon(node.x + _BAR, leaving, max(1, own), part), part.tone))
        leaving += own
    return max(top + max(height, _LINE), below - _GAP * (2 if column == 1 else 1))


def _ribbon(x: float, y: float, height: float, to: Node) -> str:
    middle, low, to_low = (x + to.x) / 2, y + height, to.y + to.height
    return (
        f"M{x} {y:.1f}C{middle} {y:.1f} {middle} {to.y:.1f} {to.x} {to.y:.1f}"
        f"V{to_low:.1f}C{middle} {to_low:.1f} {middle} {low:.1f} {x} {low:.1f}Z"
    )
