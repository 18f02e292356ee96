"""Sends one message when an alert starts and one when it ends, across restarts and outages."""

import asyncio
import html
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec.structs import replace

from gateway.alerts import audited
from gateway.alerts.conditions import Alert, Conditions, Ledger
from gateway.config.model import Alerts, Channel, WebhookConfig
from gateway.config.units import Duration
from gateway.delivery.courier import backoff
from gateway.delivery.destination import Answer, Delivered, Refused
from gateway.delivery.http import Poster
from gateway.events.times import format_time
from gateway.logs import Throttle
from gateway.quality.auditor import Auditor
from gateway.store.database import StorageError
from gateway.store.objects import Objects

_MAX_UNSENT = 500  # for each channel
_TIMEOUT = Duration(10)
_KEY = ("alerts", "")


class Message(Alert, frozen=True, kw_only=True):
    state: Literal["started", "ended", "test"]
    time: str


class _State(msgspec.Struct):
    active: dict[str, Alert] = {}
    unsent: dict[str, list[Message]] = {}  # by channel


class Alerter:
    def __init__(
        self,
        objects: Objects,
        auditor: Auditor,
        ledger: Callable[[], Awaitable[Ledger]],
        clock: Callable[[], int],
    ) -> None:
        self._objects, self._auditor, self._ledger, self._clock = objects, auditor, ledger, clock
        self._config, self._state, self._started = Alerts(), _State(), clock()
        self._conditions = Conditions(self._started)
        self._retries: dict[str, tuple[int, float]] = {}  # by channel: failures, and when to go on
        self._throttle = Throttle()

    @property
    def active(self) -> list[Alert]:
        return list(self._state.active.values())

    def configure(self, config: Alerts) -> None:
        self._config, self._auditor.pause = config, int(config.silent_after * 1000)
        # A violation must reach the file while it still counts as new.
        self._auditor.save_within(min(config.every, config.quiet_after / 3))

    async def open(self) -> None:
        if saved := await self._objects.get(*_KEY):
            self._state = msgspec.json.decode(saved, type=_State)

    async def watch_forever(self) -> None:
        while True:
            try:
                await self.check()
            except Exception as error:  # not even a fault of ours here may stop ingest
                self._throttle.warn("crash", "alerts could not be checked", exc_info=error)
            await asyncio.sleep(self._config.every)

    async def check(self) -> None:
        config, state, ledger = self._config, self._state, await self._ledger()
        before, now = msgspec.json.encode(state), self._clock()
        found = await self._audited(now, set(ledger["sources"]))
        found += self._conditions.holding(config, now, ledger, state.active)
        holding, at = {alert.id: alert for alert in found}, format_time(now)
        ended = [state.active.pop(id_) for id_ in list(state.active) if id_ not in holding]
        ended = [alert for alert in ended if alert.kind not in config.mute]
        started = [replace(a, since=at) for id_, a in holding.items() if id_ not in state.active]
        state.active |= {alert.id: alert for alert in started}
        messages = [_message(a, "ended", at) for a in ended] + [
            _message(a, "started", at) for a in started
        ]
        state.unsent = {
            name: [*state.unsent.get(name, ()), *messages][-_MAX_UNSENT:]
            for name in config.channels
        }
        await asyncio.gather(*(self._flush(*pair) for pair in config.channels.items()))
        if (after := msgspec.json.encode(state)) != before:
            with suppress(StorageError):
                await self._objects.save({_KEY: after})

    async def _audited(self, now: int, sources: set[str]) -> list[Alert]:
        """The audit is made to save early only to confirm that an alert starts or ends."""
        held = {alert.id: alert for alert in self.active if alert.kind in audited.KINDS}
        about = (self._config, now, self._started, sources, held.keys())
        try:
            is_behind = self._auditor.behind
            found = await self._auditor.db.run(audited.holding, *about)
            if is_behind and {alert.id for alert in found} != held.keys():
                await self._auditor.catch_up()
                return await self._auditor.db.run(audited.holding, *about)
        except StorageError:  # the disk's own alert matters most now
            return list(held.values())
        return found

    async def _flush(self, name: str, channel: Channel) -> None:
        unsent, (failures, due) = self._state.unsent[name], self._retries.get(name, (0, 0))
        while unsent and time.monotonic() >= due:
            if not isinstance(answer := await _send(channel, unsent[0]), Delivered):
                self._throttle.warn(
                    name, "an alert was not sent", channel=name, cause=answer.reason
                )
            if isinstance(answer, Delivered | Refused):
                del unsent[0]
                self._retries.pop(name, None)
            else:
                due = time.monotonic() + max(backoff(failures), answer.retry_after, 0.01)
                self._retries[name] = failures + 1, due

    async def test(self) -> dict[str, str]:
        """Sends each channel a message, and says how that went."""
        alert = Alert(id="test", kind="new_violation", subject="", text="alerts reach this channel")
        message, channels = (
            _message(alert, "test", format_time(self._clock())),
            self._config.channels,
        )
        answers = await asyncio.gather(*(_send(channel, message) for channel in channels.values()))
        words = ("ok" if isinstance(answer, Delivered) else answer.reason for answer in answers)
        return dict(zip(channels, words, strict=True))


def _message(alert: Alert, state: Literal["started", "ended", "test"], at: str) -> Message:
    return Message(**msgspec.structs.asdict(alert), state=state, time=at)


async def _send(channel: Channel, message: Message) -> Answer:
    body: object = message
    if channel.type == "slack":
        word = {"started": "Alert", "ended": "Resolved", "test": "Test"}[message.state]
        text = html.escape(f"{word}: {message.text}", quote=False)
        body = {"text": text, "mrkdwn": False, "parse": "none", "unfurl_links": False}
    poster = Poster(WebhookConfig(url=channel.url, headers=channel.headers, timeout=_TIMEOUT))
    try:
        return await poster.post(channel.url, msgspec.json.encode(body), {})
    finally:
        await poster.close()
