"""What the shop's customers do, and the mistakes that its apps make in reporting it."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

Event = dict[str, Any]

_PRODUCTS = (
    ("p-101", "Arc floor lamp", "Lighting", 149.0),
    ("p-102", "Paper pendant", "Lighting", 39.5),
    ("p-201", "Oak side table", "Furniture", 189.0),
    ("p-202", "Reading chair", "Furniture", 420.0),
    ("p-301", "Wool throw", "Textiles", 74.0),
    ("p-302", "Linen cushion", "Textiles", 28.0),
    ("p-401", "Stoneware mug", "Kitchen", 14.5),
)
_FIRST_NAMES = ("Ada", "Bruno", "Chloe", "Dev", "Elif", "Femi", "Greta", "Hiro", "Ines", "Jonas")
_LAST_NAMES = ("Berg", "Costa", "Dubois", "Khan", "Meyer", "Novak", "Okafor", "Rossi", "Sato")


@dataclass(frozen=True)
class Customer:
    number: int

    @property
    def id(self) -> str:
        return f"u{self.number}"

    def identify(self, **traits: object) -> Event:
        first = _FIRST_NAMES[self.number % len(_FIRST_NAMES)]
        last = _LAST_NAMES[self.number % len(_LAST_NAMES)]
        at = "." if self.number % 37 == 0 else "@"  # a sign-up form that checks nothing
        email = f"{first}.{last}{at}example.com".lower()
        return {"type": "identify", "traits": {"name": f"{first} {last}", "email": email} | traits}


def _track(event: str, **properties: object) -> Event:
    return {"type": "track", "event": event, "properties": properties}


def browse(dice: Random, customer: Customer, order: str | None) -> Iterator[Event]:
    """A visit to the website, which ends in a purchase if it has an `order`."""
    product_id, name, category, price = dice.choice(_PRODUCTS)
    item = {"product_id": product_id, "price": price}
    cart = {"cart_id": f"c{dice.randrange(10**6)}", "currency": "EUR", "quantity": 1}
    yield {"type": "page", "name": "Home", "properties": {"path": "/", "signed_in": bool(order)}}
    if dice.random() < 0.5:
        yield _track("Products Searched", query=name.split()[-1], results=dice.randrange(40))
    extra = {"badge": "bestseller"} if dice.random() < 0.08 else {}
    yield _track("Product Viewed", **item, name=name, category=category, currency="EUR", **extra)
    if order or dice.random() < 0.4:
        yield _track("Product Addded" if dice.random() < 0.15 else "Product Added", **item, **cart)
        yield _track("Cart Viewed", cart_id=cart["cart_id"], products=[item])
    if not order:
        return
    coupon = dice.choice((None, None, None, "WELCOME10", "SPRING"))
    sale = {"order_id": order, "currency": "EUR", "coupon": coupon, "products": [item]}
    yield customer.identify(tier=dice.choice(("member", "member", "plus")))
    yield _track("Checkout Started", **sale, value=price)
    yield _track("Payment Info Entered", order_id=order, method="card", network="visa")
    if dice.random() < 0.06:
        del sale["currency"]
    yield _track("Order Completed", **sale, total=price + 4.5, shipping=4.5)


def use_app(dice: Random, customer: Customer, version: str) -> Iterator[Event]:
    """Version 4.2 sends two numbers as text."""
    number = str if version == "4.2" else lambda value: value
    yield _track("Application Opened", version=version, from_background=dice.random() < 0.6)
    yield {"type": "screen", "name": "Feed", "properties": {"previous_screen": None}}
    if dice.random() < 0.2:
        yield customer.identify(subscription_status=dice.choice(("none", "trial", "active")))
        yield _track("Signed In", method=dice.choice(("apple", "google", "email")))
    if dice.random() < 0.5:
        query = dice.choice(_PRODUCTS)[2].lower()
        yield _track("Search Performed", query=query, results=number(dice.randrange(40)))
    content = {"content_id": f"story-{dice.randrange(60)}", "content_type": "article"}
    extra = {"debug_rank": dice.randrange(20)} if dice.random() < 0.05 else {}
    yield _track("Content Viewed", **content, origin="feed", **extra)
    if dice.random() < 0.15:
        yield _track("Content Shared", **content, channel=dice.choice(("messages", None)))
    if dice.random() < 0.2:
        yield _track("Paywall Viewed", placement="feed", product_ids=["plus_monthly"])
        yield _track("Purchase Started", placement="feed", product_id="plus_monthly")
        yield _track(
            "Purchase Completed",
            transaction_id=f"t{dice.randrange(10**8)}",
            product_id="plus_monthly",
            product_type="subscription",
            period="month",
            is_trial=False,
            store="app_store",
            revenue=number(4.99),
            currency="EUR",
        )


def fulfil(dice: Random, order: str, is_late: bool) -> Iterator[Event]:
    carrier = dice.choice(("Parcelo", "Northpost"))
    parcel = {"order_id": order, "carrier": carrier, "parcel": f"PX{dice.randrange(10**7):07}"}
    yield _track("Order Packed", **parcel, weight_kg=round(dice.uniform(0.3, 12), 1))
    yield _track("Order Shipped", **parcel)
    if is_late:
        yield _track("Delivery Failed", **parcel, problem="nobody was at home")
    yield _track("Order Delivered", **parcel)
    if dice.random() < 0.05:
        yield {"type": "track", "properties": parcel}  # it has no name, so it is rejected
