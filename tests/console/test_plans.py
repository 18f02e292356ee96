"""Making and managing plans, and the catalog."""

import io
import json
import re

from markupsafe import escape

from gateway.console.rendering import url
from tests.catalog.conftest import PLANS, SHOP
from tests.console.conftest import AWKWARD
from tests.harness import track, until

SHOWN = str(escape(AWKWARD))


def upload(text, name="shop.yaml"):
    file = io.BytesIO(text.encode())
    file.name = name
    return file


async def test_a_file_is_imported_linked_replaced_rolled_back_and_deleted(api, visitor):
    await visitor.sign_in()
    assert "No plans yet" in await visitor.get("/plans")
    refused = await visitor.post("/plans/new/file", {"file": upload("{"), "name": AWKWARD}, 400)
    assert f'value="{SHOWN}"' in refused
    report = await visitor.post("/plans/new/file", {"file": upload(SHOP), "name": AWKWARD})
    assert f"Created <strong><bdi>{SHOWN}" in report
    id_ = visitor.url.query["plan"]

    def at(page, **query):
        return url(f"/plan/{page}", plan=id_, **query)

    assert "This plan" in await visitor.post(at("link"), {"source": "shop"})
    stricter = upload(SHOP.replace("sku: string", "sku: integer"))
    held = await visitor.post("/plans/new/file", {"file": stricter, "name": AWKWARD})
    assert "Breaking" in held and (await api(f"GET {PLANS}/{id_}"))["version"] == 1
    assert "Published version 2" in await visitor.post(url("/plans/import/publish", plan=id_))
    assert "Roll back to version 1" in await visitor.get(at("diff", to=1, **{"from": 2}))
    await visitor.post(at("rollback", to=1), {"shown": "1"}, 400)
    assert "Version 3 is in force" in await visitor.post(at("rollback", to=1), {"shown": "2"})
    for page in ("/plans", *map(at, ("activity", "settings", "download"))):
        assert SHOWN in (text := await visitor.get(page)) and "<img src=x" not in text
    assert "Order Completed" in await visitor.get(at("download", format="csv", version=2))
    assert "whole plan" in await visitor.get(at("download", check="yaml"))

    stale = await visitor.post(at("rename"), {"shown": "2", "name": "Typed"}, 400)
    assert 'value="Typed"' in stale
    await visitor.post(at("rename"), {"shown": "3", "name": "Typed"})
    assert "0 events" in await visitor.post(at("empty"), {"shown": "4"})
    assert "unlink it first" in await visitor.post(at("delete"), {"shown": "5"}, 400)
    await visitor.post(at("unlink"), {"source": "shop"})
    assert "Backtest" in await visitor.post(at("sources/backtest"), {"source": "shop"})
    assert "No plans yet" in await visitor.post(at("delete"), {"shown": "5"})


async def test_plans_are_made_from_traffic_a_template_and_the_catalog(api, gateway, visitor):
    await visitor.sign_in()
    await gateway.send(track(AWKWARD, total=1), track("Left Out"))

    async def shows(page, text):
        return text in await visitor.get(page)

    await until(lambda: shows("/plans/new?from=traffic", "Left Out"))
    fields = {"name": "Seen", "source": "shop", "since": "7d", "event": AWKWARD}
    await visitor.post("/plans/new/traffic?from=traffic", fields)
    job = visitor.url.raw_path_qs
    await until(lambda: shows(job, "Your plan is ready"))
    [event] = await api.entries("events")

    fields = {"name": "seen", "template": "saas"}
    refused = await visitor.post("/plans/new/template?from=template", fields, 400)
    assert 'value="saas" checked' in refused
    await visitor.post("/plans/new/template?from=template", fields | {"name": "Teams"})

    fields = {"name": "Picked", "event": event["id"], f"label:{event['id']}": AWKWARD}
    search = fields | {"find": "", "search": "nothing like it"}
    searched = await visitor.post("/plans/new/catalog?from=catalog", search)
    assert f"checked><span><bdi>{SHOWN}" in searched and 'value="Picked"' in searched
    await visitor.post("/plans/new/catalog?from=catalog", fields)
    counts = {p["name"]: p["eventCount"] for p in (await api(f"GET {PLANS}"))["trackingPlans"]}
    assert counts["Seen"] == counts["Picked"] == 1 < counts["Teams"]


async def test_a_catalog_edit_names_its_plans_and_never_overwrites_unseen_work(api, visitor):
    await api.upload()
    await visitor.sign_in()
    found = await visitor.get("/catalog?kind=properties&search=SKU&type=string")
    [page] = re.findall(r'href="(/catalog/entry[^"]+)', found)
    assert re.search(r"new version of\s+<a[^>]+><bdi>Shop", await visitor.get(page))
    save, id_ = page.replace("entry", "save"), visitor.url.query["id"]

    await api(f"PUT /v2/catalog/properties/{id_}", {"description": "Theirs"})
    fields = {"description": AWKWARD, "types": "integer", "enum": "1\r\n2", "minimum": "0"}
    stale = await visitor.post(save, fields | {"revision": "0"}, 400)
    assert "Theirs" in stale and SHOWN in stale
    await visitor.post(save, fields | {"revision": "1", "more": "["}, 400)
    saved = await visitor.post(save, fields | {"revision": "1"})
    assert "published of: Shop" in saved and "1\n2</textarea>" in saved
    stored = await api(f"GET /v2/catalog/properties/{id_}")
    assert json.dumps(stored["propConfig"]) == '{"enum": [1, 2], "minimum": 0}'
    assert "is used by" in await visitor.post(
        save.replace("save", "delete"), {"revision": "2"}, 400
    )

    await visitor.post("/catalog/create?kind=custom-types", {"name": "Line", "types": "object"})
    page = visitor.url.raw_path_qs
    assert id_ in await visitor.get(f"{page}&find=sku")
    members = page.replace("entry", "members")
    await visitor.post(members, {"revision": "1", "add": id_})
    assert f'"{id_}" checked' in await visitor.post(members, {"revision": "2", "required": id_})
    assert "none yet" in await visitor.post(members, {"revision": "3", "remove": id_})

    for kind in ("events", "properties", "categories", "custom-types"):
        await visitor.get(f"/catalog/new?kind={kind}")
        await visitor.post(f"/catalog/create?kind={kind}", {"name": AWKWARD, "tags": "a, b"})
        delete = visitor.url.raw_path_qs.replace("entry", "delete")
        assert SHOWN in await visitor.get(f"/catalog?kind={kind}&tag=b")
        await visitor.post(delete, {"revision": "1"})
        assert not await api.entries(kind, tag="b")


async def test_a_viewer_sees_no_forms(api, visitor):
    plan = (await api.upload(link=True))["plan"]["id"]
    await api(f"DELETE {PLANS}/{plan}/events/Cart Viewed")
    [event] = await api.entries("events", name="Cart Viewed")
    await visitor.sign_in((await api("POST /v2/tokens", {"name": "v", "role": "viewer"}))["token"])
    tabs = ("sources", "versions", "diff", "activity")
    pages = [url(f"/plan/{tab}", plan=plan, to=1, **{"from": 2}) for tab in tabs]
    for page in (*pages, "/plans", "/catalog", url("/catalog/entry", id=event["id"])):
        text = await visitor.get(page)
        assert re.findall(r'method="post" action="([^"]+)', text) == ["/sign-out"]
        assert "/new" not in text and "/plan/settings" not in text
