"""One Kafka message for each event, keyed by its user, from an idempotent producer."""

import asyncio
import logging
import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from gateway.config.model import KafkaConfig
from gateway.delivery.destination import Answer, Batch, Checked, Delivered, Refused, Unavailable
from gateway.delivery.threads import in_thread
from gateway.events.columns import cells
from gateway.events.record import split_lines

_POLL_SECONDS = 0.004
_REPORT_GRACE_SECONDS = 5  # librdkafka looks for expired messages only now and then
_ABOUT_A_MESSAGE = ("MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE", "INVALID_RECORD")
_BAD_SETTING = 'the client refuses a setting; check "tls", "sasl" and "properties"'
# librdkafka's lines quote addresses and settings, and would go to standard error as plain text.
_SILENT = logging.Logger("librdkafka", logging.CRITICAL + 1)


def client_settings(config: KafkaConfig) -> dict[str, Any]:
    tls, sasl = config.tls, config.sasl
    settings: dict[str, Any] = {
        "bootstrap.servers": ",".join(config.brokers),
        "client.id": "tracking-plan-gateway",
        "enable.idempotence": True,
        "enable.gapless.guarantee": True,  # no message overtakes one that failed
        "partitioner": "murmur2_random",  # as Java's clients do, so that topics can be joined
        "compression.type": config.compression,
        "message.timeout.ms": max(10, round(config.timeout * 1000)),
        "security.protocol": ("sasl_" if sasl else "") + ("ssl" if tls.enabled else "plaintext"),
    }
    optional = {
        "ssl.ca.location": tls.ca_file,
        "ssl.certificate.location": tls.cert_file,
        "ssl.key.location": tls.key_file,
        "ssl.key.password": tls.key_password,
    }
    if sasl:
        optional["sasl.mechanism"] = sasl.mechanism.upper()
        optional |= {"sasl.username": sasl.username, "sasl.password": sasl.password}
    return settings | {key: value for key, value in optional.items() if value} | config.properties


class Kafka:
    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._producer: Producer | None = None
        self._trouble = ""  # with a connection, which says more than the timeout that follows

    def _connect(self, more: dict[str, Any]) -> Producer:
        hooks = {"error_cb": self._note_trouble, "logger": _SILENT}
        return Producer(client_settings(self._config) | hooks | more)

    def _note_trouble(self, error: KafkaError) -> None:
        if error.name() != "_ALL_BROKERS_DOWN" or not self._trouble:
            self._trouble = error.name()

    def _reason(self, name: str) -> str:
        is_vague = name in ("_MSG_TIMED_OUT", "_TIMED_OUT", "_TRANSPORT")
        return "Kafka " + ((is_vague and self._trouble) or name).lstrip("_")

    async def send(self, batch: Batch) -> Answer:
        try:
            if self._producer is None:
                self._producer = await in_thread(lambda: self._connect({}))
        except KafkaException:
            return Unavailable(_BAD_SETTING)
        producer = self._producer
        reports: list[KafkaError | None] = []
        queued, stopped_by = await self._enqueue(producer, batch, reports)
        is_usable = await self._await_reports(producer, reports, queued)
        errors = [report.name() for report in reports if report is not None]
        if len(reports) < queued:
            errors.append("_TIMED_OUT")
        if not is_usable or stopped_by not in ("", "_QUEUE_FULL", *_ABOUT_A_MESSAGE):
            del producer
            await self.close()
        if refusal := next((name for name in errors if name in _ABOUT_A_MESSAGE), ""):
            return Refused(self._reason(refusal))
        if errors:
            return Unavailable(self._reason(errors[0]))
        if stopped_by in ("_QUEUE_FULL", *_ABOUT_A_MESSAGE):  # a smaller batch may fit
            return Refused(self._reason(stopped_by), certain=stopped_by != "_QUEUE_FULL")
        if stopped_by:
            return Unavailable(self._reason(stopped_by))
        self._trouble = ""
        return Delivered()

    async def _enqueue(
        self, producer: Producer, batch: Batch, reports: list[KafkaError | None]
    ) -> tuple[int, str]:
        """How many messages the producer took, and the error that kept it from taking more."""

        def report(error: KafkaError | None, _: object) -> None:
            reports.append(error)

        produce, topic, queued = producer.produce, self._config.topic, 0
        try:
            for lines, source, users in zip(batch.chunks, batch.sources, batch.users, strict=True):
                headers: Any = [("source", source.encode())]
                for line, user in zip(split_lines(lines), cells(users), strict=True):
                    produce(topic, line[:-1], user, on_delivery=report, headers=headers)
                    queued += 1
                    if not queued % 1000:
                        await asyncio.sleep(0)
        except KafkaException as error:
            return queued, error.args[0].name()
        except BufferError:
            return queued, "_QUEUE_FULL"
        return queued, ""

    async def _await_reports(
        self, producer: Producer, reports: list[KafkaError | None], queued: int
    ) -> bool:
        """Whether the producer can be used again.

        Polls on the loop: on a thread, each report would wait its turn for the interpreter.
        """
        deadline = time.monotonic() + self._config.timeout + _REPORT_GRACE_SECONDS
        is_usable = True
        while len(reports) < queued:
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_POLL_SECONDS)
            try:
                producer.poll(0)
            except KafkaException:  # fatal, yet the reports that say why are still to come
                is_usable = False
        return is_usable

    async def check(self) -> Checked:
        return await in_thread(self._look_for_topic)

    def _look_for_topic(self) -> Checked:
        try:
            producer = self._connect({"allow.auto.create.topics": False})
        except KafkaException:
            return Checked(False, _BAD_SETTING)
        name = self._config.topic
        try:
            topic = producer.list_topics(name, timeout=self._config.timeout).topics[name]
        except KafkaException as error:
            producer.poll(0)
            return Checked(False, self._reason(error.args[0].name()))
        if topic.error is not None:
            return Checked(False, self._reason(topic.error.name()))
        return Checked(True, f"found the topic; partitions: {len(topic.partitions)}")

    async def close(self) -> None:
        if self._producer is not None:
            last_reference, self._producer = [self._producer], None
            # Freeing a producer waits for its threads, which may be looking up a name.
            await in_thread(lambda: last_reference.pop().purge(blocking=False))
