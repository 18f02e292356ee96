"""What SDKs are told. The exact statuses and fields decide whether they retry or give up."""

import base64
import math

import msgspec

_RETRY_SECONDS = 2


class Reply(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    status: int
    body: bytes = b""
    content_type: str = "application/json"
    headers: tuple[tuple[str, str], ...] = ()


# Exactly 200, since some SDKs resend after a 202; JSON, since one decodes it.
SUCCESS = Reply(200, b'{"success":true}')
PIXEL = Reply(
    200,
    base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"),
    "image/gif",
    (("Cache-Control", "no-store"),),
)


def json_reply(value: object, status: int = 200) -> Reply:
    return Reply(status, msgspec.json.encode(value), headers=(("Cache-Control", "no-cache"),))


class Refusal(Exception):
    """A request that is turned away whole. `code` is counted, so it never quotes input."""

    def __init__(self, status: int, code: str, message: str, wait: int = _RETRY_SECONDS) -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.wait = status, code, message, wait

    @property
    def is_temporary(self) -> bool:
        return self.status in (429, 503)

    def reply(self) -> Reply:
        body = msgspec.json.encode({"success": False, "code": self.code, "message": self.message})
        waits = (("Retry-After", str(self.wait)), ("X-RateLimit-Reset", str(self.wait)))
        return Reply(self.status, body, headers=waits if self.is_temporary else ())


def shutting_down() -> Refusal:
    return Refusal(503, "shutting_down", "the gateway is shutting down")


def overloaded() -> Refusal:
    return Refusal(429, "overloaded", "too many events are waiting; send these again shortly")


def rate_limited(seconds: float) -> Refusal:
    message = "this source is over its rate limit; send these events again later"
    return Refusal(429, "rate_limited", message, math.ceil(seconds))


def cannot_store() -> Refusal:
    return Refusal(503, "storage_failed", "the events could not be stored; send them again")


def preflight(requested_headers: str) -> Reply:
    # Echoed, because SDKs add headers when they retry, which a fixed list would then block.
    return Reply(
        204,
        headers=(
            ("Access-Control-Allow-Methods", "GET, HEAD, POST"),
            ("Access-Control-Allow-Headers", requested_headers),
            ("Access-Control-Max-Age", "900"),
        ),
    )


def cors_headers(origin: str) -> tuple[tuple[str, str], ...]:
    return (
        ("Access-Control-Allow-Origin", origin),
        ("Access-Control-Allow-Credentials", "true"),
        ("Access-Control-Expose-Headers", "Retry-After, X-RateLimit-Reset"),
        ("Vary", "Origin"),
    )
