"""A source's pages: metrics, violations, mending, the audit, links, settings and the live view."""

import html
import re

from gateway.console.policies import keys_of, tightens
from gateway.validation.settings import Settings
from tests.console.conftest import AWKWARD
from tests.harness import track, until

PLAN = """
name: Shop
events:
  Order Completed:
    properties:
      order_id: {type: string, required: true}
      email: {type: string, pii: true}
      products: {type: array, items: {properties: {sku: string, price: number}}}
"""
TYPES = ("track", "identify", "page", "screen", "group")
TABS = ("", "/violations", "/audit", "/live", "/plan", "/settings")


def link(page, start):
    return re.search(f'(?:href|action)="({re.escape(start)}[^"]*)"', page)[1]


def hidden(page, name):
    return [(name, value) for value in re.findall(f'hidden" name="{name}" value="([^"]*)"', page)]


def settings_form(page, **changes):
    fields = {
        f"{kind}.{key}": changes.get(key, "true" if key == "propagate_errors" else "forward")
        for kind in TYPES
        for key in keys_of(kind)
    }
    return fields | dict(hidden(page, "expected"))


async def reviewed(visitor):
    address = visitor.url.raw_path_qs

    async def finished():
        return "Save these settings" in (page := await visitor.get(address)) and page

    return await until(finished, "the backtest")


async def test_a_violation_is_followed_to_its_payload_and_added_to_the_plan(api, gateway, visitor):
    await api.upload(PLAN, link=True)
    faulty = track(products=[{"price": 1}, {"price": "9"}]) | {"context": {"app": {"version": "7"}}}
    await gateway.send(faulty, track(AWKWARD, **{AWKWARD: AWKWARD}), track("order completed"))
    await visitor.sign_in()

    metrics = await visitor.get(link(await visitor.get("/sources"), "/source?"))
    assert "3 with violations" in metrics and "<img src=x" not in metrics
    assert "No events in this" in await visitor.get("/source?source=shop&version=9&period=7d")
    audit = await visitor.get(link(metrics, "/source/audit?source=shop&amp;event=%3C"))
    assert AWKWARD in html.unescape(audit) and "<img src=x" not in audit

    found = (await api("GET /v2/sources/shop/violations"))["data"]
    ids = {violation["type"] + violation["event"]: violation["id"] for violation in found}
    listed = await visitor.get("/source/violations?source=shop")
    assert all(id_ in listed for id_ in ids.values()) and "<img src=x" not in listed
    one = await visitor.get(
        f"/source/violation?source=shop&id={ids['Required-MissingOrder Completed']}"
    )
    marked = re.findall("<mark(.*?)</mark>", html.unescape(await visitor.get(link(one, "/event?"))))
    assert marked == [' class="missing">"order_id"', '>"price": "9"'] and "<bdi>7</bdi>" in one

    assert "No violations were chosen" in await visitor.get("/source/mend?source=shop")
    preview = await visitor.get("/source/mend?source=shop&id=" + "&id=".join(ids.values()))
    assert "Did you mean <strong><bdi>Order Completed" in preview and "<img src=x" not in preview
    publish = link(preview, "/source/mend/publish")
    stale = await visitor.post(publish, [("expected", "0"), *hidden(preview, "id")], 400)
    assert "has changed" in stale
    done = await visitor.post(publish, hidden(stale, "expected") + hidden(stale, "id"))
    assert "Published version 2" in done and "Replay from the quarantine" in done
    assert await api.judged(track(AWKWARD)) == (2, [])


async def test_unplanned_names_are_offered_however_many_other_violations_are_commoner(
    api, gateway, visitor
):
    needs = "".join(f"      p{n}: {{type: string, required: true}}\n" for n in range(90))
    events = "".join(f"  E{n}:\n    properties:\n{needs}" for n in range(12))
    await api.upload(f"name: Shop\nevents:\n{events}", link=True)
    await gateway.send(*(track(f"E{n % 12}") for n in range(24)), track("Rarely Sent"))
    await visitor.sign_in()

    assert (await api("GET /v2/sources/shop/violations"))["total"] > 1000
    assert "Rarely Sent" in await visitor.get("/source/mend?source=shop&unplanned=on")


async def test_a_plan_is_linked_and_stricter_settings_are_tried_before_they_are_saved(
    api, gateway, visitor
):
    await visitor.sign_in()
    for tab in TABS:
        await visitor.get(f"/source{tab}?source=shop")
    await api.upload(PLAN)
    page = await visitor.get("/source/plan?source=shop")
    await visitor.post("/source/link?source=shop", {"plan": "Shop", "backtest": "on"})
    await api(f"GET /v2/jobs/{visitor.url.query['id']}?wait=20")
    assert "no stored events" in await visitor.get(visitor.url.raw_path_qs)
    await visitor.post("/source/link?source=shop", [("plan", "Shop"), *hidden(page, "expected")])
    await gateway.send(track(AWKWARD), track(order_id="1"))

    save, page = (
        "/source/settings/save?source=shop",
        await visitor.get("/source/settings?source=shop"),
    )
    refused = await visitor.post(
        save, settings_form(page, unplanned_events="drop", other_violations="?"), 400
    )
    assert '<option value="drop" selected>' in refused
    await visitor.post(save, settings_form(page, unplanned_events="drop"))
    review = await reviewed(visitor)
    assert "would drop 50.0% (1)" in review and "<img src=x" not in review
    assert await api("GET /v2/sources/shop/settings") == {}

    preview = await visitor.get(link(review, "/source/mend?"))
    await visitor.post(
        link(preview, "/source/mend/publish"), hidden(preview, "expected") + hidden(preview, "id")
    )
    review = await reviewed(visitor)
    assert "would change nothing" in review
    page = await visitor.post(link(review, "/source/settings/confirm"), hidden(review, "expected"))
    assert await api("GET /v2/sources/shop/settings") == {"unplanned_events": "drop"}

    page = await visitor.post(
        "/source/settings/mode?source=shop", [("mode", "free"), *hidden(page, "expected")]
    )
    assert await api("GET /v2/sources/shop/settings") == {}
    page = await visitor.post("/source/unlink?source=shop", hidden(page, "expected"))
    assert "No plan is linked" in page and "Links of the last 30 days" in page


def test_forwarding_is_stricter_than_omitting_where_violations_may_not_be_attached():
    now = {"track": Settings(other_violations="omit", propagate_errors=False).policy("track")}
    assert tightens(now, Settings(propagate_errors=False))
    assert not tightens(now, Settings())


async def test_the_live_view_shows_verdicts_and_a_viewer_gets_no_secrets_or_forms(
    api, gateway, visitor
):
    await api.upload(PLAN, link=True)
    await gateway.send(track(order_id="1", email="ada@example.com"), track(AWKWARD, "bob"))
    await gateway.send({"type": "track", "userId": "u", "email": "ada@example.com"})

    async def verdicts(**query):
        return [e["verdict"] for e in await api("GET /v2/sources/shop/live", params=query)]

    assert await verdicts() == ["rejected", "violating", "valid"]
    assert await verdicts(violating="true") == ["rejected", "violating"]
    assert await verdicts(search="BOB") == ["violating"]
    assert await verdicts(search="order c", limit=1) == ["valid"]
    assert (await (await visitor.sign_in()).get("/source/live?source=shop")).count("ada@") == 2

    await visitor.sign_in((await api("POST /v2/tokens", {"name": "v", "role": "viewer"}))["token"])
    for tab in TABS:
        page = await visitor.get(f"/source{tab}?source=shop")
        assert page.count('method="post"') == 1, "only signing out"
        assert not re.search("ada@|<img src=x|Add to plan", page)
    await visitor.get("/source/live?source=other", 404)

    await gateway.send(*(track(order_id="1") for _ in range(1500)))
    await gateway.send(*(track(order_id="1") for _ in range(1500)))
    assert await verdicts(violating="true") == [], "it reads only the end of the log"
