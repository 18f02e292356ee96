"""Personal data: masked in views, changed for destinations, and erased."""

import hashlib
import hmac
import json
import random
import re
import sqlite3
from contextlib import closing, suppress

import zstandard

from gateway.recovery import erasure
from gateway.store.database import Database
from tests.harness import track
from tests.quality.traffic import send_all
from tests.recovery.test_redelivery import indexed

PLAN = """
name: Shop
events:
  Order Completed:
    properties:
      email: {type: string, pii: true}
      guests: {items: {properties: {name: {type: string, pii: true}}}}
      total: number
  Newsletter Sent:
    properties: {email: string}
identify:
  properties: {phone: {type: string, pii: true}}
"""
SECRET = "ada@example.com"


async def test_only_admins_see_personal_data_in_any_view(gateway, admin, receiver):
    gateway.use_plan(PLAN, unplanned_events="drop", unplanned_properties="omit")
    gateway.config["trackers"] = {
        "user": {"message": "to {{ properties.email }}"},
        "mail": {"entity": "mail", "paths": ["properties.email"]},
    }
    await gateway.start()
    receiver.answer = lambda sent: 400 if "refused" in [e["userId"] for e in sent.events] else 200
    await gateway.send(
        track(email=SECRET, guests=[{"name": SECRET}], extra=1)
        | {"context": {"traits": {"phone": SECRET}}},
        track("order completed", email=SECRET),
        track(user="refused", email=SECRET),
        {"type": "track", "email": SECRET},
        track(user="fine"),
    )
    await gateway.post("/v1/track", f'{{"email": "{SECRET}"'.encode())
    await gateway.settled()
    await indexed(gateway)
    violations = (await admin("GET /v2/sources/shop/violations"))["data"]
    views = [
        *(f"/v2/events/{offset}" for offset in (0, 1, 2, 3, 5)),
        *(f"/v2/sources/shop/violations/{violation['id']}" for violation in violations),
        *(
            f"/v2/{table}{end}"
            for table in ("quarantine", "dead-letters")
            for end in ("", "/export")
        ),
        "/v2/entities/user/u1",
    ]
    editor = await admin.as_role("editor")
    for prefix, found in (("ada", []), (SECRET, [SECRET])):
        assert (await admin(f"GET /v2/entities/mail?prefix={prefix}", **editor))["values"] == found

    for view in views:
        assert SECRET.encode() in (await gateway.admin("GET", view)).body, view
        masked = (await gateway.admin("GET", view, **editor)).body
        assert SECRET.encode() not in masked and b"[masked]" in masked, view


async def test_a_destination_can_have_personal_data_hashed_or_removed(
    gateway, receiver, make_receiver
):
    gateway.use_plan(PLAN)
    others = {name: await make_receiver() for name in ("hash", "keyed", "remove")}
    for name, other in others.items():
        own = {"pii": "hash", "pii_key": "k"} if name == "keyed" else {"pii": name}
        gateway.config["destinations"][name] = {"type": "webhook", "url": other.url, **own}
        gateway.source["destinations"].append(name)
    await gateway.start()
    sent = {"email": SECRET, "guests": [{"name": SECRET}, {"name": None}], "total": 1}
    escaped = (
        json.dumps(track(**sent)).replace("email", "\\u0065mail").replace("name", "n\\u0061me")
    )
    await gateway.post("/v1/track", escaped.encode())
    await gateway.send(track("Newsletter Sent", email="shop@example.com"))
    await gateway.settled()

    def hashed(digest):
        return {"email": digest, "guests": [{"name": digest}, {"name": None}], "total": 1}

    assert {name: other.events[0]["properties"] for name, other in others.items()} == {
        "hash": hashed(hashlib.sha256(SECRET.encode()).hexdigest()),
        "keyed": hashed(hmac.new(b"k", SECRET.encode(), "sha256").hexdigest()),
        "remove": {"guests": [{}, {}], "total": 1},
    }
    assert receiver.events[0]["properties"] == sent
    assert all(other.events[1] == receiver.events[1] for other in others.values())


def everything_in(folder):
    """The bytes of every file, with whatever can be inflated: stored rows, and stray frames."""
    pieces = []
    for path in folder.iterdir():
        pieces.append(content := path.read_bytes())
        frames = [
            content[m.start() : m.start() + 4096]
            for m in re.finditer(re.escape(zstandard.FRAME_HEADER), content)
        ]
        if path.suffix == ".db":
            with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
                for (table,) in db.execute(
                    "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage"
                ).fetchall():
                    frames += [
                        v
                        for row in db.execute(f"SELECT * FROM {table}")
                        for v in row
                        if type(v) is bytes
                    ]
        for frame in frames:
            with suppress(zstandard.ZstdError):
                pieces.append(zstandard.ZstdDecompressor().decompressobj().decompress(frame))
    return b"\n".join(pieces)


async def test_erasing_a_person_leaves_no_trace_and_harms_nobody_else(
    gateway, admin, receiver, make_receiver
):
    gateway.use_plan(PLAN, unplanned_events="drop")
    gateway.config["trackers"] = {"mail": {"entity": "mail", "paths": ["properties.email"]}}
    slow = await make_receiver()
    gateway.config["destinations"]["slow"] = {"type": "webhook", "url": slow.url, "lanes": 2}
    gateway.source["destinations"].append("slow")
    await gateway.start()
    await admin("POST /v2/destinations/slow/pause")
    receiver.answer = lambda sent: 400 if b"refuse me" in sent.body else 200
    user, mail = "zqx-person-7741", "wvy-mail-5512"

    def hers(name="Order Completed", **more):
        return track(name, user, email=mail) | more

    def anonymous(id_, **properties):
        return track(user=None, **properties) | {"anonymousId": id_}

    rng = random.Random(1)
    others = [track(user=f"zqx-person-{rng.randrange(10**6)}x", email=f"m{n}") for n in range(3000)]
    others += [
        track(user=f"{user}0"),
        track(user="bob") | {"anonymousId": "kiosk"},
        anonymous("kiosk"),
    ]
    accepted = [
        hers(anonymousId="jjk-device-3390"),
        hers(anonymousId="kiosk"),
        hers(channel="refuse me"),
    ]
    accepted += [anonymous("jjk-device-3390", email=mail), *(hers(extra=1) for _ in range(20))]
    rng.shuffle(events := [*others, *accepted, hers("Unplanned"), hers(type="nonsense")])
    await send_all(gateway, events)
    await gateway.post("/v1/track", f'{{"userId": "{user}", "email": "{mail}'.encode())
    await receiver.wait_for(len(others) + len(accepted) - 1)
    await admin.job("POST /v2/acceptance", {"source": "shop", "filters": [f"userId={user}"]})
    assert mail.encode() in everything_in(gateway.data)

    done = await gateway.cli("erase", "--user", user, "--json")
    erased = json.loads(done.stdout)
    counted = ("events", "undelivered", "quarantined", "deadLetters", "reports", "anonymousIds")
    assert [erased[key] for key in counted] == [25, 24, 3, 1, 1, 1]
    assert "used by someone else" in erased["warnings"][0]
    left = everything_in(gateway.data) + gateway.log.encode()
    assert not re.search(rb"person-7741(?!\d)|mail-5512|device-3390", left)

    await admin(f"GET /v2/entities/user/{user}", status=404)
    await admin(f"GET /v2/entities/user/{user}0")
    await admin("POST /v2/destinations/slow/resume")
    ledger = await gateway.settled()
    assert sorted(slow.ids) == sorted(event["messageId"] for event in others)
    assert (ledger["destinations"]["slow"]["discarded"], ledger["quarantine"]["events"]) == (24, 0)
    report = await admin.job("POST /v2/acceptance", {"source": "shop", "since": "1h"})
    assert report["total"] == len(others)


async def test_erasing_an_anonymous_id_tells_of_the_events_that_a_user_id_owns(gateway, admin):
    gateway.use_plan(PLAN)
    await gateway.start()
    device = {"anonymousId": "d1"}
    await gateway.send(track(user=None) | device, track(user="ann") | device, track(user="bob"))

    erased = await admin.job("POST /v2/erasures", {"user": "d1"})

    (warning,) = erased["warnings"]
    assert erased["events"] == 1 and warning.startswith("kept 1 event with this anonymous id")


async def test_no_report_keeps_what_an_erased_person_sent(gateway, admin):
    gateway.use_plan(PLAN, unplanned_events="drop")
    await gateway.start()
    user, value = "zqx-person-7741", "wvy-value-5512"
    hers = [track(name, user, total=value) for name in ("Order Completed", "Unplanned") * 30]
    hers.append({"type": "identify", "userId": user, "traits": {"phone": [value]}})
    await gateway.send(*hers, track(total=1))
    for route, more in (
        ("acceptance", {}),
        ("acceptance", {"subject": "users"}),
        ("backtests", {"settings": {"mode": "strict"}}),
        ("catalog/inferences", {"name": "Guessed"}),
        ("quarantine/replay", {"preview": True}),
    ):
        await admin.job(f"POST /v2/{route}", {"source": "shop"} | more)

    await admin.job("POST /v2/erasures", {"user": user})

    assert not re.findall(rb".{0,80}(?:person-7741|value-5512)", everything_in(gateway.data))


async def test_scrubbing_clears_what_moved_rows_left_behind_or_says_so(tmp_path, monkeypatch):
    rng, path = random.Random(0), tmp_path / "rows.db"
    marks = [b"<person %02d>" % number for number in range(40)]
    rows = [
        (mark, mark * rng.choice((10, 20, 30, 100, 450))) for mark in rng.choices(marks, k=3000)
    ]
    async with Database(path, ["CREATE TABLE rows (owner, body)"]) as db:
        await db.run(lambda c: c.execute("PRAGMA synchronous = OFF").close())
        await db.run(lambda c: c.executemany("INSERT INTO rows VALUES (?, ?)", rows).close())
        with monkeypatch.context() as patch:
            patch.setattr(erasure, "_REWRITE_BYTES", 0)
            for mark in marks[:20]:
                await db.run(lambda c, m: c.execute("DELETE FROM rows WHERE owner = ?", m), [mark])
            assert "sqlite3 rows.db VACUUM" in (await erasure.scrub(db))[0]

        assert await erasure.scrub(db) == []
        left = everything_in(tmp_path)

    assert [mark for mark in marks if mark in left] == marks[20:]
