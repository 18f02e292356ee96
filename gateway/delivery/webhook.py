"""POSTs events as JSON, signed as Standard Webhooks lays down."""

import base64
import hmac
import time
import uuid

from gateway.config.model import WebhookConfig
from gateway.delivery.destination import Answer, Batch, Checked
from gateway.delivery.http import EMPTY_BATCH, Poster, batch_body, judge_empty_batch


class Webhook:
    def __init__(self, config: WebhookConfig) -> None:
        self._config, self._poster = config, Poster(config)

    async def send(self, batch: Batch) -> Answer:
        body = batch_body(batch.chunks) if self._config.batch else batch.lines().rstrip()
        return await self._post(batch.id, body)

    async def check(self) -> Checked:
        if not self._config.batch:  # it would take any body for an event
            return await self._poster.reach(self._config.url)
        return judge_empty_batch(await self._post(f"msg_{uuid.uuid4().hex}", EMPTY_BATCH))

    async def _post(self, message_id: str, body: bytes) -> Answer:
        now = str(int(time.time()))
        headers = {"webhook-id": message_id, "webhook-timestamp": now}
        if self._config.secret:
            signed = f"{message_id}.{now}.".encode() + body
            digests = (hmac.digest(key, signed, "sha256") for key in self._config.secret)
            headers["webhook-signature"] = " ".join(
                f"v1,{base64.b64encode(d).decode()}" for d in digests
            )
        return await self._poster.post(self._config.url, body, headers)

    async def close(self) -> None:
        await self._poster.close()
