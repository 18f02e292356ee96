"""A plan, and seeded traffic in which every event says what fault was planted in it."""

import random
from collections import defaultdict
from itertools import repeat

from msgspec import Raw

from gateway.admission import Admission, Call
from gateway.config.routing import Router
from gateway.events.body import Parcel
from gateway.events.codec import encode
from gateway.sources import Enforcement, Source
from gateway.store.blocks import Request, Route
from gateway.store.dedup import keys_of
from gateway.validation.validator import Validator
from tests.harness import track

PLAN = """
name: Shop
events:
  Order Completed:
    properties:
      order_id: {type: string, required: true}
      total: {type: number, minimum: 0}
      coupon: [string, null]
      gift_note: string
      products: {items: {properties: {sku: {type: string, required: true}, size: string}}}
  Cart Viewed:
    properties: {cart_id: string}
  Refunded:
    properties: {order_id: string}
identify:
  properties: {tier: {type: string, required: true}, age: integer}
page: {}
"""
# Each fault, with the violation that it makes.
FAULTS = {
    "misspelt": ("Unplanned-Event", ""),
    "extra": ("Additional-Properties", "properties.debug"),
    "missing": ("Required-Missing", "properties.order_id"),
    "type": ("Datatype-Mismatch", "properties.total"),
    "negative": ("Advance-Rules-Violation", "properties.total"),
    "nested": ("Required-Missing", "properties.products[*].sku"),
}


def order(rng):
    products = [{"sku": "A"} | ({"size": "M"} if rng.random() < 0.4 else {}) for _ in range(2)]
    properties = {"order_id": f"o{rng.randrange(999)}", "total": 9.5, "products": products}
    if (coupon := rng.choice(["SALE", "", None, ...])) is not ...:
        properties["coupon"] = coupon
    event, fault = track(**properties), rng.choice([*FAULTS, *[None] * 12])
    own = event["properties"]
    match fault:
        case "misspelt":
            event["event"] = "order completed"
        case "extra":
            own["debug"] = True
        case "missing":
            del own["order_id"]
        case "type" | "negative":
            own["total"] = "9.5" if fault == "type" else -1
        case "nested":
            own["products"] = [{"size": "S"}, {}]
    return event, fault


def traffic(count, seed=1):
    """Pairs of an event and its fault. Only app 4.2 sends the wrong type."""
    rng, pairs = random.Random(seed), []
    for _ in range(count):
        roll, fault = rng.random(), None
        if roll < 0.6:
            event, fault = order(rng)
        elif roll < 0.8:
            event = track(
                "Cart Viewed", cart_id="c", **{"#os": "iOS", "#at": {"a": 1, "timestamp": 2}}
            )
        elif roll < 0.95:
            event = track(url="/") | {"type": "page", "name": f"p{rng.randrange(9)}"}
        else:
            event = track() | {"type": "alias", "previousId": "p"}
        version = "4.2" if fault == "type" else rng.choice(["4.1", "4.2"])
        event["context"] = {"app": {"version": version}, "library": {"name": "js", "version": "3"}}
        pairs.append((event | {"userId": f"u{rng.randrange(50)}"}, fault))
    return pairs


def key_of(event):
    return event["type"], event["event"] if event["type"] == "track" else ""


async def send_all(gateway, events, size=100):
    for start in range(0, len(events), size):
        await gateway.send(*events[start : start + size])


async def store_all(store, plan, events):
    """Admits events into a log in the test's own process."""
    source = Source("shop", Enforcement(plan and Validator(plan)), Router({}))
    parcel, now = Parcel([Raw(encode(event)) for event in events]), store.clock()
    admission = Admission(source, parcel, Call(), now, repeat("::1"), defaultdict(int))
    for records, identities in admission.in_steps():
        request = Request(store.head, now, len(records), source.plan_id, source.plan_version)
        saved = store.append(Route("shop", ()), request, records, keys_of(identities), {})
    assert await saved
