"""The public listener's routes. None redirects: some SDKs would count that as delivered."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from aiohttp import StreamReader
from aiohttp.helpers import set_result
from aiohttp.http import RawRequestMessage
from yarl import URL

from gateway.admission import Call
from gateway.config.load import Setup
from gateway.events.record import EVENT_TYPES
from gateway.events.repair import Repairs
from gateway.ingest import pixel, sdk_settings, thinkingdata
from gateway.ingest.bodies import BodyReader, inflate
from gateway.ingest.intake import Intake
from gateway.ingest.replies import (
    PIXEL,
    SUCCESS,
    Refusal,
    Reply,
    cannot_store,
    json_reply,
    preflight,
)
from gateway.ingest.senders import Proxies, basic_user
from gateway.ingest.storage import Storage
from gateway.logs import Throttle

_CALLS = {
    **{f"/v1/{kind}": Call(kind) for kind in EVENT_TYPES},
    **{f"/v1/{kind[0]}": Call(kind, device_clock=True) for kind in EVENT_TYPES},
    **dict.fromkeys(("/v1/batch", "/v1/import", "/beacon/v1/batch"), Call(is_batch=True)),
    "/v1/b": Call(device_clock=True, is_batch=True),
}
_PIXELS = {
    f"{prefix}/{kind}": Call(kind) for prefix in ("/pixel/v1", "/v1/pixel") for kind in EVENT_TYPES
}
_TELEMETRY = ("/v1/m", "/rsaMetrics")  # the browser SDKs' reports on themselves
_ROBOTS = Reply(200, b"User-agent: *\nDisallow: /\n", "text/plain")


class Routes:
    def __init__(self, intake: Intake, storage: Storage, setup: Setup) -> None:
        self._intake, self._storage = intake, storage
        self._bodies = BodyReader()
        self._thinkingdata = thinkingdata.Receiver(intake, self._bodies)
        self._throttle = Throttle()
        self.configure(setup)

    def configure(self, setup: Setup) -> None:
        self._setup = setup
        self._proxies = Proxies(setup.config.trusted_proxies)
        self._bodies.timeout = setup.config.read_timeout
        self._thinkingdata.configure(setup.config)

    def pool(
        self, request: RawRequestMessage, body: bytes, peer: str, settle: Callable[[bool], object]
    ) -> bool:
        """Whether this is a small, plain request with events, now on its way. Else see `answer`."""
        headers, call = request.headers, _CALLS.get(request.path)
        if call is None or request.method != "POST" or "Content-Encoding" in headers:
            return False
        ip = self._proxies.client(peer, headers.getall("X-Forwarded-For", ()))
        return self._intake.pool(body, self._key_outside_body(request), call, ip, settle)

    async def answer(
        self, request: RawRequestMessage, stream: StreamReader, peer: str, may_pool: bool
    ) -> Reply:
        path = request.path if request.path in _CALLS else request.url.path.rstrip("/")
        try:
            if request.method != "POST" or (call := _CALLS.get(path)) is None:
                if path in thinkingdata.PATHS and request.method != "OPTIONS":
                    ip = self._proxies.client(peer, request.headers.getall("X-Forwarded-For", ()))
                    return await self._thinkingdata.answer(request, stream, path, ip)
                return await self._answer_other(request, path, peer)
            headers = request.headers
            key = self._key_outside_body(request)
            entrance = None if key is None else self._intake.enter(key)
            if stream.is_eof():
                body = stream.read_nowait()
            else:
                body = await self._bodies.read(stream, headers.get("Content-Length", ""))
            if encoding := headers.get("Content-Encoding"):
                body = inflate(body, encoding)
            ip = self._proxies.client(peer, headers.getall("X-Forwarded-For", ()))
            if may_pool:
                stored = asyncio.get_running_loop().create_future()
                settle = partial(set_result, stored)
                if self._intake.pool(body, key, call, ip, settle) and await stored:
                    return SUCCESS
            if not await self._intake.take(body, entrance, call, ip, defaultdict(int)):
                raise cannot_store()
        except Refusal as refusal:
            reply = self.refuse(refusal)
            return PIXEL if path in _PIXELS and not refusal.is_temporary else reply
        return SUCCESS

    def refuse(self, refusal: Refusal) -> Reply:
        self._storage.count_refusal(refusal.code)
        self._throttle.warn(refusal.code, "refused a request", reason=refusal.code)
        return refusal.reply()

    @staticmethod
    def _key_outside_body(request: RawRequestMessage) -> str | None:
        key = basic_user(request.headers.get("Authorization", ""))
        return key or ("?" in request.path and request.url.query.get("writeKey")) or None

    async def _answer_other(self, request: RawRequestMessage, path: str, peer: str) -> Reply:
        method = request.method
        if method == "OPTIONS":
            return preflight(
                ", ".join(request.headers.getall("Access-Control-Request-Headers", ()))
            )
        if method == "POST" and path in _TELEMETRY:
            return SUCCESS
        if method in ("GET", "HEAD"):
            if path in _PIXELS:
                if method == "GET":
                    await self._take_pixel(request, path, peer)
                return PIXEL
            if reply := self._settings(request, path, peer) or self._probe(path):
                return reply
        if path in _CALLS:
            raise Refusal(405, "wrong_method", "send events here with POST")
        raise Refusal(404, "unknown_route", "there is no such route")

    async def _take_pixel(self, request: RawRequestMessage, path: str, peer: str) -> None:
        key = self._key_outside_body(request)
        entrance = None if key is None else self._intake.enter(key)
        repairs: Repairs = defaultdict(int)
        body = pixel.event_body(request.url.query.items(), path.startswith("/v1"), repairs)
        ip = self._proxies.client(peer, request.headers.getall("X-Forwarded-For", ()))
        if not await self._intake.take(body, entrance, _PIXELS[path], ip, repairs):
            raise cannot_store()

    def _settings(self, request: RawRequestMessage, path: str, peer: str) -> Reply | None:
        match path.split("/"):
            case ["", "sourceConfig"]:
                entrance = self._intake.find(key := self._key_outside_body(request))
                name = entrance.source.name
                own = self._setup.sdk_settings.get((name, "rudderstack"), {})
                return json_reply(sdk_settings.rudderstack(own, name, str(key), entrance.enabled))
            case ["", "v1", "projects", *parts, "settings"]:
                name = self._intake.find(key := "/".join(parts)).source.name
                own = self._setup.sdk_settings.get((name, "segment"), {})
                return json_reply(sdk_settings.segment(own, key, self._public_url(request, peer)))
        return None

    def _public_url(self, request: RawRequestMessage, peer: str) -> URL:
        config, headers = self._setup.config, request.headers
        secure = self._proxies.trusts(peer) and headers.get("X-Forwarded-Proto") == "https"
        host = headers.get("Host") or config.listen
        try:
            url = URL(config.public_url or f"{'https' if secure else 'http'}://{host}")
            if host.isascii() and url.host_port_subcomponent:
                return url
        except ValueError:
            pass
        raise Refusal(400, "invalid_host", "the Host header is not a host")

    def _probe(self, path: str) -> Reply | None:
        if path in ("", "/health", "/ready"):
            # Only broken storage fails /health: a restart would not cure a full disk.
            cause = (
                self._intake.why_not_ready() if path == "/ready" or self._storage.failure else ""
            )
            return (
                Refusal(503, "not_ready", cause).reply() if cause else json_reply({"status": "ok"})
            )
        if path == "/version":
            return json_reply({"version": version("tracking-plan-gateway")})
        return _ROBOTS if path == "/robots.txt" else None
