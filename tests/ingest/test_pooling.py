"""Small requests are admitted together, and each keeps what is its own."""

import asyncio
from functools import partial

from tests.harness import KEY, track, until
from tests.ingest.test_awkward_input import quarantine


async def test_batches_that_come_together_keep_their_times_positions_and_ids(gateway, receiver):
    await gateway.start()
    await gateway.send(repeated := track(user="other"))

    def batch(number):
        first, last = (track(user=f"u{number}", request=number) for _ in range(2))
        events = [repeated, first, {"type": "track"}, last]
        return {"batch": events} | ({"sentAt": f"2030-01-01T00:00:{number:02}Z"} if number else {})

    answers = await asyncio.gather(*(gateway.post("/v1/batch", batch(n)) for n in range(40)))

    assert {answer.status for answer in answers} == {200}
    ledger = await gateway.settled()
    assert (ledger["accepted"], ledger["duplicate"], ledger["rejected"]) == (81, 40, 40)
    sent = {event["messageId"]: event["properties"]["request"] for event in receiver.events[1:]}
    for event in receiver.events[1:]:
        assert event.get("sentAt") == batch(sent[event["messageId"]]).get("sentAt")
    assert {note.detail.partition(":")[0] for note in quarantine(gateway)} == {"event 2"}

    async def request_ids(number):
        found = await gateway.admin("GET", f"/v2/entities/user/u{number}")
        return {e["request"] for e in found.json.get("entries", ()) if e["direction"] == "receive"}

    ids = [await until(partial(request_ids, number)) for number in range(40)]
    assert set(map(len, ids)) == {1} and len(set().union(*ids)) == 40


async def test_a_property_named_like_the_write_key_chooses_no_source(gateway, receiver):
    gateway.config["sources"]["app"] = {"write_key": "app"}
    await gateway.start()
    decoy = track(writeKey="app")

    assert (await gateway.post("/v1/track", decoy, key=None)).status == 401
    assert (await gateway.post("/v1/batch", {"batch": [decoy]}, key=None)).status == 401
    body = {"batch": [decoy], "writeKey": KEY}
    assert (await gateway.post("/v1/batch", body, key=None)).status == 200
    assert len(await receiver.wait_for(1)) == 1
