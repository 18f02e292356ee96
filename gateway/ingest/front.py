"""The public side of the gateway, put together: in the only process, or in each worker."""

from collections.abc import Mapping
from contextlib import AsyncExitStack

from aiohttp import web

from gateway.config.load import Setup
from gateway.ingest.intake import Intake
from gateway.ingest.listener import Listener
from gateway.ingest.routes import Routes
from gateway.ingest.storage import Storage
from gateway.sources import Enforcement

BACKLOG = 4096


class Front:
    def __init__(self, storage: Storage, setup: Setup) -> None:
        self._config = setup.config
        self._intake = Intake(storage)
        self._routes = Routes(self._intake, storage, setup)
        self.listener = Listener(self._routes, setup.config.keepalive_timeout)

    async def configure(self, setup: Setup, enforcements: Mapping[str, Enforcement]) -> None:
        self._routes.configure(setup)
        self._intake.configure(setup.config, enforcements)

    async def open(self, stack: AsyncExitStack) -> web.ServerRunner:
        """Ready `listener` for connections, leaving on `stack` how to drain them."""
        runner = web.ServerRunner(self.listener, shutdown_timeout=self._config.shutdown_timeout / 4)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        stack.callback(setattr, self._intake, "closing", True)
        return runner

    async def listen(self, stack: AsyncExitStack) -> None:
        runner, address = await self.open(stack), self._config.listen
        await web.TCPSite(runner, address.host, address.port, backlog=BACKLOG).start()
