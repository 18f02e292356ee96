import json

import pytest

from tests.catalog.conftest import SHOP, Admin


class Shell:
    """Runs the real CLI against a running gateway, and asserts each exit status."""

    def __init__(self, gateway):
        self.gateway = gateway

    async def __call__(self, *arguments, status=0):
        """Standard output, or standard error if the command is meant to fail."""
        done = await self.gateway.cli(*arguments)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if status else done.stdout

    async def json(self, *arguments):
        return json.loads(await self(*arguments, "--json"))


@pytest.fixture
async def run(gateway):
    return Shell(await gateway.start())


@pytest.fixture
def api(gateway, receiver):
    return Admin(gateway, receiver)


@pytest.fixture
def shop_file(tmp_path):
    (path := tmp_path / "shop.yaml").write_text(SHOP)
    return path
