"""The console over plain HTTP (`visitor`), and in a real browser (`page`)."""

import html
import re
import shutil

import aiohttp
import pytest
from playwright.async_api import async_playwright, expect
from yarl import URL

from tests.catalog.conftest import admin, api  # noqa: F401
from tests.harness import PATIENCE, TOKEN

# It must stay text wherever it is shown, and links that hold it must work.
AWKWARD = "<img src=x onerror=alert(1)> \"a\" 'b' ../c/?d=1&e#f %20 \u05e9\u05dc\u05d5\u05dd"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic")
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"

expect.set_options(timeout=PATIENCE * 1000)


class Visitor:
    """A signed-in person without a browser. Calls assert their status, and return the HTML."""

    def __init__(self, gateway, http):
        self.gateway, self.http, self.csrf, self.url = gateway, http, "", None

    async def sign_in(self, token=TOKEN):
        await self.post("/sign-in?next=/job", {"token": token}, status=404)
        return self

    async def _ask(self, method, path, status, **options):
        address = URL(self.gateway.admin_url + html.unescape(path), encoded=True)
        async with self.http.request(method, address, **options) as reply:
            text, self.url = await reply.text(), reply.url
        assert reply.status == status, (path, reply.status, text[-1500:])
        if found := re.search(r'name="csrf" value="([^"]+)"', text):
            self.csrf = found[1]
        return text

    async def get(self, path, status=200):
        return await self._ask("GET", path, status)

    async def post(self, path, fields=(), status=200):
        """`fields` is a dict, or pairs. A file's value is an open file."""
        pairs = [("csrf", self.csrf), *(fields.items() if isinstance(fields, dict) else fields)]
        return await self._ask("POST", path, status, data=aiohttp.FormData(pairs))


@pytest.fixture
async def visitor(gateway):
    """Start the gateway, then `await visitor.sign_in()`."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        yield Visitor(gateway, http)


@pytest.fixture
async def page():
    """No script may fail in it, and nothing may break the Content-Security-Policy."""
    if BROWSER is None:
        pytest.skip("the console's browser tests need Chromium on the PATH")
    async with async_playwright() as playwright:
        arguments = [*_QUIET, _LOOPBACK_ONLY]
        browser = await playwright.chromium.launch(executable_path=BROWSER, args=arguments)
        tab, faults = await browser.new_page(), []
        tab.set_default_timeout(PATIENCE * 1000)
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        tab.on("dialog", lambda dialog: dialog.accept())
        yield tab
        await browser.close()
    assert not faults
