"""Both vendors' browser SDKs, unchanged but for their addresses, on a site of another origin."""

from pathlib import Path

import pytest
from aiohttp import web
from playwright.async_api import expect
from yarl import URL

from tests.harness import KEY, TOKEN, free_port

MODULES = Path(__file__).parent.parent / "sdks/node/node_modules"
BUILDS = {
    "rudderstack": MODULES / "@rudderstack/analytics-js/dist/npm/modern/bundled/umd",
    "segment": MODULES / "@segment/analytics-next/dist/umd",
}
LOADERS = {
    "rudderstack": """([key, url]) => {
        window.sdk = new rudderanalytics.RudderAnalytics();
        const here = {pluginsSDKBaseURL: location.origin, destSDKBaseURL: location.origin};
        sdk.load(key, url, {configUrl: url, polyfillIfRequired: false, ...here});
    }""",
    "segment": """([key, url]) => {
        window.sdk = AnalyticsNext.AnalyticsBrowser.load({writeKey: key, cdnURL: url});
    }""",
}
CALLS = """() => {
    sdk.page("Home");
    sdk.track("Order Completed", {total: 19.5});
    sdk.track("Cart Viewed", {items: "two"});
}"""
PLAN = """
events:
  Order Completed:
    properties: {total: number}
  Cart Viewed:
    properties: {items: integer}
page: {}
"""


@pytest.fixture
async def site(vendor):
    if not BUILDS[vendor].exists():
        pytest.skip("the browser SDKs are not installed; with npm present, `make test` does that")

    async def home(_):
        return web.Response(text='<script src="/sdk/index.js"></script>', content_type="text/html")

    app, port = web.Application(), free_port()
    app.add_routes([web.get("/", home), web.static("/sdk", BUILDS[vendor])])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    yield f"http://127.0.0.1:{port}/"
    await runner.cleanup()


@pytest.mark.parametrize("vendor", BUILDS)
async def test_its_events_show_in_the_live_view(gateway, receiver, site, page, vendor):
    gateway.use_plan(PLAN)
    await gateway.start()
    await page.goto(f"{gateway.admin_url}/sign-in?token={TOKEN}")
    await page.goto(f"{gateway.admin_url}/source/live?source=shop")

    shop, hosts = await page.context.browser.new_page(), set()
    shop.on("request", lambda request: hosts.add(URL(request.url).host))
    await shop.goto(site)
    await shop.evaluate(LOADERS[vendor], [KEY, gateway.url])
    await shop.evaluate(CALLS)
    events = await receiver.wait_for(3)

    verdicts = {
        event.get("event") or event["type"]: len(event["context"]["violationErrors"])
        for event in events
    }
    assert verdicts == {"page": 0, "Order Completed": 0, "Cart Viewed": 1}
    assert hosts - {None} == {"127.0.0.1"}
    await expect(page.locator("main")).to_contain_text("Order Completed")
    await expect(page.locator("main")).to_contain_text("must be integer")
