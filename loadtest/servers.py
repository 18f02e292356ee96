"""Throwaway servers on loopback, for the tests and the benchmark of destinations.

Each is a context manager, and has the `config` of a destination that writes to it.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3
import confluent_kafka
import psycopg
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

Ports = Callable[[], int]

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # gateways inherit it


class Absent(Exception):
    """A server's program is not installed."""


def _program(name: str, folders: list[Path], absent: str) -> Path:
    search = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    if found := shutil.which(name, path=search):
        return Path(found).resolve()
    raise Absent(absent)


@contextmanager
def _running(
    command: list[Any], folder: Path, stop: int, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, **options)
    try:
        yield process
    finally:
        process.send_signal(stop)
        process.wait()


def _wait_for(attempt: Callable[[], object], process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            attempt()
            return
        except (psycopg.OperationalError, BotoCoreError, ClientError):
            time.sleep(0.1)
    raise RuntimeError(f"the server did not start: {log.read_text()[-2000:]}")


class Postgres:
    def __init__(self, port: int) -> None:
        self.url = f"postgresql://gateway@127.0.0.1:{port}/"
        self.config = {"type": "postgres", "url": self.url + "postgres"}

    def run(self, statement: str, database: str = "postgres") -> list[dict[str, Any]]:
        with psycopg.connect(self.url + database, autocommit=True) as connection:
            cursor = connection.cursor(row_factory=psycopg.rows.dict_row).execute(statement)
            return cursor.fetchall() if cursor.description else []


@contextmanager
def postgres(free_port: Ports) -> Iterator[Postgres]:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb = _program("initdb", debian, "PostgreSQL is not installed: apt-get install postgresql")
    with tempfile.TemporaryDirectory() as scratch:
        folder, port, user = Path(scratch), free_port(), {}
        if os.getuid() == 0:  # which PostgreSQL refuses to run as
            shutil.chown(folder, "nobody")
            user = {"user": "nobody"}
        setup = [initdb, "-Ddata", "-Ugateway", "-Atrust", "-EUTF8", "--no-locale", "--no-sync"]
        subprocess.run(setup, cwd=folder, check=True, stdout=subprocess.DEVNULL, **user)
        command = [initdb.with_name("postgres"), "-Ddata", "-h127.0.0.1", f"-p{port}", "-k", ""]
        with _running(command, folder, signal.SIGQUIT, **user) as process:
            server = Postgres(port)
            _wait_for(lambda: server.run("SELECT 1"), process, folder / "log")
            yield server


class Seaweed:
    KEY, SECRET = "test-access-key", "test-secret-key"

    def __init__(self, port: int, process: subprocess.Popen[bytes]) -> None:
        self.process, endpoint = process, f"http://127.0.0.1:{port}"
        self.config = {
            "type": "s3",
            "bucket": "events",
            "endpoint": endpoint,
            "region": "us-east-1",
            "access_key_id": self.KEY,
            "secret_access_key": self.SECRET,
        }
        session = boto3.Session(self.KEY, self.SECRET, region_name="us-east-1")
        once = Config(retries={"total_max_attempts": 1})
        self.client = session.client("s3", endpoint_url=endpoint, config=once)

    def prepare(self) -> None:
        if not self.client.list_buckets().get("Buckets"):
            self.client.create_bucket(Bucket="events")
        for number in range(3):  # an early write stalls until the bucket's volumes are made
            self.client.put_object(Bucket="events", Key=f"ready/{number}", Body=b"x" * 4096)


@contextmanager
def seaweed(free_port: Ports) -> Iterator[Seaweed]:
    weed = _program(
        "weed",
        [Path(__file__).parent.parent / ".tools" / "bin"],
        "SeaweedFS is not installed: micromamba create -p ./.tools -c conda-forge seaweedfs",
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        keys = {"accessKey": Seaweed.KEY, "secretKey": Seaweed.SECRET}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master", "volume", "filer", "s3")
        ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        flags = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.telemetry.url": "http://127.0.0.1:1/",
            "master.electionTimeout": "1s",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.ip.bind": "127.0.0.1",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [weed, "server", *(f"-{flag}={value}" for flag, value in flags.items())]
        with _running(command, folder, signal.SIGKILL) as process:
            server = Seaweed(ports["s3.port"], process)
            _wait_for(server.prepare, process, folder / "log")
            yield server


class MockKafka:
    """librdkafka's mock cluster. The Python client has no calls to steer it, so this uses C's."""

    def __init__(self, library: ctypes.CDLL, cluster: ctypes.c_void_p) -> None:
        self._library, self._cluster = library, cluster
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        self.address = self.call("cluster_bootstraps").decode()
        self.call("topic_create", b"events", 4, 1)
        self.config = {"type": "kafka", "brokers": [self.address], "topic": "events"}

    def call(self, name: str, *arguments: Any) -> Any:
        return getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)


@contextmanager
def kafka() -> Iterator[MockKafka]:
    library = ctypes.CDLL(confluent_kafka.cimpl.__file__)  # also finds what that is linked to
    library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    error = ctypes.create_string_buffer(512)
    client = ctypes.c_void_p(library.rd_kafka_new(0, None, error, ctypes.c_size_t(512)))
    cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(client, 1))
    try:
        yield MockKafka(library, cluster)
    finally:
        library.rd_kafka_mock_cluster_destroy(cluster)
        library.rd_kafka_destroy(client)
