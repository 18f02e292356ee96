"""From a destination's config to its implementation. An extra is imported only if it is used."""

import asyncio

from msgspec.structs import replace

from gateway.config import model
from gateway.delivery import files
from gateway.delivery.destination import Checked, Destination
from gateway.delivery.relay import Relay
from gateway.delivery.webhook import Webhook


def connect(config: model.AnyDestination) -> Destination:
    """Does no I/O: a destination that is down must not stop the gateway from starting."""
    match config:
        case model.WebhookConfig():
            return Webhook(config)
        case model.RelayConfig():
            return Relay(config)
        case model.FileConfig():
            return files.File(config)
        case model.StdoutConfig():
            return files.Stdout()
        case model.KafkaConfig():
            from gateway.delivery.kafka import Kafka

            return Kafka(config)
        case model.PostgresConfig():
            from gateway.delivery.postgres import Postgres

            return Postgres(config)
        case model.S3Config():
            from gateway.delivery.s3 import S3

            return S3(config)


async def check_all(config: model.Config, names: list[str]) -> dict[str, Checked]:
    async def check(name: str) -> Checked:
        given = config.destinations[name]
        if isinstance(given, model.RelayConfig):
            feeding = (n for n, source in config.sources.items() if name in source.destinations)
            given = replace(given, write_keys={n: given.write_keys[n] for n in feeding})
        destination = connect(given)
        try:
            return await destination.check()
        finally:
            await destination.close()

    return dict(zip(names, await asyncio.gather(*map(check, names)), strict=True))
