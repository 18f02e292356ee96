"""What an operator sees: probes, the ledger, status, metrics and logs."""

import json
import re
import stat
import uuid
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.cli.admin import _notes
from tests.delivery.support import PLAN, fates, ledger_when, refusing, state_when
from tests.harness import TOKEN, track


@pytest.fixture
async def busy(gateway, receiver):
    """A gateway that has seen every outcome, with two events waiting for a failing destination."""
    gateway.use_plan(PLAN, unplanned_events="drop")
    receiver.answer = 429
    await gateway.start()
    await gateway.send(good := track(total=1), good, track(total="much"), track("Unplanned"), 7)
    await gateway.post("/v1/track", track(), key="wrong")
    await ledger_when(gateway, lambda ledger: ledger["refused"])
    await state_when(gateway, lambda state: state["error"])
    return gateway


async def samples(gateway):
    text = (await gateway.admin("GET", "/metrics")).body.decode()
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


async def test_the_ledger_and_the_metrics_account_for_every_event(busy):
    ledger, metrics = await busy.ledger(), await samples(busy)

    outcomes = {"accepted": 2, "duplicate": 1, "dropped": 1, "rejected": 1}
    assert ledger.items() >= outcomes.items() and ledger["sources"]["shop"]["received"] == 5
    assert ledger["refused"] == {"invalid_write_key": 1}
    assert ledger["quarantine"]["events"] == 2 and ledger["history"]["since"]
    assert {o: metrics["gateway_events_total", o, "shop"] for o in outcomes} == outcomes
    assert metrics["gateway_pending_events", "hook"] == 2
    assert metrics["gateway_destination_up", "hook"] == 0
    assert metrics["gateway_lag_seconds", "hook"] > 0
    assert metrics["gateway_commit_seconds_count",] > 0


async def test_every_reason_for_a_refusal_has_a_series_before_it_occurs(busy):
    package = Path(__file__).parents[2] / "gateway"
    code = "".join(path.read_text() for path in package.rglob("*.py"))
    reasons = set(re.findall(r'\b(?:Refusal\(\s*\d+,|BadBody\()\s*"(\w+)"', code))
    reasons ^= {"not_ready", "undecodable"}  # a probe is not counted; a `Rejection` is passed on

    name = "gateway_refused_requests_total"
    series = {key[1]: value for key, value in (await samples(busy)).items() if key[0] == name}

    assert series == dict.fromkeys(reasons, 0) | {"invalid_write_key": 1}


async def test_a_failing_destination_leaves_the_gateway_healthy_and_ready(busy):
    for path in ("/health", "/ready"):
        answer = await busy.request("GET", path)
        assert (answer.status, answer.json) == (200, {"status": "ok"})


async def test_status_shows_the_ledger_as_tables_or_json(busy):
    text, as_json = await busy.cli("status"), await busy.cli("status", "--json")

    rows = {words[0]: words[1:] for words in map(str.split, text.stdout.splitlines()) if words}
    assert rows["shop"][:5] == ["5", "2", "1", "1", "1"]
    assert rows["hook"][4] == "2" and rows["hook"][-3:] == ["failing:", "HTTP", "429"]
    assert "1 invalid_write_key" in text.stdout and "Disk" in rows
    assert json.loads(as_json.stdout)["received"] == 5


async def test_status_says_what_to_do_when_no_gateway_answers(gateway):
    gateway.write_config()

    result = await gateway.cli("status")

    assert result.returncode == 1 and 'start it with "gateway serve"' in result.stderr


async def test_every_admin_route_needs_the_token_and_none_is_public(gateway):
    gateway.env["GATEWAY_ADMIN_TOKEN"] += "\n"
    await gateway.start()
    routes = (("GET", "/v2/ledger"), ("GET", "/metrics"), ("POST", "/v2/destinations/hook/discard"))

    for method, path in routes:
        for offered in ("", "Bearer ", "Bearer é", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
            answer = await gateway.admin(method, path, headers={"Authorization": offered})
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert (await gateway.admin(method, path)).status == 200
        assert (await gateway.request(method, path)).status == 404
    assert (await gateway.admin("GET", "/v2/nothing")).json["code"] == "not_found"


async def test_a_generated_token_is_private_lasts_and_is_found_by_commands(gateway):
    gateway.env = {"GATEWAY_ADMIN_TOKEN": ""}
    await gateway.start()
    token = (file := gateway.data / "admin-token").read_text().strip()
    await gateway.stop()
    await gateway.start()

    assert file.read_text().strip() == token and token not in gateway.log
    assert {stat.S_IMODE(f.stat().st_mode) for f in (file, gateway.data / "log.db")} == {0o600}
    assert (await gateway.cli("status")).returncode == 0
    gateway.env = {"GATEWAY_ADMIN_TOKEN": "wrong"}
    assert "does not accept the admin token" in (await gateway.cli("status")).stderr


async def test_logs_are_json_and_neither_they_nor_metrics_hold_data_or_secrets(gateway, receiver):
    marker = "marker@example.com"
    gateway.use_plan(PLAN)
    gateway.config["log_level"] = "debug"
    gateway.destination |= {"url": f"{receiver.url}?t={marker}", "headers": {"X-Key": marker}}
    poison = track(user=marker, total=marker, **{marker: 1})
    receiver.answer = refusing(400, [poison])
    await receiver.stop()
    await gateway.start()
    await gateway.send(poison, track(marker), marker, {"type": marker})
    await gateway.post("/v1/batch", marker.encode())
    await gateway.post(f"/{marker}", {})
    await gateway.post("/v1/track", track(), key=marker)
    await state_when(gateway, lambda state: state["error"])
    await receiver.start()

    assert await fates(gateway) == {"delivered": 1, "dead": 1}
    assert "marker" not in f"{await samples(gateway)} {await gateway.ledger()}"
    await gateway.stop()
    assert "marker" not in gateway.log
    lines = [json.loads(line) for line in gateway.log.splitlines()]
    assert all(line.keys() >= {"event", "level", "timestamp"} for line in lines)
    assert {"serving", "made a dead letter", "stopped"} <= {line["event"] for line in lines}


async def test_ever_new_names_make_no_new_series_and_no_flood_of_log_lines(gateway):
    async def send_novelties():
        name = str(uuid.uuid4())
        await gateway.send(track(name), track(**{name: 1}), {"type": name})
        await gateway.post(f"/{name}", {})
        await gateway.post("/v1/track", track(), key=name)

    gateway.use_plan(PLAN)
    await gateway.start()
    await send_novelties()
    await ledger_when(gateway, lambda ledger: len(ledger["refused"]) == 2)
    series = (await samples(gateway)).keys()

    for _ in range(50):
        await send_novelties()

    assert (await samples(gateway)).keys() == series
    assert gateway.log.count("refused a request") < 20


async def test_an_address_in_an_event_or_an_admin_request_is_never_fetched(gateway, make_receiver):
    bait = await make_receiver()
    await gateway.start()
    everywhere = {"url": bait.url, "$ref": bait.url, "$schema": bait.url}
    await gateway.send(
        track(**everywhere) | {"context": everywhere, "integrations": {"hook": everywhere}}
    )
    await gateway.admin("POST", "/v2/destinations/none/discard", json=everywhere)

    assert await fates(gateway) == {"delivered": 1}
    assert bait.attempts == []


async def test_status_says_why_there_is_no_room(busy):
    ledger = (await busy.admin("GET", "/v2/ledger")).json
    assert not _notes(ledger)["Short of room"]

    ledger["disk"] |= {"shortage": "the store is near max_disk", "damaged_files": 1}

    assert _notes(ledger)["Short of room"] == "the store is near max_disk"
    assert _notes(ledger)["Damage"] == "1 file"
