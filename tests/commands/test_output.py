"""How the commands lay out and word what they print."""

import pytest

from gateway.cli.common import print_table
from tests.catalog_commands.conftest import Shell
from tests.harness import track

ROWS = [("東京", 1200, "one two three four five six"), ("[b]\n", "", "")]


def test_a_table_is_aligned_by_what_a_terminal_shows(capsys):
    print_table(("City", "N", "Note"), ROWS)

    assert capsys.readouterr().out.splitlines() == [
        "City       N  Note",
        "東京   1,200  one two three four five six",
        "[b]\\n",
    ]


@pytest.mark.parametrize(("is_terminal", "lines"), [(True, 4), (False, 3)])
def test_only_a_terminal_gets_wrapped_cells(capsys, monkeypatch, is_terminal, lines):
    monkeypatch.setenv("COLUMNS", "32")
    monkeypatch.setattr("sys.stdout.isatty", lambda: is_terminal)

    print_table(("City", "N", "Note"), ROWS)

    assert len(capsys.readouterr().out.splitlines()) == lines


async def test_one_event_is_singular_and_its_reason_is_given_once(gateway):
    gateway.use_plan("events: {Planned: {}}", unplanned_events="drop")
    run = Shell(await gateway.start())
    await gateway.send(track("New"))

    assert ", 1 rule " in await run("config", "check")
    assert (await gateway.cli("quarantine", "export")).stderr == "Exported 1 event.\n"
    listed = await run("quarantine", "list", "--payloads")
    assert "\n  dropped: unplanned_events\n  no schema for event: New\n  {" in listed
