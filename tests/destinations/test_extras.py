"""What is particular to Kafka, PostgreSQL and S3."""

import json
import shlex
import sys
from datetime import UTC, datetime

import duckdb
import pytest
from confluent_kafka import KafkaError

from gateway.config.load import load_setup
from gateway.delivery.destination import Batch, Delivered, Failed, Refused, Unavailable
from gateway.delivery.kinds import connect
from gateway.documents.problems import Unusable
from tests.delivery.support import PLAN, fates
from tests.harness import track

PRODUCE = 0  # the number of that request in Kafka's protocol


def only(kind):
    return pytest.mark.parametrize("target", [kind], indirect=True)


def configured(gateway):
    gateway.write_config()
    return load_setup(gateway.config_path, {}).config.destinations["hook"]


def batch_of(*events):
    stamped = ({"receivedAt": "2025-03-01T23:59:59.999Z"} | event for event in events)
    lines = "".join(json.dumps(event) + "\n" for event in stamped).encode()
    return Batch("msg_1", [lines], ["shop"], ["".join(f"{e['userId']}\n" for e in events)])


@only("kafka")
async def test_kafka_keys_by_user_and_tells_a_bad_message_from_a_missing_right(gateway, target):
    target.config["timeout"] = "60s"
    kafka, batch = connect(configured(gateway)), batch_of(track(user="é1"))

    for error, answer in (
        ("MSG_SIZE_TOO_LARGE", Refused),
        ("TOPIC_AUTHORIZATION_FAILED", Unavailable),
    ):
        target.cluster.call("push_request_errors", PRODUCE, 1, getattr(KafkaError, error))
        assert await kafka.send(batch) == answer(f"Kafka {error}")
    assert await kafka.send(batch) == Delivered()
    await kafka.close()

    [message] = target.messages()
    assert (message.key().decode(), message.headers()) == ("é1", [("source", b"shop")])


@only("kafka")
@pytest.mark.parametrize(
    "secured",
    [
        {"tls": {"enabled": True}},
        {"sasl": {"mechanism": "SCRAM-SHA-512", "username": "u", "password": "hush"}},
    ],
)
async def test_kafka_with_tls_or_sasl_never_falls_back_on_a_plain_broker(gateway, target, secured):
    target.config |= secured | {"timeout": "500ms"}

    checked = await connect(configured(gateway)).check()

    assert not checked.ok and checked.detail.startswith("Kafka ") and "hush" not in checked.detail


@only("postgres")
async def test_a_row_has_typed_columns_and_no_nul(gateway, target):
    gateway.use_plan(PLAN | {"id": "tp_1", "version": 3})
    await gateway.start()
    event = track(user="u\0", total="a\0\\\0") | {"timestamp": "2025-01-02T23:00:00+20:00"}
    await gateway.send(event)
    assert await fates(gateway) == {"delivered": 1}

    [row] = target.run("SELECT * FROM events")
    assert (row["source"], row["type"], row["event"]) == ("shop", "track", "Order Completed")
    assert (row["message_id"], row["user_id"]) == (event["messageId"], "u\ufffd")
    assert row["timestamp"] == datetime(2025, 1, 2, 3, tzinfo=UTC)
    assert (row["plan_id"], row["plan_version"]) == ("tp_1", 3)
    assert [violation["type"] for violation in row["violations"]] == ["Datatype-Mismatch"]
    assert row["payload"]["properties"] == {"total": "a\ufffd\\\ufffd"}


@only("postgres")
async def test_postgres_repeats_no_row_and_blames_no_event_for_the_table(gateway, target):
    postgres, (a, b, c) = connect(configured(gateway)), (track(), track(), track())

    for batch in (batch_of(a), batch_of(a), batch_of(a, b, b)):
        assert await postgres.send(batch) == Delivered()
    assert len(target.events()) == 2

    target.run("ALTER TABLE events ADD CHECK (false) NOT VALID")
    assert await postgres.send(batch_of(c)) == Failed("PostgreSQL CheckViolation")
    target.run("ALTER TABLE events DROP COLUMN plan_id")
    assert await postgres.send(batch_of(c)) == Unavailable("PostgreSQL UndefinedColumn")
    assert not (await postgres.check()).ok
    await postgres.close()


@only("s3")
async def test_duckdb_reads_each_event_once_in_its_day_after_a_retry(gateway, target, tmp_path):
    target.config["timeout"] = "60s"
    s3 = connect(configured(gateway))
    batch = batch_of(
        track(n=1), track(n=2) | {"receivedAt": "2025-03-02T00:00:00.000Z"}, track(n=4)
    )

    assert [await s3.send(batch), await s3.send(batch)] == [Delivered(), Delivered()]
    await s3.close()

    for key, body in target.objects().items():  # DuckDB would download an extension to read s3://
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_bytes(body)
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    files = f"read_json('{tmp_path}/{target.prefix}/*/*.jsonl.gz', hive_partitioning = true)"
    with duckdb.connect(config=offline) as database:
        days = database.sql(f"SELECT date::text, sum(properties.n) FROM {files} GROUP BY 1")
        assert dict(days.fetchall()) == {"2025-03-01": 5, "2025-03-02": 2}


@only("s3")
@pytest.mark.parametrize("wrong", [{"secret_access_key": "hush"}, {"bucket": "no-such-bucket"}])
async def test_the_s3_check_fails_on_a_wrong_key_or_bucket(gateway, target, wrong):
    target.config |= wrong

    assert not (await connect(configured(gateway)).check()).ok


async def test_a_config_lists_missing_extras_and_bad_settings(gateway, monkeypatch):
    for client in ("confluent_kafka", "psycopg", "boto3"):
        monkeypatch.setitem(sys.modules, client, None)
    tls = {"enabled": True, "ca_file": "absent.pem"}
    gateway.config["destinations"] |= {
        "a": {
            "type": "kafka",
            "brokers": [],
            "topic": "a b",
            "tls": tls,
            "properties": {"acks": 0},
        },
        "b": {"type": "postgres", "url": "mysql://u:hush@127.0.0.1/d", "table": "a;b"},
        "c": {"type": "s3", "bucket": "s3://x", "secret_access_key": "hush"},
    }

    with pytest.raises(Unusable) as caught:
        configured(gateway)

    text = str(caught.value)
    for extra in ("kafka", "postgres", "s3"):
        assert (
            f"{shlex.quote(sys.executable)} -m pip install 'tracking-plan-gateway[{extra}]'" in text
        )
    assert len(caught.value.problems) == 11 and "hush" not in text
