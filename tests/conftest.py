import aiohttp
import pytest
from hypothesis import HealthCheck, settings

from tests.harness import PATIENCE, Gateway, Receiver

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
async def make_receiver():
    receivers = []

    async def make():
        receivers.append(receiver := Receiver())
        await receiver.start()
        return receiver

    yield make
    for receiver in receivers:
        await receiver.stop()


@pytest.fixture
async def receiver(make_receiver):
    return await make_receiver()


@pytest.fixture
async def make_gateway(tmp_path):
    """Makes gateways that are not started yet. None may have crashed by the end of the test."""
    gateways = []
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(PATIENCE)) as http:

        def make(receiver):
            gateways.append(Gateway(tmp_path / f"gateway{len(gateways)}", receiver, http))
            return gateways[-1]

        yield make
        for gateway in gateways:
            gateway.kill()
    for log in (gateway.log for gateway in gateways if gateway.process):
        traces = [line for line in log.splitlines() if '"trace"' in line]
        # aiohttp also logs one for a request that is not valid HTTP.
        assert "Traceback" not in log and all("_http_parser" in line for line in traces), log


@pytest.fixture
def gateway(make_gateway, receiver):
    return make_gateway(receiver)
