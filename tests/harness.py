"""A real gateway process and a recording destination, both on loopback."""

import asyncio
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiohttp import web

ROOT = Path(__file__).parent.parent
KEY = "test-key"
TOKEN = "test-admin-token"
COMMAND = [sys.executable, "-m", "gateway"]
PATIENCE = 60  # seconds; only a failing test waits this long

_ids = itertools.count()
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
# Below the range that the system hands out itself, so that a restart finds its port still free.
_ports = itertools.count(os.getpid() * 7919 + _WORKER * 500)


def free_port():
    while True:
        port = 10_000 + next(_ports) % 20_000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def track(name="Order Completed", user="u1", **properties):
    return {
        "type": "track",
        "event": name,
        "userId": user,
        "messageId": f"m{next(_ids)}",
        "properties": properties,
    }


def strict_json(text):
    """Parses as the pickiest consumer would: UTF-8, no NaN, no half of a surrogate pair."""

    def refuse(constant):
        raise ValueError(constant)

    value = json.loads(text.decode(), parse_constant=refuse)
    json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    return value


async def until(condition, what="the condition"):
    """Waits for `condition`, which may be a coroutine function, and returns its value."""
    deadline = time.monotonic() + PATIENCE
    while True:
        value = condition()
        if value := (await value if asyncio.iscoroutine(value) else value):
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await asyncio.sleep(0.01)


def run_cli(*arguments, env=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
        **options,
    )


@dataclass
class Delivery:
    path: str
    headers: dict
    body: bytes
    events: list
    status: int = 200


class Receiver:
    """A webhook. `answer` is a status, or a function from a `Delivery` to a status or response."""

    def __init__(self):
        self.answer = 200
        self.attempts = []
        self.events = []  # those that were answered with a 2xx
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"

    async def _receive(self, request):
        body = await request.read()
        value = strict_json(body)
        delivery = Delivery(request.path, request.headers, body, value.get("batch", [value]))
        self.attempts.append(delivery)
        answer = self.answer(delivery) if callable(self.answer) else self.answer
        answer = await answer if asyncio.iscoroutine(answer) else answer
        response = web.Response(status=answer) if isinstance(answer, int) else answer
        delivery.status = response.status
        if response.status < 300:
            self.events += delivery.events
        return response

    @property
    def ids(self):
        return [event["messageId"] for event in self.events]

    async def wait_for(self, count):
        await until(lambda: len(self.events) >= count, f"{count} events")
        return self.events

    async def start(self):
        app = web.Application(client_max_size=1 << 30)
        app.router.add_route("*", "/{path:.*}", self._receive)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()

    async def stop(self):
        await self._runner.cleanup()


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Gateway:
    """Edit `config`, `source` and `destination`, then `start` it."""

    def __init__(self, folder, receiver, http):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.http, self.process = folder, http, None
        self.port, admin_port = free_port(), free_port()
        self.url, self.admin_url = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{admin_port}"
        self.source = {"write_key": KEY, "destinations": ["hook"]}
        self.destination = {"type": "webhook", "url": receiver.url, "batch_wait": "1ms"}
        self.config = {
            "listen": f"127.0.0.1:{self.port}",
            "admin_listen": f"127.0.0.1:{admin_port}",
            "sources": {"shop": self.source},
            "destinations": {"hook": self.destination},
        }
        self.config_path, self.data = folder / "gateway.yaml", folder / "data"
        self.env = {"GATEWAY_ADMIN_TOKEN": TOKEN}

    def use_plan(self, plan, **settings):
        """`plan` is YAML text, or a value to write as JSON."""
        name = "plan.yaml" if isinstance(plan, str) else "plan.json"
        (self.folder / name).write_text(plan if isinstance(plan, str) else json.dumps(plan))
        self.source |= {"plan": name, "settings": settings}

    def write_config(self):
        self.config_path.write_text(json.dumps(self.config, indent=1))

    @property
    def log(self):
        return (self.folder / "log").read_text()

    async def start(self, **options):
        self.write_config()
        with (self.folder / "log").open("ab") as log, (self.folder / "out").open("ab") as out:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", "--config", self.config_path],
                env=os.environ | self.env,
                stdout=out,
                stderr=log,
                **options,
            )
        await until(self._listens, "the gateway to start")
        return self

    async def _listens(self):
        assert self.process.poll() is None, self.log
        try:
            return await self.request("GET", "/health")
        except aiohttp.ClientError:
            return None

    async def reload(self):
        before = self.log.count("reloaded")
        self.write_config()
        self.process.send_signal(signal.SIGHUP)
        await until(lambda: self.log.count("reloaded") > before, "the reload")

    async def stop(self):
        self.process.terminate()
        await until(lambda: self.process.poll() is not None, "the gateway to stop")
        assert self.process.returncode == 0, self.log

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    async def request(self, method, path, **options):
        url = path if "://" in path else self.url + path
        async with self.http.request(method, url, allow_redirects=False, **options) as reply:
            return Answer(reply.status, reply.headers, await reply.read())

    async def post(self, path, body, key=KEY, headers=None):
        """`body` is bytes, or a value to send as JSON."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        basic = {"Authorization": aiohttp.encode_basic_auth(key)} if key else {}
        return await self.request("POST", path, data=data, headers=basic | (headers or {}))

    async def send(self, *events, key=KEY):
        answer = await self.post("/v1/batch", {"batch": events}, key)
        assert answer.status == 200, answer.body

    async def admin(self, method, path, **options):
        headers = {"Authorization": f"Bearer {TOKEN}"} | options.pop("headers", {})
        return await self.request(method, self.admin_url + path, headers=headers, **options)

    async def ledger(self):
        ledger = (await self.admin("GET", "/v2/ledger")).json
        outcomes = ("accepted", "duplicate", "dropped", "rejected")
        assert ledger["received"] == sum(ledger[outcome] for outcome in outcomes)
        assert all(fates["pending"] >= 0 for fates in ledger["destinations"].values())
        return ledger

    async def settled(self):
        """The ledger, once nothing is pending."""

        async def check():
            ledger = await self.ledger()
            return not any(fates["pending"] for fates in ledger["destinations"].values()) and ledger

        return await until(check, "delivery to finish")

    async def cli(self, *arguments):
        command = (*arguments, "--config", self.config_path)
        return await asyncio.to_thread(run_cli, *command, env=self.env)
