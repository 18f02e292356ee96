"""Walks the console by its own links."""

import html
import re
from collections import Counter, deque
from collections.abc import AsyncIterator
from dataclasses import dataclass

import aiohttp
from yarl import URL

_LINK = re.compile(r'(?:href|src|data-from)="([/?][^"#]*)')
_OF_A_SHAPE, _OF_A_PATH = 3, 12


@dataclass
class Page:
    url: URL
    linked_from: URL
    status: int
    text: str  # empty unless it is HTML


def browser() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))


async def crawl(http: aiohttp.ClientSession, start: str) -> AsyncIterator[Page]:
    """A few pages for each path and set of query keys. Downloads, which are slow, come once."""
    waiting, seen, taken = deque([(URL(start), URL(start))]), set(), Counter()
    while waiting:
        url, linked_from = waiting.popleft()
        if taken[url.path, "file"]:
            continue
        async with http.get(url) as reply:
            body, is_html = await reply.read(), reply.content_type == "text/html"
        taken[url.path, "file"] += not is_html
        yield (page := Page(reply.url, linked_from, reply.status, body.decode() if is_html else ""))
        for link in _LINK.findall(page.text):
            target = page.url.join(URL(html.unescape(link), encoded=True))
            shape = target.path, frozenset(target.query)
            has_room = taken[shape] < _OF_A_SHAPE and taken[target.path] < _OF_A_PATH
            if has_room and target not in seen and target.origin() == url.origin():
                seen.add(target)
                taken.update([shape, target.path])
                waiting.append((target, page.url))
