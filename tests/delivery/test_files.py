"""The file and stdout destinations."""

import os

import pytest

from tests.delivery.support import fates, ids, lines_of, many, state_when
from tests.harness import track


@pytest.fixture
def path(gateway):
    gateway.config["destinations"]["hook"] = {"type": "file", "path": "events/all.jsonl"}
    return gateway.folder / "events" / "all.jsonl"


async def test_a_file_rotates_by_size_between_lines(gateway, path):
    gateway.config["destinations"]["hook"] |= {"rotate_size": "3KB", "batch_size": 5}
    await gateway.start()
    await gateway.send(*(events := many(60)))
    await gateway.settled()

    files = [*sorted(path.parent.glob("all-*.jsonl")), path]
    assert len(files) > 2 and all(file.stat().st_size <= 3000 for file in files)
    assert ids(event for file in files for event in lines_of(file)) == ids(events)


async def test_a_file_from_an_earlier_day_loses_its_torn_line_and_rotates(gateway, path):
    path.parent.mkdir()
    path.write_text('{"messageId":"whole"}\n{"messageId":"torn' + "x" * 9000)
    os.utime(path, (0, 0))
    await gateway.start()
    await gateway.send(event := track())
    await gateway.settled()

    assert [ids(lines_of(file)) for file in path.parent.glob("all-*")] == [["whole"]]
    assert ids(lines_of(path)) == ids([event])


async def test_a_file_that_cannot_be_written_is_an_outage(gateway, path):
    path.mkdir(parents=True)
    await gateway.start()
    await gateway.send(track())
    await state_when(gateway, lambda state: state["error"] == "Is a directory")

    path.rmdir()

    assert await fates(gateway) == {"delivered": 1}


async def test_standard_output_holds_events_and_nothing_else(gateway):
    gateway.config["destinations"]["hook"] = {"type": "stdout"}
    await gateway.start()
    await gateway.send(*(events := many(5, text="two\nlines")))
    await gateway.settled()
    await gateway.stop()

    assert ids(lines_of(gateway.folder / "out")) == ids(events)
