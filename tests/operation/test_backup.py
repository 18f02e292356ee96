"""A backup of a busy gateway, and what a restore accepts."""

import asyncio
import io
import shutil
import sqlite3
import tarfile
from contextlib import closing

import pytest

from gateway.documents.problems import Unusable
from gateway.store import audit, backup, folder
from tests.harness import TOKEN, track, until


async def test_a_backup_under_load_restores_all_that_was_acknowledged_before(gateway, receiver):
    receiver.answer = 503
    await gateway.start()
    await gateway.admin("POST", "/v2/tokens", json={"name": "ci", "role": "viewer"})
    acknowledged, file = [], gateway.folder / "backup.tar"

    async def load():
        while True:
            await gateway.send(*(events := [track() for _ in range(10)]))
            acknowledged.extend(events)
            await asyncio.sleep(0.01)

    sending = asyncio.create_task(load())
    await until(lambda: len(acknowledged) >= 300)
    before = list(acknowledged)
    result = await gateway.cli("backup", file)
    assert result.returncode == 0, result.stderr
    assert not sending.done() and file.stat().st_mode & 0o077 == 0
    sending.cancel()
    refused = await gateway.cli("restore", file)
    assert refused.returncode == 2 and "in use" in refused.stderr
    gateway.kill()
    assert not list(gateway.data.glob("backup*"))

    shutil.rmtree(gateway.data)
    assert (await gateway.cli("restore", file)).returncode == 0
    for name in backup.DATABASES:
        with closing(sqlite3.connect(gateway.data / name)) as db:
            assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            if name == "audit.db":
                audited = audit.load_cursor(db)
    receiver.answer = 200
    await gateway.start()

    accepted = (await gateway.settled())["accepted"]
    assert {event["messageId"] for event in before} <= set(receiver.ids)
    assert audited <= accepted == len(set(receiver.ids)) and "ahead" not in gateway.log
    assert (await gateway.admin("GET", "/v2/sources/shop/metrics")).json["total"] == accepted
    assert (await gateway.admin("GET", "/v2/entities/user/u1")).status == 200
    assert (await gateway.admin("GET", "/v2/tokens")).json["total"] == 1
    await gateway.send(before[0])
    assert (await gateway.ledger())["duplicate"] == 1


async def test_a_backup_that_is_abandoned_makes_way_for_the_next(gateway):
    await gateway.start()
    with closing(sqlite3.connect(gateway.data / "jobs.db")) as db:  # more than sockets buffer
        db.execute("CREATE TABLE ballast AS SELECT zeroblob(40000000)")
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with gateway.http.get(f"{gateway.admin_url}/v2/backup", headers=headers) as unread:
        assert unread.status == 200
        assert "under way" in (await gateway.admin("GET", "/v2/backup")).json["message"]

    async def works():
        return (await gateway.admin("GET", "/v2/backup")).status == 200

    await until(works)


def test_a_restore_refuses_a_bad_file_or_a_used_folder_and_leaves_nothing(tmp_path):
    for name in backup.DATABASES:
        with closing(sqlite3.connect(tmp_path / name)) as db:
            db.execute("CREATE TABLE t AS SELECT 'needle'")
    whole, foreign = b"".join(backup.archive(tmp_path)), io.BytesIO()
    with tarfile.open(fileobj=foreign, mode="w") as tar:
        tar.add(tmp_path / "log.db", "log.db")
    file, data = tmp_path / "backup.tar", tmp_path / "data"
    for content, cause in (
        (b"", "not a gateway's"),
        (b"text" * 500, "not a gateway's"),
        (foreign.getvalue(), "not a gateway's"),
        (whole.replace(b"format 1\n", b"format 2\n"), "format is unknown"),
        (whole.replace(b"needle", b"noodle"), "damaged"),
        *((whole[:end], "cut short") for end in range(1024, len(whole) - 1500, 1536)),
    ):
        file.write_bytes(content)
        with pytest.raises(Unusable, match=cause):
            backup.restore(file, data)
        assert [entry.name for entry in data.iterdir()] == ["lock"]

    file.write_bytes(whole)
    backup.restore(file, data)
    for used in (data, tmp_path):
        with pytest.raises(Unusable, match="not empty"):
            backup.restore(file, used)
    (data / folder.RESTORING).mkdir()
    with pytest.raises(Unusable, match="did not finish"), folder.claim(data):
        pass
