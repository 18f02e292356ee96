"""Jobs' results and stored events, as text."""

import json
from collections.abc import Mapping

import click

from gateway.cli.common import print_table
from gateway.cli.remote import Json, say, time_of
from gateway.wording import counted

_CLIENTS_SHOWN = 3
_ROWS_SHOWN = 200


def event_name(item: Json, name: str = "name", kind: str = "type") -> str:
    return str(item[name] or f"({item[kind] or 'unreadable'})")


def commonest(counts: Mapping[str, int]) -> str:
    more = len(counts) - _CLIENTS_SHOWN
    return ", ".join(list(counts)[:_CLIENTS_SHOWN]) + (f" and {more} more" if more > 0 else "")


def print_event(event: Json) -> None:
    say(f"Offset {event['offset']} from {event['source']}, {time_of('time')(event)} UTC")
    violations = [
        f"{violation['meta'].get('instancePath', '')} {violation['message']}".lstrip()
        for violation in event.get("violations", ())
    ]
    verdict, reason = event.get("verdict"), event["reason"]
    if verdict == "dropped" and violations:
        reason = reason.partition(": ")[0]  # what follows the code is one of the violations
    for line in (": ".join(filter(None, (verdict, reason))), *violations):
        say(f"  {line}")
    say(f"  {json.dumps(event['payload'], ensure_ascii=False)}")


def print_result(kind: str, result: Json) -> None:
    if printer := _PRINTERS.get(kind):
        printer(result)
    for warning in result.get("warnings", ()):
        say(f"Note: {warning}.")
    outcome = "" if "passed" not in result else "Passed: " if result["passed"] else "Failed: "
    line = outcome + result["verdict"]
    say(f"{line[0].upper()}{line[1:]}.")


def _table(headers: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    if rows:
        print_table(headers, rows[:_ROWS_SHOWN])
        if len(rows) > _ROWS_SHOWN:
            say(f"... and {len(rows) - _ROWS_SHOWN:,} more; --json lists them.")
        click.echo()


def _acceptance(report: Json) -> None:
    events = report["events"]
    _table(
        ("Event", "Status", report["subject"].title(), "Violating"),
        [(event_name(e), e["status"], e["count"], e["violating"]) for e in events],
    )
    _table(
        ("Event", "Property", "Reason", "Count", "Detail"),
        [
            (event_name(event), r["property"], r["code"], r["count"] or "", r["detail"])
            for event in events
            for r in event["reasons"]
        ],
    )
    span = "".join(f" {word} {report[word]}" for word in ("since", "until") if report[word])
    plan = f'"{report["plan"]}", version {report["planVersion"]}'
    total = counted(report["total"], report["subject"].removesuffix("s"))
    say(f"{total}{span}, against {plan}.")


def _backtest(result: Json) -> None:
    for event in result["events"][:_ROWS_SHOWN]:
        say(event["summary"])
        for cause in event["causes"][:_CLIENTS_SHOWN]:
            say(
                f"  {cause['count']:,}: {cause['property']} {cause['description']}".replace(
                    ":  ", ": "
                )
            )
        say(f"  to see one: gateway event {event['sampleOffsets'][0]}")
    if result["events"]:
        click.echo()
    sides = ("now", "draft", "newly", "noLonger")
    _table(
        ("Events", "In force", "Draft", "Newly", "No longer"),
        [(effect, *(result[side][effect] for side in sides)) for effect in result["now"]],
    )


def _replay(result: Json) -> None:
    _table(
        ("Event", "Count", "Outcome"),
        [
            (
                event_name(e, "event"),
                e["count"],
                f"stays: {e['reason']}" if e["reason"] else "passes",
            )
            for e in result["events"]
        ],
    )


def _erasure(result: Json) -> None:
    stores = {
        "events": "Events in the log",
        "undelivered": "Deliveries that were pending",
        "quarantined": "Quarantined events",
        "deadLetters": "Dead letters",
        "entityEntries": "Entity entries",
        "reports": "Reports that named the id",
        "anonymousIds": "Anonymous ids followed",
    }
    _table(("Removed", "Count"), [(words, result[key]) for key, words in stores.items()])


_PRINTERS = {
    "acceptance": _acceptance,
    "backtest": _backtest,
    "replay": _replay,
    "erasure": _erasure,
}
