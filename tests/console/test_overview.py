"""The overview, the quarantine, dead letters, acceptance and tracked data."""

import html
import json
import re

from gateway.console.rendering import url
from tests.catalog.conftest import SHOP
from tests.console.conftest import AWKWARD
from tests.harness import KEY, track, until


def link(page, start):
    """The first address on the page that starts so."""
    return re.search(rf'(?:href|action)="({re.escape(start)}[^"]*)"', page)[1]


def shows_as_text(page):
    return "&lt;img src=x" in page and "<img src=x" not in page


async def once(visitor, path, words):
    async def check():
        return words in (page := await visitor.get(path)) and page

    return await until(check, words)


async def run(visitor, action, fields=()):
    """Starts a job, and gives its page when it has ended."""
    await visitor.post(action, fields)
    path = visitor.url.raw_path_qs

    async def check():
        return 'id="progress"' not in (page := await visitor.get(path)) and page

    return await until(check, "the job")


async def as_viewer(api, visitor, *paths):
    await visitor.sign_in((await api("POST /v2/tokens", {"name": "v", "role": "viewer"}))["token"])
    for path in paths:
        page = await visitor.get(path)
        assert re.findall(r'method="post" action="([^"]+)', page) == ["/sign-out"]
        assert KEY not in page


async def test_snippets_give_way_to_the_overview(gateway, admin, visitor):
    gateway.config["public_url"] = "https://t.example.com/"
    gateway.use_plan(SHOP)
    await gateway.start()
    await visitor.sign_in()
    for sdk in ("browser", "node", "python", "curl"):
        code = re.findall(r"<pre[^>]*>([^<]+)", await visitor.get(f"/?sdk={sdk}"))
        assert code and all(KEY in one and "https://t.example.com" in one for one in code)
    assert 'id="waiting"' in await visitor.get("/")

    await visitor.post("/destination/pause", {"name": "hook"})
    await gateway.send(track(order_id="1"), track(AWKWARD), {"type": "nonsense"})
    page = await visitor.get("/?period=7d")
    assert 'id="waiting"' not in page and "Paused" in page and shows_as_text(page)
    assert re.findall(r"<title>(\w+): (\d+)</title>", page) == [
        ("Received", "3"),
        ("Accepted", "2"),
        ("hook", "2"),
        ("Pending", "2"),
        ("Rejected", "1"),
    ]
    assert shows_as_text(await visitor.get(link(page, "/source/violation?")))
    await visitor.post("/destination/resume", {"name": "hook"})
    await gateway.settled()
    assert "Delivered: 2" in await visitor.get("/")
    await as_viewer(admin, visitor, "/", "/connect")


async def test_dropped_events_are_previewed_and_replayed(api, gateway, receiver, visitor):
    await api.upload(link=True)
    await api("PUT /v2/sources/shop/settings", {"unplanned_events": "drop"})
    await visitor.sign_in()
    assert "Nothing is in quarantine" in await visitor.get("/quarantine")
    await gateway.send(track(AWKWARD), *(track("Other") for _ in range(30)), "no event")
    page = await visitor.get("/quarantine")
    assert shows_as_text(await visitor.get(link(page, "/quarantine?before=")))
    assert 'value="soon"' in await visitor.get("/quarantine?since=soon", 400)

    page = await visitor.get(link(page, "/quarantine?source=shop&amp;event=%3Cimg"))
    assert shows_as_text(await visitor.get(link(page, "/event?")))
    assert json.loads(await visitor.get(link(page, "/quarantine/export")))["event"] == AWKWARD
    action = link(page, "/quarantine/replay")
    assert "nonsense</textarea>" in await visitor.post(action, {"tests": "nonsense"}, 400)
    await api("PUT /v2/sources/shop/settings", {})
    preview = await run(visitor, action, {"step": "preview"})
    assert "would accept 1 of 1" in preview and shows_as_text(preview) and not receiver.events
    assert "accepted 1 of 1" in await run(visitor, link(preview, "/quarantine/replay-"))
    assert [event["event"] for event in await receiver.wait_for(1)] == [AWKWARD]
    await as_viewer(api, visitor, "/quarantine")


async def test_dead_letters_are_retried_or_discarded(api, gateway, receiver, visitor):
    await visitor.sign_in()
    assert "No dead letters" in await visitor.get("/dead-letters")
    receiver.answer = 400
    await gateway.send(track(AWKWARD), track(AWKWARD), track(AWKWARD))
    await gateway.settled()
    page = await visitor.get("/dead-letters?destination=hook")
    assert len((await visitor.get(link(page, "/dead-letters/export"))).splitlines()) == 3
    one = link(page, "/dead-letter?")
    assert shows_as_text(await visitor.get(one))

    receiver.answer = 200
    first, second, _ = re.findall(r'name="ticked" value="(\d+)"', page)
    assert "1 dead letter" in await run(visitor, "/dead-letters/retry", {"ticked": first})
    assert "1 dead letter" in await run(visitor, "/dead-letters/discard", {"ticked": second})
    await visitor.get(one, 404)
    fates = (await gateway.settled())["destinations"]["hook"]
    assert (fates["delivered"], fates["discarded"], fates["dead"]) == (1, 1, 1)
    left = link(await visitor.get("/dead-letters"), "/dead-letter?")
    await as_viewer(api, visitor, "/dead-letters", left)


async def test_an_acceptance_run_is_read_exported_and_repeated(api, gateway, visitor):
    await visitor.sign_in()
    assert "no plan to check" in await visitor.get("/acceptance")
    await api.upload(link=True)
    orders = track(order_id="1", products=[]), track(order_id="2")
    await gateway.send(*orders, track(AWKWARD), *(track(f"Other {n}") for n in range(30)))
    fields = {"of": "shop", "since": "1h", "filters": "userId=u1", "empty_is_null": "on"}
    refused = await visitor.post("/acceptance/run", fields | {"threshold": AWKWARD}, 400)
    assert 'value="&lt;img src=x' in refused and "userId=u1</textarea>" in refused

    report = await run(visitor, "/acceptance/run", fields | {"threshold": "7"})
    path = visitor.url.raw_path_qs
    assert "1 to 25 of 33" in report and "26 to 33" in await visitor.get(f"{path}&page=2")
    assert shows_as_text(await visitor.get(f"{path}&search=IMG"))
    assert '<rect width="50.0%"' in await visitor.get(f"{path}&search=order")
    silent = await visitor.get(f"{path}&status=no_data")
    assert "Cart Viewed" in silent and "Order Completed" not in silent
    workbook, junit = re.findall(r'href="(/acceptance/export[^"]+)', report)
    assert "<testsuite" in await visitor.get(junit)
    async with visitor.http.get(gateway.admin_url + html.unescape(workbook)) as reply:
        assert (await reply.read()).startswith(b"PK")
    again = await visitor.get(link(report, "/acceptance?like="))
    assert 'name="threshold" value="7"' in again and f'href="{path}"' in again
    await as_viewer(api, visitor, "/acceptance", path)


async def test_a_tracker_is_added_and_finds_an_order(api, gateway, visitor):
    await visitor.sign_in()
    assert "Nothing has been seen" in await visitor.get("/tracked")
    await gateway.send(track(AWKWARD, order_id=AWKWARD))
    fields = {
        "called": "orders",
        "entity": "order",
        "paths": 'properties.order_id\nproperties["a + b"] + properties.line',
        "success": "properties.total>0",
        "failure_message": "No total for {{ properties.order_id }}",
        "enabled": "on",
        "revision": "0",
    }
    for wrong in ({"success": AWKWARD[4:8]}, {"paths": ""}, {"called": "user"}):
        assert 'value="No total for' in await visitor.post("/tracker/save", fields | wrong, 400)
    await visitor.post("/tracker/save", fields)
    alternatives = (await api("GET /v2/trackers/orders"))["tracker"]["any_of"]
    assert alternatives == ["properties.order_id", ['properties["a + b"]', "properties.line"]]

    found = await once(visitor, url("/tracked", type="order", prefix="<im"), "onerror")
    timeline = await visitor.get(link(found, "/entity?"))
    assert shows_as_text(timeline) and "No total for &lt;img" in timeline and "hook" in timeline
    assert shows_as_text(await visitor.get(link(timeline, "/event?")))
    assert "was seen from" in await visitor.get("/entity?type=order&value=none", 404)

    assert "properties.total&gt;0</textarea>" in await visitor.get("/tracker?name=orders")
    await visitor.post("/tracker/save?name=orders", fields, 400)  # from before it was saved
    await visitor.post("/tracker/save?name=orders", fields | {"revision": "1", "types": "track"})
    await visitor.post("/trackers/switch", {"name": "orders", "to": "off"})
    tracker = (await api("GET /v2/trackers/orders"))["tracker"]
    assert (tracker["enabled"], tracker["types"]) == (False, ["track"])
    assert "name=orders" not in await visitor.post("/tracker/delete?name=orders")
    await as_viewer(api, visitor, "/tracked", "/trackers", "/tracker", "/tracker?name=user")
