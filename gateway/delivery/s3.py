"""Puts gzipped JSON Lines into a bucket. An object is named after its batch, so a retry only
writes the same bytes over it.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

import boto3
import msgspec
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from isal import igzip

from gateway.config.model import S3Config
from gateway.delivery.destination import Answer, Batch, Checked, Delivered, Unavailable
from gateway.delivery.threads import in_thread
from gateway.events.record import split_lines


class _Received(msgspec.Struct, gc=False):
    receivedAt: str


_decode_lines = msgspec.json.Decoder(_Received).decode_lines


def by_day(batch: Batch) -> dict[str, list[bytes | bytearray]]:
    """By the day of arrival, since a sender's own times could make any number of partitions."""
    found: defaultdict[str, list[bytes | bytearray]] = defaultdict(list)
    for lines in batch.chunks:
        days = [event.receivedAt[:10] for event in _decode_lines(lines)]
        if len(set(days)) == 1:
            found[days[0]].append(lines)
        else:
            for day, line in zip(days, split_lines(lines), strict=True):
                found[day].append(line)
    return found


class S3:
    def __init__(self, config: S3Config) -> None:
        self._config = config
        self._prefix = f"{prefix}/" if (prefix := config.prefix.strip("/")) else ""

    @cached_property
    def _client(self) -> Any:
        config = self._config
        return boto3.Session().client(
            "s3",
            endpoint_url=config.endpoint,
            region_name=config.region or None,
            aws_access_key_id=config.access_key_id or None,
            aws_secret_access_key=config.secret_access_key or None,
            config=Config(
                connect_timeout=config.timeout,
                read_timeout=config.timeout,
                retries={"total_max_attempts": 1},  # the courier retries
                request_checksum_calculation="when_required",  # not every store knows the new ones
            ),
        )

    async def send(self, batch: Batch) -> Answer:
        return await self._attempt(lambda: self._put(batch))

    async def check(self) -> Checked:
        answer = await self._attempt(self._rehearse)
        if isinstance(answer, Delivered):
            return Checked(True, "started an upload, and aborted it")
        return Checked(False, answer.reason)

    async def _attempt(self, work: Callable[[], None]) -> Delivered | Unavailable:
        """A store does not read what it is given, so no failure is an event's fault."""
        try:
            await in_thread(work)
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            return Unavailable(f"S3 {code[:60]} in {error.operation_name}")
        except (BotoCoreError, ValueError) as error:  # the latter, for an endpoint that it refuses
            self._disconnect()  # a new client looks for credentials again
            return Unavailable(f"S3 {type(error).__name__}")
        return Delivered()

    def _put(self, batch: Batch) -> None:
        for day, chunks in by_day(batch).items():
            self._client.put_object(
                Bucket=self._config.bucket,
                Key=f"{self._prefix}date={day}/{batch.id}.jsonl.gz",
                Body=igzip.compress(b"".join(chunks), 2, mtime=0),
                ContentType="application/gzip",
            )

    def _rehearse(self) -> None:
        """Starting an upload takes the right to put an object, and makes none."""
        try:
            self._client.head_bucket(Bucket=self._config.bucket)  # some stores would create it
        except ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] != 403:  # may write, not list
                raise
        place = {"Bucket": self._config.bucket, "Key": f"{self._prefix}connection-test"}
        upload = self._client.create_multipart_upload(**place)
        self._client.abort_multipart_upload(UploadId=upload["UploadId"], **place)

    def _disconnect(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()

    async def close(self) -> None:
        self._disconnect()
