import os

import pytest

from loadtest import servers
from tests.destinations import targets
from tests.harness import free_port


def serve(server):
    try:
        with server(free_port) as running:
            yield running
    except servers.Absent as absent:
        (pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip)(str(absent))


@pytest.fixture(scope="session")
def postgres_server():
    yield from serve(servers.postgres)


@pytest.fixture(scope="session")
def s3_server():
    yield from serve(servers.seaweed)


@pytest.fixture
def kafka_cluster():
    with servers.kafka() as cluster:
        yield cluster


@pytest.fixture
def target(request, gateway, receiver):
    """The far end of the gateway's one destination, whose type is the parameter."""
    fixture = request.getfixturevalue
    target = {
        "webhook": lambda: targets.Webhook(receiver),
        "relay": lambda: targets.Relay(receiver),
        "file": lambda: targets.File(gateway.folder),
        "stdout": lambda: targets.Stdout(gateway.folder),
        "kafka": lambda: targets.Kafka(fixture("kafka_cluster")),
        "postgres": lambda: targets.Postgres(fixture("postgres_server")),
        "s3": lambda: targets.S3(fixture("s3_server")),
    }[request.param]()
    target.config["batch_wait"] = "1ms"
    gateway.config["destinations"]["hook"] = target.config
    return target
