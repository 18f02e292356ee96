"""ThinkingData's receiver routes, where the appid is the write key.

Its SDKs keep a batch and send it again after any status but 200, and throw it away after a 200
whatever the `code`. So only what is on disk, if only in quarantine, is answered with a 200.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import tzinfo
from itertools import repeat

import msgspec
from aiohttp import StreamReader
from aiohttp.http import RawRequestMessage

from gateway.admission import Admission, Call
from gateway.config.model import Config
from gateway.events.body import BadBody, Parcel
from gateway.events.record import ACCEPTED, Note
from gateway.events.repair import Repairs, Steps
from gateway.events.thinkingdata.bodies import READERS, Shipment
from gateway.events.thinkingdata.records import Sender, parcel_of
from gateway.ingest.bodies import BodyReader, inflate
from gateway.ingest.intake import Entrance, Intake
from gateway.ingest.replies import PIXEL, Refusal, Reply, cannot_store, json_reply
from gateway.sources import Source

PATHS = READERS.keys()
_CALL = Call(is_batch=True)
_STORED = Reply(200, b'{"code":0}')


class Receiver:
    def __init__(self, intake: Intake, bodies: BodyReader) -> None:
        self._intake, self._bodies = intake, bodies
        self._zones: Mapping[str, tzinfo] = {}

    def configure(self, config: Config) -> None:
        self._zones = {name: source.time_zone.zone for name, source in config.sources.items()}

    async def answer(
        self, request: RawRequestMessage, stream: StreamReader, path: str, ip: str
    ) -> Reply:
        """Raises `Refusal`."""
        headers, intake = request.headers, self._intake
        shipment = await self._read(request, stream, path)
        shipment.debug = headers.get("debug") == "1"
        shipment.from_client = headers.get("client") == "1"
        repairs: Repairs = defaultdict(int)
        explains = path == "/data_debug"
        now = intake.reserve(size := len(shipment.text))
        try:
            try:
                await intake.in_turns(READERS[path](shipment, repairs))
            except BadBody as error:
                await self._keep_unusable(shipment, error, now)
                return _debug_reply(2, [error.message]) if explains else _bad(error.message)
            notes = await self._take(shipment, ip, now, repairs, explains)
        finally:
            intake.release(size)
        if explains:
            return _explain(notes[0]) if notes else _debug_reply(0, [])
        if notes and shipment.debug:
            return _bad(notes[0].why)
        return PIXEL if headers.get("Accept", "").startswith("image/") else _STORED

    async def _read(self, request: RawRequestMessage, stream: StreamReader, path: str) -> Shipment:
        headers = request.headers
        if request.method != "POST" and (request.method, path) != ("GET", "/sync_js"):
            raise Refusal(405, "wrong_method", "send records here with POST")
        body = await self._bodies.read(stream, headers.get("Content-Length", ""))
        if not body:  # a browser's image or beacon has its form in the address
            query = request.path.partition("?")[2]
            return Shipment(query.encode(errors="surrogateescape"), headers.get("appid"))
        encoding = headers.get("Content-Encoding") or headers.get("compress", "")
        text = body if encoding.lower() == "none" else inflate(body, encoding)
        return Shipment(text, headers.get("appid"), headers.get("Content-Type", ""))

    async def _keep_unusable(self, shipment: Shipment, error: BadBody, now: int) -> None:
        if error.too_large:
            raise Refusal(413, error.code, error.message)
        if (appid := shipment.owner()) is None:
            raise Refusal(400, error.code, error.message)
        entrance = self._enter(appid)
        if not shipment.dry_run:
            await self._intake.keep_unusable(shipment.text, entrance, error, now)

    def _enter(self, appid: str | None) -> Entrance:
        if appid is None:
            raise Refusal(401, "missing_write_key", "there is no appid; send a write key as that")
        return self._intake.enter(appid)

    async def _take(
        self, shipment: Shipment, ip: str, now: int, repairs: Repairs, explains: bool
    ) -> list[Note]:
        """Returns notes on malformed records; if it `explains`, on violating ones too."""
        intake, notes = self._intake, list[Note]()
        # Every appid is checked first, so that a refusal leaves nothing stored.
        entrances, zones = [self._enter(appid) for appid in shipment.records], self._zones
        for entrance, (appid, records) in zip(entrances, shipment.records.items(), strict=True):
            sender = Sender(str(appid), zones[entrance.source.name], ip * shipment.from_client)
            parcel = await intake.in_turns(parcel_of(records, sender, repairs))
            parcel.sent_at = shipment.sent_at
            if explains:
                notes += await intake.in_turns(_rehearse(entrance.source, parcel))
            else:
                notes += (parcel.malformed or {}).values()
            if shipment.dry_run:
                continue
            admission = Admission(entrance.source, parcel, _CALL, now, repeat(ip), repairs)
            if not await intake.store(entrance.route, admission):
                raise cannot_store()
        return notes


def _rehearse(source: Source, parcel: Parcel) -> Steps[list[Note]]:
    """What admission would say, with nothing stored or counted."""
    admission = Admission(
        source.unheard(), parcel, _CALL, 0, repeat(""), defaultdict(int), writes=False
    )
    notes: list[Note] = []
    for records, _ in admission.in_steps():
        notes += records.notes.values()
        yield
    return notes


def _explain(note: Note) -> Reply:
    if note.outcome != ACCEPTED:
        return _debug_reply(2, [note.why])
    violations = msgspec.json.decode(note.violations)
    reasons = (f"{one['meta'].get('instancePath', '')} {one['message']}" for one in violations)
    return _debug_reply(1, list(map(str.lstrip, reasons)))


def _debug_reply(level: int, reasons: list[str]) -> Reply:
    return json_reply({"errorLevel": level} | ({"errorReasons": reasons} if reasons else {}))


def _bad(message: str) -> Reply:
    return json_reply({"code": -1, "msg": message})
