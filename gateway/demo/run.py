"""Runs a gateway, its destinations and its traffic in one process, on a temporary folder."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import yaml
from aiohttp import web

from gateway import server
from gateway.admin.token import read_token
from gateway.config.load import Setup
from gateway.config.model import Config
from gateway.demo import destinations
from gateway.demo.story import Clock, Stopping, Story

_HOST = "127.0.0.1"

OnReady = Callable[[Config, str], None]  # also given a token that signs in


async def run(port: int, admin_port: int, on_ready: OnReady) -> None:
    """Until SIGTERM or SIGINT. A port of 0 is any that is free."""
    clock, loop = Clock(), asyncio.get_running_loop()
    started: asyncio.Future[Setup] = loop.create_future()
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="gateway-demo-")))
        tools = web.AppRunner(destinations.make_app(clock), access_log=None, shutdown_timeout=0.1)
        await tools.setup()
        stack.push_async_callback(tools.cleanup)
        await web.TCPSite(tools, _HOST, 0).start()
        config_path = _furnish(folder, port, admin_port, tools_port=tools.addresses[0][1])
        telling = asyncio.create_task(_tell(started, clock, on_ready))
        try:
            await server.serve(config_path, started.set_result, clock)
        finally:
            telling.cancel()
            with suppress(asyncio.CancelledError):
                await telling


def _furnish(folder: Path, port: int, admin_port: int, tools_port: int) -> Path:
    config = yaml.safe_load((files("gateway.demo") / "gateway.yaml").read_bytes())
    with socket.create_server((_HOST, 0)) as one, socket.create_server((_HOST, 0)) as other:
        config["listen"] = f"{_HOST}:{port or one.getsockname()[1]}"
        config["admin_listen"] = f"{_HOST}:{admin_port or other.getsockname()[1]}"
    for name, destination in config["destinations"].items():
        destination["url"] = f"http://{_HOST}:{tools_port}/{name}"
    for plan in ("shop.yaml", "mobile.yaml"):
        (folder / plan).write_bytes((files("gateway") / "starter" / plan).read_bytes())
    (path := folder / "gateway.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return path


async def _tell(started: asyncio.Future[Setup], clock: Clock, on_ready: OnReady) -> None:
    config = (await started).config
    # Closing the terminal must end a demo, where it would only reload a server.
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, _stop)
    try:
        async with aiohttp.ClientSession() as http:
            story = Story(http, config, clock, read_token(Path(config.data_dir), os.environ))
            on_ready(config, await story.play_history())
            await story.go_on_forever()
    except Stopping:
        _stop()
    except Exception:
        _stop()
        raise


def _stop() -> None:
    signal.raise_signal(signal.SIGTERM)
