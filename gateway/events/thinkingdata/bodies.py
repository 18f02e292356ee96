"""The records in a request to each of ThinkingData's receiver routes, still undecoded."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec import Raw

from gateway.events.body import BadBody, check_event_count, split_list
from gateway.events.codec import DECODE_ERRORS
from gateway.events.repair import Repairs, Steps, repair
from gateway.events.thinkingdata.forms import read_form
from gateway.events.times import format_time

_APPID = re.compile(rb'"(?:appid|#app_id)"\s{0,9}:\s{0,9}"([ !#-~]{1,256})"')
_ON = (b"1", b'"1"', b"true")
_YEAR_10000 = 253_402_300_800_000


class Stray(NamedTuple):
    """An element of a `/sync_json` list that is not a record with its appid."""

    sent: bytes


@dataclass
class Shipment:
    """What a request holds. A reader fills it in, so it also tells whose a broken request is."""

    text: bytes  # the body, out of any form and base64 as far as that went
    appid: str | None  # of the request as a whole
    content_type: str = ""
    records: dict[str | None, list[Raw | Stray]] = field(default_factory=dict)  # by appid
    debug: bool = False
    dry_run: bool = False
    from_client: bool = False  # the sender's address is the user's
    sent_at: str | None = None

    def owner(self) -> str | None:
        found = None if self.appid else _APPID.search(self.text)
        return found[1].decode() if found else self.appid


# Raises `BadBody`.
Reader = Callable[[Shipment, Repairs], Steps[None]]


class _Addressed(msgspec.Struct):
    appid: str
    data: Raw
    debug: Raw = Raw()


class _FromBrowser(msgspec.Struct):
    data: Raw
    appid: str | None = msgspec.field(default=None, name="#app_id")
    flush_time: Raw = msgspec.field(default=Raw(), name="#flush_time")


_decode_raw = msgspec.json.Decoder(Raw).decode
_decode_addressed = msgspec.json.Decoder(_Addressed).decode
_decode_from_browser = msgspec.json.Decoder(_FromBrowser).decode


def _sync_server(shipment: Shipment, repairs: Repairs) -> Steps[None]:
    shipment.records[shipment.appid] = [*_listed((yield from _json(shipment.text, repairs)))]


def _sync_json(shipment: Shipment, repairs: Repairs) -> Steps[None]:
    strays = []
    for element in _listed((yield from _json(shipment.text, repairs))):
        try:
            item = _decode_addressed(element)
        except DECODE_ERRORS:
            strays.append(Stray(bytes(element)))
        else:
            shipment.records.setdefault(item.appid, []).append(item.data)
            shipment.debug |= bytes(item.debug) in _ON
        yield
    if strays:
        appid = next(iter(shipment.records), None) or shipment.owner()
        shipment.records.setdefault(appid, []).extend(strays)


def _sync_data(shipment: Shipment, repairs: Repairs) -> Steps[None]:
    form = yield from _form(shipment, "data_list", "debug", "client")
    shipment.debug |= form["debug"] in _ON
    shipment.from_client |= form["client"] in _ON
    if not (texts := list(filter(None, (form["data"], form["data_list"])))):
        raise _no_data()
    shipment.text = b"\n".join(texts)
    records = shipment.records[shipment.appid] = []
    for text in texts:
        records += _listed((yield from _json(text, repairs)))
    check_event_count(len(records))


def _data_debug(shipment: Shipment, repairs: Repairs) -> Steps[None]:
    form = yield from _form(shipment, "dryRun", "source")
    shipment.dry_run, shipment.from_client = form["dryRun"] in _ON, form["source"] == b"client"
    if not form["data"]:
        raise _no_data()
    shipment.text = form["data"]
    shipment.records[shipment.appid] = [(yield from _json(shipment.text, repairs))]


def _sync_js(shipment: Shipment, repairs: Repairs) -> Steps[None]:
    if not (data := (yield from _form(shipment))["data"]):
        raise _no_data()
    try:  # a bare + in a form reads as a space
        shipment.text = base64.b64decode(data.replace(b" ", b"+") + b"==", altchars=b"-_")
    except ValueError:
        raise BadBody("invalid_json", '"data" is not base64') from None
    try:
        top = _decode_from_browser((yield from _json(shipment.text, repairs)))
    except DECODE_ERRORS:
        raise BadBody("missing_batch", '"data" must hold {"data": [...], "#app_id": ...}') from None
    shipment.records[top.appid or shipment.appid] = [*_listed(top.data)]
    shipment.from_client = True
    if (millis := bytes(top.flush_time)[:20]).isdigit() and int(millis) < _YEAR_10000:
        shipment.sent_at = format_time(int(millis))


READERS: Mapping[str, Reader] = {
    "/sync_server": _sync_server,
    "/sync_json": _sync_json,
    "/sync_data": _sync_data,
    "/data_debug": _data_debug,
    "/sync_js": _sync_js,
}


def _no_data() -> BadBody:
    return BadBody("missing_batch", 'the form needs a "data" field')


def _json(text: bytes, repairs: Repairs) -> Steps[Raw]:
    try:
        text.decode()
        value = _decode_raw(text)
    except DECODE_ERRORS:
        try:
            value = _decode_raw((yield from repair(text, repairs)))
        except DECODE_ERRORS as error:
            raise BadBody("invalid_json", f"the data is not JSON: {error}") from None
    yield
    return value


def _listed(value: Raw) -> list[Raw]:
    """One record may stand for a list of them."""
    elements = split_list(value) if memoryview(value)[0] == ord("[") else [value]
    check_event_count(len(elements))
    return elements


def _form(shipment: Shipment, *others: str) -> Steps[dict[str, bytes]]:
    """Reads `appid`, `data` and `others`."""
    form = dict.fromkeys(("appid", "data", *others), b"")
    try:
        yield from read_form(shipment.text, shipment.content_type, form)
    finally:
        shipment.appid = form["appid"].decode(errors="replace") or shipment.appid
    return form
