"""POSTs events as JSON, signed as Standard Webhooks lays down."""

import base64
import hmac
import time

from gateway.config.model import WebhookConfig
from gateway.delivery.destination import Answer, Batch
from gateway.delivery.http import Poster, batch_body


class Webhook:
    def __init__(self, config: WebhookConfig) -> None:
        self._config, self._poster = config, Poster(config)

    async def send(self, batch: Batch) -> Answer:
        body = batch_body(batch.chunks) if self._config.batch else batch.lines().rstrip()
        now = str(int(time.time()))
        headers = {"webhook-id": batch.id, "webhook-timestamp": now}
        if self._config.secret:
            signed = f"{batch.id}.{now}.".encode() + body
            digests = (hmac.digest(key, signed, "sha256") for key in self._config.secret)
            headers["webhook-signature"] = " ".join(
                f"v1,{base64.b64encode(d).decode()}" for d in digests
            )
        return await self._poster.post(self._config.url, body, headers)

    async def close(self) -> None:
        await self._poster.close()
