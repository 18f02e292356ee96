"""A second workload, unlike the shop's: a travel firm's apps, under a deep plan with variants.

Its plan is in the YAML form. Most properties are optional, and some are never sent.
"""

import random
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]

STEPS = ["Searched", "Selected", "Held", "Booked", "Changed", "Refunded", "Shared", "Reviewed"]
PRODUCTS = ["Flight", "Rail Trip", "Ferry", "Coach Trip", "Package"]
NAMES = [f"{product} {step}" for product in PRODUCTS for step in STEPS]
CITIES = ["Lisboa", "Kraków", "東京", "São Paulo", "Oslo", "İzmir", "Accra", "Montréal"]
CODES = ["LIS", "KRK", "HND", "GRU", "OSL", "ADB", "ACC", "YUL"]
CABINS = ["economy", "premium", "business"]
FAULTY = 0.03


def _required(kind: str, **rules: Any) -> Json:
    return {"type": kind, "required": True, **rules}


def plan(is_open: bool = False) -> Json:
    place = {
        "code": _required("string", pattern="^[A-Z]{3}$"),
        "city": "string",
        "position": {"properties": {"lat": "number", "lon": "number"}},
    }
    leg = {
        "from": _required("place"),
        "to": _required("place"),
        "departs": _required("string", format="date-time"),
        "fare": "price",
        "extras": {"items": {"type": "string"}, "max_items": 10},
        "codeshare": "string",
    }
    price = {"amount": _required("number", minimum=0), "currency": _required("string")}
    card = {"network": _required("string"), "instalments": {"type": "integer", "minimum": 1}}
    event = {
        "properties": {
            "booking_id": _required("string", format="uuid"),
            "cabin": {"type": "string", "enum": CABINS},
            "travellers": {"type": "integer", "minimum": 1, "maximum": 9},
            "total": "price",
            "legs": {"items": {"type": "leg"}, "min_items": 1},
            "payment": _required("string"),
            "voucher": ["string", "null"],
            "agent_note": "string",
        },
        "variants": {
            "discriminator": "payment",
            "cases": [
                {"match": ["card", "wallet"], "properties": card},
                {"match": ["points"], "properties": {"points": _required("integer")}},
            ],
            "default": {"properties": {"due": {"type": "string", "format": "date"}}},
        },
    }
    types = {"price": price, "place": place, "leg": leg}
    return {
        "name": "Travel",
        "allow_unplanned": is_open,
        "types": {name: {"properties": fields} for name, fields in types.items()},
        "common": {"market": {"type": "string", "min_length": 2, "max_length": 2}},
        "events": dict.fromkeys(NAMES, event),
        "identify": {"properties": {"email": {"type": "string", "format": "email"}}},
    }


def _id(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def _price(rng: random.Random) -> Json:
    return {"amount": round(rng.uniform(9, 900), 2), "currency": rng.choice(["EUR", "BRL"])}


def _place(rng: random.Random) -> Json:
    index = rng.randrange(len(CODES))
    position = {"lat": round(rng.uniform(-60, 60), 4), "lon": round(rng.uniform(-170, 170), 4)}
    return {"code": CODES[index], "city": CITIES[index], "position": position}


def _leg(rng: random.Random) -> Json:
    return {
        "from": _place(rng),
        "to": _place(rng),
        "departs": f"2027-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T08:15:00+01:00",
        "fare": _price(rng),
        "extras": rng.sample(["bag", "seat", "meal", "wifi"], rng.randrange(3)),
    }


def _properties(rng: random.Random, legs: int) -> Json:
    payment, own = rng.choice(
        [
            ("card", {"network": "visa", "instalments": rng.randint(1, 6)}),
            ("wallet", {"network": "mbway"}),
            ("points", {"points": rng.randrange(90_000)}),
            ("invoice", {"due": "2027-03-01"}),
        ]
    )
    optional = {"cabin": rng.choice(CABINS), "travellers": rng.randint(1, 5), "voucher": None}
    properties = {
        "booking_id": _id(rng),
        "market": rng.choice(["pt", "br", "jp"]),
        "total": _price(rng),
        "legs": [_leg(rng) for _ in range(legs)],
        "payment": payment,
        **own,
        **{name: value for name, value in optional.items() if rng.random() < 0.7},
    }
    if rng.random() < FAULTY:
        properties |= rng.choice([{"travellers": "2"}, {"ab_group": "b"}, {"cabin": "first"}])
    return properties


def _context(rng: random.Random, device: str) -> Json:
    return {
        "app": {"name": "Wayfare", "version": f"7.{rng.randrange(4)}.1", "build": "7310"},
        "device": {"id": device, "manufacturer": "Google", "model": "Pixel 9", "type": "android"},
        "library": {"name": "analytics-kotlin", "version": "1.19.2"},
        "network": {"wifi": rng.random() < 0.6, "cellular": True, "carrier": "MEO"},
        "os": {"name": "Android", "version": "16"},
        "screen": {"density": 2.625, "height": 2424, "width": 1080},
        "locale": "pt-PT",
        "timezone": "Europe/Lisbon",
    }


def events(count: int, legs: int = 1, seed: int = 1) -> Iterator[Json]:
    """An event is about 1 KB, and each further leg adds 280 bytes. A third have no userId."""
    rng, now = random.Random(seed), datetime.now(UTC)
    for _ in range(count):
        user = rng.randrange(1_000_000)
        device = str(uuid.UUID(int=user << 64 | user, version=4))
        moment = now - timedelta(milliseconds=rng.randrange(30_000))
        event: Json = {
            "type": "track",
            "messageId": _id(rng),
            "anonymousId": device,
            "timestamp": moment.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "integrations": {},
            "context": _context(rng, device),
        }
        if user % 3:
            event["userId"] = str(user)
        if rng.random() < 0.04:
            yield event | {"type": "identify", "traits": {"email": f"t{user}@example.org"}}
        else:
            yield event | {"event": rng.choice(NAMES), "properties": _properties(rng, legs)}
