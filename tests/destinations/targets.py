"""The far end of each type of destination: its config, what it holds, and how to take it down."""

import gzip
import json
import signal
import uuid
from contextlib import closing, contextmanager

from confluent_kafka import Consumer, TopicPartition

from tests.delivery.support import lines_of
from tests.harness import PATIENCE, track


class Target:
    poison = None  # makes an event that it can never take
    is_exactly_once = False

    def traces(self):
        """Whatever it holds, events or not."""
        return self.events()


class Webhook(Target):
    def __init__(self, receiver):
        self.receiver, self.config = receiver, {"type": "webhook", "url": receiver.url}
        receiver.answer = lambda delivery: 400 if b"poison" in delivery.body else 200

    def events(self):
        return self.receiver.events

    def poison(self):
        return track(poison=True)

    @contextmanager
    def down(self):
        working, self.receiver.answer = self.receiver.answer, 503
        yield
        self.receiver.answer = working


class Relay(Webhook):
    def __init__(self, receiver):
        super().__init__(receiver)
        self.config |= {"type": "relay", "vendor": "rudderstack"}


class File(Target):
    def __init__(self, folder):
        self.path = folder / "events" / "all.jsonl"
        self.config = {"type": "file", "path": str(self.path)}

    def events(self):
        return lines_of(self.path)

    def traces(self):
        return self.path.parent.exists()

    @contextmanager
    def down(self):
        folder = self.path.parent
        folder.mkdir(exist_ok=True)
        aside = folder.rename(folder.with_name("aside"))
        folder.touch()
        yield
        folder.unlink()
        aside.replace(folder)


class Stdout(Target):
    down = None

    def __init__(self, folder):
        self.path, self.config = folder / "out", {"type": "stdout"}

    def events(self):
        return lines_of(self.path) if self.path.exists() else []


class Kafka(Target):
    def __init__(self, cluster):
        self.cluster = cluster
        limit = {"message.max.bytes": "50000"}
        self.config = cluster.config | {"timeout": "2s", "properties": limit}

    def messages(self):
        settings = {"bootstrap.servers": self.cluster.address, "group.id": "test"}
        with closing(Consumer(settings | {"enable.auto.commit": False})) as consumer:
            partitions = [TopicPartition("events", number, 0) for number in range(4)]
            count = sum(consumer.get_watermark_offsets(p, PATIENCE)[1] for p in partitions)
            consumer.assign(partitions)
            return consumer.consume(count, PATIENCE) if count else []

    def events(self):
        return [json.loads(message.value()) for message in self.messages()]

    def poison(self):
        return track(text="x" * 60_000)

    @contextmanager
    def down(self):
        self.cluster.call("broker_set_down", 1)
        yield
        self.cluster.call("broker_set_up", 1)


class Postgres(Target):
    is_exactly_once = True

    def __init__(self, server):
        self.server, self.name = server, f"test_{uuid.uuid4().hex}"
        server.run(f"CREATE DATABASE {self.name}")
        self.config = server.config | {"url": server.url + self.name}

    def run(self, statement):
        return self.server.run(statement, self.name)

    def events(self):
        return [
            row["payload"]
            for row in self.run("SELECT payload FROM events ORDER BY xmin::text::int, ctid")
        ]

    def traces(self):
        return self.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")

    def poison(self):
        return track(beyond_numeric="1e-20000")

    @contextmanager
    def down(self):
        self.server.run(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS false")
        sessions = f"pg_stat_activity WHERE datname = '{self.name}'"
        self.server.run(f"SELECT pg_terminate_backend(pid, 60000) FROM {sessions}")
        yield
        self.server.run(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS true")


class S3(Target):
    is_exactly_once = True

    def __init__(self, server):
        self.server, self.prefix = server, uuid.uuid4().hex
        self.config = server.config | {"prefix": self.prefix, "timeout": "2s"}

    def objects(self):
        client = self.server.client
        listed = client.list_objects_v2(Bucket="events", Prefix=self.prefix).get("Contents", [])
        keys = [item["Key"] for item in listed]
        return {key: client.get_object(Bucket="events", Key=key)["Body"].read() for key in keys}

    def events(self):
        """Objects have no order of their own."""
        lines = b"".join(map(gzip.decompress, self.objects().values())).splitlines()
        return sorted(map(json.loads, lines), key=lambda event: event["receivedAt"])

    def traces(self):
        uploads = self.server.client.list_multipart_uploads(Bucket="events").get("Uploads")
        return self.objects() or uploads

    @contextmanager
    def down(self):
        self.server.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.server.process.send_signal(signal.SIGCONT)
