"""The public listener, on aiohttp's low-level server."""

from aiohttp import web

from gateway.ingest.replies import cors_headers
from gateway.ingest.routes import Routes


def make_server(routes: Routes, keepalive_timeout: float) -> web.Server:
    async def handle(request: web.BaseRequest) -> web.Response:
        reply = await routes.answer(request._message, request.content, request.remote or "")
        origin = request.headers.get("Origin")
        headers = reply.headers + cors_headers(origin) if origin else reply.headers
        return web.Response(
            status=reply.status, body=reply.body, content_type=reply.content_type, headers=headers
        )

    return web.Server(
        handle,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=keepalive_timeout,
        max_line_size=32768,
    )
