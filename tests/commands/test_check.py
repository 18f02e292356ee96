"""`gateway check`."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.harness import COMMAND, PATIENCE, ROOT, run_cli, track

PLAN = ROOT / "plans/shop.yaml"
GOOD = track("Products Searched", query="café")
BAD = track("Cart Viewed", cart_id="1", products=[{"price": 1}, {"price": 2}])
EVENTS = [GOOD, BAD, BAD]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)
# Each way to write the same events, and where it has the first bad one.
FORMS = {
    "lines": (LINES, "line 2"),
    "lines from Windows": ("\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"), "line 4"),
    "array": (json.dumps(EVENTS), "event 2"),
    "indented batch": (json.dumps({"batch": EVENTS}, indent=2), "event 2"),
    "batch with a context": (json.dumps({"batch": EVENTS, "context": {"a": 1}}), "line 1, event 2"),
    "indented events": ("\n".join(json.dumps(event, indent=2) for event in EVENTS), "event 2"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_file_gives_the_same_summary(tmp_path, form):
    text, first = FORMS[form]
    (tmp_path / "events").write_bytes(text.encode())

    result = run_cli("check", PLAN, tmp_path / "events", "--json")

    assert result.returncode == 1
    assert json.loads(result.stdout) == {
        "plan": "Shop",
        "total": 3,
        "valid": 1,
        "violating": 2,
        "rejected": 0,
        "unreadable": 0,
        "findings": [
            {
                "event": "Cart Viewed",
                "type": "Required-Missing",
                "path": "/properties/products/*",
                "message": "must have required property 'product_id'",
                "count": 2,
                "first": first,
            }
        ],
    }


def test_clean_events_on_standard_input_exit_with_0():
    result = run_cli("check", PLAN, input=json.dumps([GOOD] * 5000))

    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == "5,000 events: 5,000 valid\n"


def test_the_table_groups_findings_and_spells_out_control_characters():
    odd = [track("\x1b[2J"), {"type": "track", "userId": "u"}]

    result = run_cli("check", PLAN, "-", input=LINES + "\n".join(map(json.dumps, odd)))

    _, common, unplanned, malformed, _, total = result.stdout.splitlines()
    assert result.returncode == 1
    assert common.split()[:4] == ["2", "Cart", "Viewed", "Required-Missing"]
    assert r"no schema for event: \x1b[2J" in unplanned
    assert 'needs its "event"' in malformed and malformed.endswith("line 5")
    assert total == "5 events: 1 valid, 3 violating, 1 malformed"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no events"),
        (LINES + '{"type": "tra\n', "line 4"),
        ("[\n{},\n}", "line 3"),
        ("event,userId\nPaid,u1\n", "is not all JSON"),
    ],
    ids=["empty", "cut short", "broken array", "csv"],
)
def test_input_that_is_not_events_exits_with_2(text, words):
    result = run_cli("check", PLAN, input=text)

    assert result.returncode == 2 and words in result.stdout + result.stderr


def test_a_missing_file_exits_with_2(tmp_path):
    for arguments in ((PLAN, tmp_path / "gone"), (tmp_path / "gone", PLAN)):
        result = run_cli("check", *arguments)

        assert result.returncode == 2 and "No such file" in result.stderr


def test_a_long_file_shows_progress_on_a_terminal_and_keeps_it_out_of_the_result(tmp_path):
    line = json.dumps(GOOD | {"context": {"padding": "x" * 10_000}}) + "\n"
    (tmp_path / "events").write_text(line * 2200)
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "check", PLAN, tmp_path / "events", "--json"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        output = process.communicate(timeout=PATIENCE)[0]

    assert b"Reading" in shown and b"100%" in shown
    assert json.loads(output)["valid"] == 2200
