"""Checks the settings of the destinations whose clients are optional extras."""

import re
import shlex
import sys
from collections.abc import Iterator
from importlib.util import find_spec

from gateway.config.model import ExtraConfig, KafkaConfig, PostgresConfig, S3Config
from gateway.documents.problems import Place

Finding = tuple[Place, str, str]  # where in the destination, the cause and the fix

_CLIENTS = {"kafka": "confluent_kafka", "postgres": "psycopg", "s3": "boto3"}
_BROKER = re.compile(r"(\[[\da-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?")
# What the delivery guarantees rest on, under each of librdkafka's names for it.
_FIXED_PROPERTIES = (
    "acks",
    "request.required.acks",
    "enable.idempotence",
    "delivery.report.only.error",
    "transactional.id",
    "message.timeout.ms",
    "delivery.timeout.ms",
)


def problems(config: ExtraConfig) -> Iterator[Finding]:
    kind = str(config.__struct_config__.tag)
    if find_spec(_CLIENTS[kind]) is None:
        fix = shlex.join([sys.executable, "-m", "pip", "install", f"tracking-plan-gateway[{kind}]"])
        yield ("type",), f'the "{kind}" extra is not installed', fix
    match config:
        case KafkaConfig():
            yield from _kafka(config)
        case PostgresConfig():
            yield from _postgres(config)
        case S3Config():
            yield from _s3(config)


def _kafka(config: KafkaConfig) -> Iterator[Finding]:
    if not all(_BROKER.fullmatch(b.strip()) for b in ",".join(config.brokers).split(",")):
        yield ("brokers",), "these are not addresses", "write them like [kafka1:9092, kafka2:9092]"
    if not re.fullmatch(r"[\w.-]{1,249}", config.topic, re.ASCII):
        fix = "use up to 249 letters, digits, dots, dashes and underscores"
        yield ("topic",), "this is not a topic's name", fix
    tls = config.tls
    if not tls.enabled and (tls.ca_file or tls.cert_file or tls.key_file):
        yield ("tls",), "it names files, but is off", 'add "enabled: true"'
    if bool(tls.cert_file) != bool(tls.key_file):
        yield ("tls",), '"cert_file" and "key_file" go together', "give both, or neither"
    for name in config.properties:
        if name.removeprefix("topic.") in _FIXED_PROPERTIES:
            yield ("properties", name), "the gateway sets this itself", "remove it"


def _postgres(config: PostgresConfig) -> Iterator[Finding]:
    if not config.url.startswith(("postgresql://", "postgres://")):
        fix = "write it like postgresql://user:password@host/database"
        yield ("url",), "this is not a PostgreSQL address", fix
    if not re.fullmatch(r"(\w{1,63}\.)?\w{1,63}", config.table, re.ASCII):
        fix = "write TABLE or SCHEMA.TABLE, each of up to 63 letters, digits and underscores"
        yield ("table",), "this is not a table's name", fix


def _s3(config: S3Config) -> Iterator[Finding]:
    if not re.fullmatch(r"[\w.-]{3,255}", config.bucket, re.ASCII):
        fix = 'give the name alone, without s3://, and any folder as "prefix"'
        yield ("bucket",), "this is not a bucket's name", fix
    if bool(config.access_key_id) != bool(config.secret_access_key):
        yield (), '"access_key_id" and "secret_access_key" go together', "give both, or neither"
