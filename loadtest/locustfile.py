"""A shop's traffic, as its SDKs send it. `make load` runs this against a gateway of its own."""

import gzip
import itertools
import json
import os
import random
import uuid

from locust import FastHttpUser, between, task

from loadtest import workload
from loadtest.rig import basic

AUTHORIZATION = {"Authorization": basic(os.environ.get("WRITE_KEY", "test-key"))}
ACKNOWLEDGED_FILE = os.environ.get("ACKNOWLEDGED_FILE")  # the soak checks these ids
ORIGIN = {"Origin": "https://shop.example.com"}
EVENTS = itertools.cycle([event for event, _ in workload.events(20_000, seed=7)])


def fresh(count: int) -> list[workload.Json]:
    return [next(EVENTS) | {"messageId": str(uuid.uuid4())} for _ in range(count)]


class Sender(FastHttpUser):
    abstract = True
    host = "http://127.0.0.1:8080"

    def send(
        self, path: str, value: workload.Json, headers: dict[str, str], pack: bool = False
    ) -> None:
        body = json.dumps(value).encode()
        if pack:
            body, headers = gzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}
        for _ in range(2 if random.random() < 0.01 else 1):  # a lost reply makes an SDK resend
            reply = self.client.post(path, data=body, headers=AUTHORIZATION | headers)
            if ACKNOWLEDGED_FILE and reply.status_code == 200:
                with open(ACKNOWLEDGED_FILE, "a") as file:
                    file.writelines(f"{e['messageId']}\n" for e in value.get("batch", [value]))


class Browser(Sender):
    """Fetches its settings, then sends an event for each click, and a beacon when it leaves."""

    weight = 16
    wait_time = between(0.2, 1)

    def on_start(self) -> None:
        self.client.get("/sourceConfig/", headers=AUTHORIZATION | ORIGIN)
        asking = {"Access-Control-Request-Headers": "authorization,content-type"}
        self.client.options("/v1/track", headers=ORIGIN | asking)

    @task(10)
    def click(self) -> None:
        [event] = fresh(1)
        self.send(f"/v1/{event['type']}", event, ORIGIN)

    @task
    def leave(self) -> None:
        self.send("/beacon/v1/batch", {"batch": fresh(random.randint(1, 8))}, ORIGIN)


class Phone(Sender):
    weight = 3
    wait_time = between(1, 3)

    @task
    def flush(self) -> None:
        self.send("/v1/b", {"batch": fresh(random.randint(5, 30))}, {}, pack=True)


class Backend(Sender):
    weight = 1
    wait_time = between(0.2, 0.6)

    @task
    def flush(self) -> None:
        self.send("/v1/batch", {"batch": fresh(random.randint(50, 400))}, {}, pack=True)
