"""`gateway demo`, and every page that its links lead to."""

import asyncio
import os
import re
import signal

import pytest
from yarl import URL

from gateway.demo.traffic import HISTORY, HOUR, Traffic
from loadtest.crawler import browser, crawl
from tests.harness import COMMAND, PATIENCE, TOKEN, until

ALIVE = {
    *("/", "/sources", "/source", "/source/violation", "/source/live", "/event"),
    *("/plans", "/plan", "/plan/event", "/plan/diff", "/catalog"),
    *("/quarantine", "/dead-letters", "/acceptance", "/job", "/tracked", "/entity"),
}


class Demo:
    def __init__(self, process, link):
        self.process, self.link = process, link

    async def api(self, http, method, path, **options):
        url, headers = URL(self.link).join(URL(path)), {"Authorization": f"Bearer {TOKEN}"}
        async with http.request(method, url, headers=headers, **options) as reply:
            assert reply.status == 200
            return await reply.json()


@pytest.fixture
async def demo(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path), "GATEWAY_ADMIN_TOKEN": TOKEN}
    process = await asyncio.create_subprocess_exec(
        *COMMAND, "demo", env=env, stdout=asyncio.subprocess.PIPE
    )
    try:
        greeting = await asyncio.wait_for(process.stdout.readuntil(b"Ctrl-C"), 3 * PATIENCE)
        yield Demo(process, re.search(r"http\S+/sign-in\S+", greeting.decode())[0])
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def pages_from(link):
    async with browser() as http:
        pages = [page async for page in crawl(http, link)]
    assert not [(p.status, str(p.url), str(p.linked_from)) for p in pages if p.status != 200]
    assert {page.url.path for page in pages} >= ALIVE
    return pages


async def test_a_newcomer_finds_every_page_alive_and_leaves_nothing_behind(demo, tmp_path):
    assert TOKEN not in demo.link
    async with browser() as http:

        async def ledger():
            return await demo.api(http, "GET", "/v2/ledger")

        async def has_faults():
            now = await ledger()
            picky, slow = now["destinations"]["marketing"], now["destinations"]["warehouse"]
            return picky["dead"] and slow["pending"] and not now["entities"]["behind"] and now

        async def flows():
            return (await ledger())["received"] > first["received"]

        first = await until(has_faults, "dead letters and a backlog")
        assert first["dropped"] and first["rejected"] and first["violating"]
        await until(flows, "more traffic")
        await demo.api(http, "GET", "/v2/entities/order/1234")
        viewer = await demo.api(http, "POST", "/v2/tokens", json={"name": "v", "role": "viewer"})

    await pages_from(demo.link)
    for page in await pages_from(str(URL(demo.link).with_query(token=viewer["token"]))):
        forms = re.findall(r'<form[^>]*method="post"[^>]*>', page.text)
        assert all('action="/sign-out"' in form for form in forms), page.url
        assert not re.search(r"\w\.\w+@example\.com", page.text), page.url

    assert list(tmp_path.glob("gateway-demo-*"))
    demo.process.send_signal(signal.SIGINT)
    assert await asyncio.wait_for(demo.process.wait(), PATIENCE) == 0
    assert not list(tmp_path.glob("gateway-demo-*"))


@pytest.mark.parametrize("hour", [0, 7, 15])
def test_the_history_has_its_faults_at_any_time_of_day(hour):
    present = 2600 * HISTORY + hour * HOUR
    sent = Traffic(present).until(present)

    assert 8000 < sum(map(len, sent.values())) < 12_000
    assert any(event.get("event") == "Product Addded" for event in sent["website"])
    assert {
        event["context"]["app"]["version"]
        for event in sent["mobile-app"]
        if isinstance(event.get("properties", {}).get("results"), str)
    } == {"4.2"}
