"""The fields of a URL-encoded or multipart form, in steps that never hold the loop for long."""

from urllib.parse import unquote_to_bytes

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from gateway.events.body import BadBody
from gateway.events.repair import Steps

_STEP_BYTES = 16 << 10
_MAX_PARTS = 32
_MAX_TYPE_LENGTH = 256  # a boundary has at most 70 characters

Form = dict[str, bytes]


def read_form(body: bytes, content_type: str, form: Form) -> Steps[None]:
    """Gives each name in `form` its first value. If it raises `BadBody`, those before it stay."""
    kind, options = parse_options_header(content_type[:_MAX_TYPE_LENGTH])
    if kind == "multipart/form-data":
        return _read_multipart(body, options.get("boundary", ""), form)
    return _read_encoded(body, form)


def _read_encoded(body: bytes, form: Form) -> Steps[None]:
    """`parse_qs` would hold the loop for seconds on 10 MiB."""
    body = b"&%b&" % body
    for name in form:
        value = bytearray()
        if (start := body.find(key := f"&{name}=".encode())) >= 0:
            end = body.index(b"&", start := start + len(key))
            while start < end:
                stop = min(start + _STEP_BYTES, end)
                if stop < end and (escape := body.find(b"%", stop - 2, stop)) >= 0:
                    stop = escape
                value += unquote_to_bytes(body[start:stop].replace(b"+", b" "))
                start = stop
                yield
        form[name] = bytes(value)
        yield


def _read_multipart(body: bytes, boundary: str, form: Form) -> Steps[None]:
    unread, name, pieces = set(form), "", list[bytes]()
    try:
        with PushMultipartParser(boundary, max_segment_count=_MAX_PARTS) as parser:
            for start in range(0, len(body), _STEP_BYTES):
                for event in parser.parse(body[start : start + _STEP_BYTES]):
                    if isinstance(event, MultipartSegment):
                        name, pieces = event.name or "", []
                    elif event is not None:
                        pieces.append(event)
                    elif name in unread:
                        unread.remove(name)
                        form[name] = b"".join(pieces)
                yield
    except (MultipartError, UnicodeError):
        raise BadBody("invalid_form", "the body is not a whole multipart form") from None
