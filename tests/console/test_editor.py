"""A plan's Events tab, its editor, and publishing a draft."""

import html
import json
import re

from gateway.console.rendering import url
from tests.catalog.conftest import PLANS
from tests.console.conftest import AWKWARD
from tests.harness import track, until

PLAN, ORDER = "?plan=Shop", "?plan=Shop&type=track&event=Order+Completed"
ADDRESS = {"type": "object", "properties": {"zip": {"type": "string", "enum": ["1", "a", " b"]}}}
VARIANT = {"if": {"properties": {"kind": {"const": 1}}}, "then": {"properties": {"gift": {}}}}
INTRICATE = {
    "$defs": {"address": ADDRESS},
    "properties": {
        "properties": {
            "properties": {
                "home": {"$ref": "#/$defs/address"},
                "work": {"$ref": "#/$defs/address"},
                "kind": {"type": "integer", "nullable": True, "not": {"const": 7}},
            },
            "allOf": [VARIANT],
        }
    },
}


async def submit(visitor, address, action, changes=(), status=200):
    """Sends a page's form as a browser would, with some of its fields changed."""
    pattern = rf'<form[^>]* action="({action}\?[^"]*)"(.*?)</form>'
    target, form = re.search(pattern, await visitor.get(address), re.S).groups()
    inputs = re.findall(r'<input type="(\w+)" name="([^"]+)" value="([^"]*)"( checked)?', form)
    fields = [(name, value) for kind, name, value, on in inputs if on or kind != "checkbox"]
    fields += re.findall(r'<textarea name="(\w+)"[^>]*>\n(.*?)</textarea>', form, re.S)
    fields += re.findall(r'<select name="(\w+)"(?:(?!</select).)*?"([^"]*)" selected', form, re.S)
    fields = [(name, html.unescape(value)) for name, value in fields if name not in changes]
    for name, value in dict(changes).items():
        fields += [(name, one) for one in (value if isinstance(value, list) else [value])]
    return await visitor.post(target, fields, status)


async def save_property(visitor, query, changes=(), status=200):
    return await submit(visitor, f"/plan/property{query}", "/plan/property/save", changes, status)


async def publish(visitor):
    return await submit(visitor, f"/plan/publish{PLAN}", "/plan/publish/confirm")


async def schema_of(api, event="Order Completed"):
    return (await api(f"GET {PLANS}/Shop/events/{event}"))["rules"]


async def test_edits_collect_in_a_draft_that_is_tried_and_published(api, gateway, visitor):
    await api.upload(link=True)
    await gateway.send(track(order_id="A-1"))
    await visitor.sign_in()
    listed = await visitor.get(f"/plan{PLAN}&status=reported")
    assert "Order Completed" in listed and "Cart Viewed" not in listed
    assert "Reported in 1 of 2" in await visitor.get(f"/plan{PLAN}&view=property")

    words = {"name": AWKWARD, "tags": f"{AWKWARD}, b", "description": AWKWARD}
    shown = [await submit(visitor, f"/plan/event/new{PLAN}", "/plan/event/add", words)]
    odd = url("", plan="Shop", type="track", event=AWKWARD)
    shown.append(await save_property(visitor, odd, {"name": AWKWARD, "types": "object"}))
    for view in ("event", "tag", "property"):
        shown.append(await visitor.get(f"/plan{PLAN}&view={view}&search=img"))
    for link in set(
        re.findall(r'href="(/plan(?:/event|/property)?\?[^"]*img[^"]*)"', "".join(shown))
    ):
        shown.append(await visitor.get(link))
    assert all("<img src=x" not in text and "&lt;img src=x" in text for text in shown)
    await submit(visitor, f"/plan/event/new{PLAN}", "/plan/event/add", {"kind": "identify"})
    email = {"name": "email", "format": "email", "x-pii": "on", "required": "on"}
    await save_property(visitor, f"{PLAN}&type=identify", email)

    size = {"name": "size", "types": ["integer", "null"], "enum": "1\n2", "required": "on"}
    inside = f"{ORDER}&parent=products[*]"
    refused = await save_property(visitor, inside, size | {"minimum": "few"}, 400)
    assert "must be a number" in refused and 'value="few"' in refused and "1\n2<" in refused
    await save_property(visitor, inside, size)
    await save_property(visitor, f"{ORDER}&path=order_id", {"ready": "Digits only"})
    await submit(visitor, f"/plan/property{ORDER}&path=products[*].sku", "/plan/property/remove")
    await submit(visitor, f"/plan/event{PLAN}&event=Cart+Viewed", "/plan/event/remove")
    assert "Your draft changes 4 events" in await visitor.get(f"/plan{PLAN}")
    assert await api.order(order_id="A-2") == (1, [])

    async def tried():
        text = await visitor.get(f"/plan/publish{PLAN}")
        return 'id="progress"' not in text and text

    await visitor.post(f"/plan/publish/backtest{PLAN}", {"source": "shop"})
    assert "find violations in" in await until(tried, "the backtest")
    assert "Published version 2" in await publish(visitor)
    version, found = await api.order(order_id="A-3", products=[{"size": 3}, {"size": None}])
    assert (version, len(found)) == (2, 2)
    identify = {"type": "identify", "userId": "u", "messageId": "i", "context": {"traits": {}}}
    assert len((await api.judged(identify))[1]) == 1

    await visitor.sign_in((await api("POST /v2/tokens", {"name": "v", "role": "viewer"}))["token"])
    for address in (f"/plan{PLAN}", f"/plan/event{ORDER}"):
        assert not re.search('"/plan/(property|event/|publish)', await visitor.get(address))
    await visitor.post(f"/plan/event/remove{ORDER}", status=403)


async def test_forms_leave_variants_and_other_uses_of_a_type_alone(api, visitor):
    await api.upload()
    await visitor.sign_in()
    event, raw = f"/plan/event{ORDER}", "/plan/event/schema"
    assert "{oops<" in await submit(visitor, event, raw, {"schema": "{oops"}, 400)
    await submit(visitor, event, raw, {"schema": '{"type": "money"}'}, 400)
    assert "gift" in await submit(visitor, event, raw, {"schema": json.dumps(INTRICATE)})
    await publish(visitor)
    for path in ("home", "home.zip", "kind"):
        assert "Your draft" not in await save_property(visitor, f"{ORDER}&path={path}")
    assert "Your draft" not in await submit(visitor, event, "/plan/event/save")

    await save_property(visitor, f"{ORDER}&path=home.zip", {"name": "code", "maxLength": "5"})
    await save_property(visitor, f"{ORDER}&path=work", {"description": "Office"})
    await save_property(visitor, f"{ORDER}&path=kind", {"minimum": "1"})
    await save_property(visitor, f"{ORDER}&path=kind", {"name": "sort"}, 400)
    await submit(visitor, event, "/plan/event/save", {"unplanned": []})
    await publish(visitor)

    schema = await schema_of(api)
    fields, before = schema["properties"]["properties"], INTRICATE["properties"]["properties"]
    assert (schema["$defs"], fields["allOf"]) == ({"address": ADDRESS}, [VARIANT])
    assert fields["unevaluatedProperties"] is False
    assert fields["properties"] == {
        "home": ADDRESS | {"properties": {"code": ADDRESS["properties"]["zip"] | {"maxLength": 5}}},
        "work": {"$ref": "#/$defs/address", "description": "Office"},
        "kind": before["properties"]["kind"] | {"minimum": 1},
    }


async def test_what_somebody_else_published_meanwhile_is_not_overwritten(api, visitor):
    async def theirs(name):
        body = {"name": name, "rules": await schema_of(api, name), "description": "Theirs"}
        await api(f"PATCH {PLANS}/Shop/events", body)

    async def descriptions():
        return [event["description"] for event in (await api(f"GET {PLANS}/Shop/events"))["data"]]

    await api.upload()
    await visitor.sign_in()
    await theirs("Order Completed")
    await visitor.post(f"/plan/event/save{ORDER}", {"version": "1", "description": "Mine"})
    await theirs("Cart Viewed")
    for version in ("2", "3"):
        refused = await visitor.post(f"/plan/publish/confirm{PLAN}", {"version": version}, 400)
        assert "Conflict" in refused and "Mine" in refused
    assert await descriptions() == ["Theirs", "Theirs"]

    await visitor.post(f"/plan/publish/resolve{ORDER}", {"version": "3", "keep": "mine"})
    await publish(visitor)
    assert await descriptions() == ["Mine", "Theirs"]

    await visitor.post(f"/plan/event/remove{ORDER}")
    assert "Order Completed" in await visitor.post(f"/plan/publish/discard{PLAN}")
    assert "Nothing to publish" in await visitor.get(f"/plan/publish{PLAN}")
