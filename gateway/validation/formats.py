"""The `format` keyword, as lenient and as strict as RudderStack. Every check takes linear time."""

import ipaddress
import math
import re
from collections.abc import Callable
from functools import cache

_MONTH_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"  # noqa: E501
_BY_FOUR = r"(?:[02468][048]|[13579][26])"
_DATE = rf"(?:\d{{4}}-{_MONTH_DAY}|(?:\d\d(?!00){_BY_FOUR}|{_BY_FOUR}00)-02-29)"
_TIME = r"(?:(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d|23:59:60)(?:\.\d+)?(?:z|[+-]\d\d(?::?\d\d)?)?"
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_LABEL = r"(?!-)[a-z\d-]+(?<!-)"
_SHORT_LABEL = r"(?!-)[a-z\d-]{1,63}(?<!-)"
_URI_TEXT = r"(?:[\w.~!$&'()*+,;=:@/?-]|%[\da-f]{2})*"
_URI_REST = rf"(?://(?:[\w.~:%-]*@)?\[[\w:.]+\])?{_URI_TEXT}(?:#{_URI_TEXT})?"
_SCHEME = r"[a-z][a-z\d+.-]*:"
_WEB_LABEL = r"[a-z\d\u00a1-\uffff-]{1,63}"

_TEXT_FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": rf"{_DATE}[t ]{_TIME}",
    "duration": r"(?-i:P(?:\d+W|(?=.)(?:\d+Y)?(?:\d+M)?(?:\d+D)?(?:T(?=.)(?:\d+H)?(?:\d+M)?(?:\d+S)?)?))",  # noqa: E501
    "email": rf"{_ATOM}(?:\.{_ATOM})*@(?:{_LABEL}\.)+{_LABEL}",
    "hostname": rf"(?=.{{1,253}}\.?\Z){_SHORT_LABEL}(?:\.{_SHORT_LABEL})*\.?",
    "ipv4": rf"{_OCTET}(?:\.{_OCTET}){{3}}",
    "json-pointer": r"(?:/(?:[^~/]|~[01])*)*",
    "uri": rf"{_SCHEME}(?=[^?#]){_URI_REST}",
    "uri-reference": rf"(?:{_SCHEME})?{_URI_REST}",
    "url": rf"(?:https?|ftp)://(?:[^\s/@]+@)?(?:{_WEB_LABEL}\.)+{_WEB_LABEL}(?::\d{{2,5}})?(?:[/?#]\S*)?",
    "uuid": r"(?:urn:uuid:)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}",
}

# Whole-text regular expressions for Python's `re`.
EXPRESSIONS = {name: rf"(?ai)\A(?:{body})\Z" for name, body in _TEXT_FORMATS.items()}
# The number of bits in a signed whole number.
INTEGER_FORMATS = {"int32": 32, "int64": 64}
FORMATS = (*EXPRESSIONS, "ipv6", *INTEGER_FORMATS)


def _is_ipv6(text: str) -> bool:
    try:
        return len(text) < 50 and ipaddress.IPv6Address(text).scope_id is None
    except ValueError:
        return False


@cache
def text_check(name: str) -> Callable[[str], object]:
    return _is_ipv6 if name == "ipv6" else re.compile(EXPRESSIONS[name]).match


def fits_integer(name: str, number: float) -> bool:
    limit = 1 << (INTEGER_FORMATS[name] - 1)
    return -limit <= number < limit and number == math.floor(number)
