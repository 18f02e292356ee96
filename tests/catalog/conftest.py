import json

import pytest

from tests.harness import track

PLANS = "/v2/catalog/tracking-plans"
SHOP = """
name: Shop
events:
  Order Completed:
    properties:
      order_id: {type: string, required: true}
      products: {type: array, items: {properties: {sku: string, price: number}}}
  Cart Viewed:
    properties: {order_id: string}
"""


class Admin:
    """The admin API of a running gateway. Calls assert their status, and return the JSON."""

    def __init__(self, gateway, receiver):
        self.gateway, self.receiver = gateway, receiver

    async def __call__(self, call, body=None, status=None, **options):
        method, path = call.split(" ", 1)
        data = (
            body.encode() if isinstance(body, str) else None if body is None else json.dumps(body)
        )
        answer = await self.gateway.admin(method, path, data=data, **options)
        assert answer.status in ([status] if status else [200, 204]), answer.body
        return answer.json if answer.body else None

    async def upload(self, text=SHOP, link=False, **options):
        report = await self("POST /v2/catalog/imports", text, **options)
        if link:
            await self("PUT /v2/sources/shop/plan", {"plan": report["plan"]["id"]})
        return report

    async def job(self, call, body, **options):
        """Starts a job, and returns its result."""
        job = await self(call, body, **options)
        while not job["finishedAt"]:
            job = await self(f"GET /v2/jobs/{job['id']}?wait=20")
        assert job["status"] == "done", job
        return (await self(f"GET /v2/jobs/{job['id']}"))["result"]

    async def as_role(self, role):
        """Options that make a call with a token of that role."""
        token = (await self("POST /v2/tokens", {"name": role, "role": role}))["token"]
        return {"headers": {"Authorization": f"Bearer {token}"}}

    async def entries(self, collection, **filters):
        return (await self(f"GET /v2/catalog/{collection}", params=filters))["data"]

    async def judged(self, event):
        """The version that judged `event`, and its violations."""
        await self.gateway.send(event)
        await self.gateway.settled()
        [context] = [
            e.get("context", {})
            for e in self.receiver.events
            if e["messageId"] == event["messageId"]
        ]
        messages = [violation["message"] for violation in context.get("violationErrors", [])]
        return context.get("trackingPlanVersion"), messages

    async def order(self, **properties):
        return await self.judged(track(**properties))


@pytest.fixture
def admin(gateway, receiver):
    return Admin(gateway, receiver)


@pytest.fixture
async def api(gateway, admin):
    await gateway.start()
    return admin
