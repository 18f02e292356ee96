"""A ThinkingData record as a track or identify event."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, NamedTuple

from msgspec import Raw

from gateway.events.body import Parcel
from gateway.events.codec import Event, encode
from gateway.events.envelope import check_size, decode_value
from gateway.events.identity import is_blank
from gateway.events.record import Rejection, rejected
from gateway.events.repair import Repairs, Steps
from gateway.events.thinkingdata.bodies import Stray

CONTEXT_KEY = "thinkingdata"  # holds what of a record has no field of its own in an event
TRACK_TYPES = ("track", "track_update", "track_overwrite")
USER_TYPES = (
    *("user_set", "user_setOnce", "user_add", "user_unset"),
    *("user_append", "user_uniq_append", "user_del"),
)
_TYPES = TRACK_TYPES + USER_TYPES
_IDS = {"#account_id": "userId", "#distinct_id": "anonymousId", "#uuid": "messageId"}
_SHORTEST_TIME = len("2025-01-02 08:30:00")
_NO_EVENT = Raw(b"null")


class Sender(NamedTuple):
    appid: str
    zone: tzinfo  # for a record without `#zone_offset`
    ip: str = ""  # for a record without `#ip`


def parcel_of(records: Sequence[Raw | Stray], sender: Sender, repairs: Repairs) -> Steps[Parcel]:
    events: list[Raw] = []
    malformed = {}
    for index, raw in enumerate(records):
        try:
            events.append(Raw(encode(translate(_decoded(raw, repairs), sender))))
        except Rejection as error:
            sent = raw.sent if isinstance(raw, Stray) else bytes(raw)
            malformed[index] = rejected(sent, error.reason, f"record {index}: {error.detail}")
            events.append(_NO_EVENT)
        yield
    return Parcel(events, malformed=malformed)


def _decoded(raw: Raw | Stray, repairs: Repairs) -> Any:
    if isinstance(raw, Stray):
        raise Rejection("not_an_object", 'it must be {"appid": ..., "data": RECORD}')
    check_size(len(raw))
    return decode_value(raw, repairs)


def translate(record: Any, sender: Sender) -> Event:
    """Raises `Rejection` if the record is malformed."""
    if type(record) is not dict:
        raise Rejection("not_an_object", "a record must be a JSON object")
    if (kind := record.get("#type")) not in _TYPES:
        raise Rejection("unknown_type", f'"#type" must be one of {", ".join(_TYPES)}')
    rest = dict(record)
    if (properties := rest.pop("properties", None)) is None:
        properties = {}
    if type(properties) is not dict:
        raise Rejection("not_an_object", '"properties" must be a JSON object')
    event: Event = {"type": "track" if kind in TRACK_TYPES else "identify"}
    event |= {field: rest.pop(key) for key, field in _IDS.items() if _is_id(rest.get(key))}
    if "userId" not in event and "anonymousId" not in event:
        raise Rejection("no_identity", 'it needs an "#account_id" or a "#distinct_id"')
    if kind in TRACK_TYPES:
        if type(name := rest.pop("#event_name", None)) is not str or is_blank(name):
            raise Rejection("no_event_name", 'a track record needs its "#event_name" as text')
        if kind != "track" and not _is_id(rest.get("#event_id")):
            raise Rejection("no_event_id", f'{kind} needs the "#event_id" of the event to change')
        event |= {"event": name, "properties": properties}
    elif kind in ("user_unset", "user_del"):  # their values are placeholders, not traits
        event["traits"], rest["properties"] = {}, properties
    else:
        event["traits"] = properties
    if (time := rest.get("#time")) is not None:
        offset = properties.get("#zone_offset", rest.get("#zone_offset"))
        event["timestamp"] = _in_utc(time, sender.zone if offset is None else _zone(offset))
    event["context"] = _context(rest, properties, sender)
    return event


def _is_id(value: Any) -> bool:
    if type(value) is str:
        return not is_blank(value)
    return isinstance(value, int | float) and not isinstance(value, bool)


def _zone(hours: Any) -> tzinfo:
    if isinstance(hours, int | float) and not isinstance(hours, bool) and abs(hours) <= 18:
        return timezone(timedelta(minutes=round(hours * 60)))
    raise Rejection("invalid_time", '"#zone_offset" must be a number of hours, from -18 to 18')


def _in_utc(time: Any, zone: tzinfo) -> str:
    with suppress(ValueError, OverflowError):
        if type(time) is str and len(time) >= _SHORTEST_TIME:
            local = datetime.fromisoformat(time)
            moment = local.replace(tzinfo=local.tzinfo or zone).astimezone(UTC)
            return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    raise Rejection("invalid_time", '"#time" must be written like 2025-01-02 08:30:00.250')


def _context(rest: Event, properties: Event, sender: Sender) -> Event:
    if rest.get("#app_id") == sender.appid:
        del rest["#app_id"]  # a write key is never forwarded
    context: Event = {CONTEXT_KEY: rest}
    if ip := rest.pop("#ip") if rest.get("#ip") else sender.ip:
        context["ip"] = ip
    # Audits tell clients apart by these.
    if type(library := properties.get("#lib")) is str:
        context["library"] = {"name": library}
        if type(version := properties.get("#lib_version")) is str:
            context["library"]["version"] = version
    if type(version := properties.get("#app_version")) is str:
        context["app"] = {"version": version}
    return context


def remainder(context: Any) -> Event:
    """What `translate` left in an event's context; empty for any other event."""
    rest = context.get(CONTEXT_KEY) if type(context) is dict else None
    return rest if type(rest) is dict else {}
