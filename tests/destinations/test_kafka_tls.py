"""Real TLS handshakes, with a terminator on loopback in front of the mock cluster."""

import asyncio
import shutil
import ssl
import subprocess
from contextlib import suppress

import pytest

from gateway.delivery.destination import Delivered, Unavailable
from gateway.delivery.kinds import connect
from tests.destinations.test_extras import batch_of, configured, only
from tests.harness import free_port, track, until

pytestmark = [
    only("kafka"),
    pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificates"),
]
CLIENT = {"cert_file": "client.pem", "key_file": "client.key", "key_password": "hush"}


def certify(folder, name, host, *options):
    """A self-signed certificate, which is therefore its own authority."""
    command = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}
        -addext subjectAltName=IP:{host} -keyout {name}.key -out {name}.pem"""
    subprocess.run([*command.split(), *options], cwd=folder, check=True, capture_output=True)


async def pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


def advertise(cluster, address):
    host, port = address.split(":")
    cluster.call("broker_set_host_port", 1, host.encode(), int(port))


@pytest.fixture
async def front(gateway, target):
    """Starts a terminator that shows the named certificate, and demands the client's."""
    folder, servers = gateway.folder, []
    certify(folder, "broker", "127.0.0.1", "-nodes")
    certify(folder, "misnamed", "127.0.0.2", "-nodes")
    certify(folder, "client", "127.0.0.1", "-passout", "pass:hush")

    async def relay(reader, writer):
        replies, requests = await asyncio.open_connection(*target.cluster.address.split(":"))
        await asyncio.gather(pipe(reader, requests), pipe(replies, writer))

    async def start(name):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "client.pem")
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
        port = free_port()
        servers.append(await asyncio.start_server(relay, "127.0.0.1", port, ssl=context))
        target.config["brokers"] = f"127.0.0.1:{port}"
        advertise(target.cluster, target.config["brokers"])

    yield start
    for server in servers:
        server.close()


async def test_it_delivers_with_a_private_authority_and_a_client_key(gateway, target, front):
    await front("broker")
    target.config |= {"tls": CLIENT | {"enabled": True, "ca_file": "broker.pem"}, "timeout": "60s"}
    kafka = connect(configured(gateway))

    assert (await kafka.check()).ok
    assert await kafka.send(batch_of(track())) == Delivered()
    await kafka.close()

    advertise(target.cluster, target.cluster.address)
    assert len(await asyncio.to_thread(target.events)) == 1


@pytest.mark.parametrize(
    ("shown", "tls", "reason"),
    [
        pytest.param("broker", CLIENT, "Kafka SSL", id="unknown authority"),
        pytest.param("misnamed", CLIENT | {"ca_file": "misnamed.pem"}, "Kafka SSL", id="misnamed"),
        pytest.param("broker", {"ca_file": "broker.pem"}, "Kafka ", id="no client certificate"),
        pytest.param("broker", CLIENT | {"key_password": "x"}, 'check "tls"', id="wrong password"),
    ],
)
async def test_a_failed_handshake_is_an_outage(gateway, target, front, shown, tls, reason):
    await front(shown)
    target.config |= {"tls": tls | {"enabled": True}, "timeout": "100ms"}
    kafka = connect(configured(gateway))

    async def says_why():  # an early send may time out before the handshake has failed
        answer = await kafka.send(batch_of(track()))
        assert isinstance(answer, Unavailable)
        return reason in answer.reason

    await until(says_why, reason)
    await kafka.close()
