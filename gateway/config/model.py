"""The keys of gateway.yaml. docs/configuration.md explains them."""

import base64
import binascii
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta

from gateway.config.trackers import Tracker
from gateway.config.units import Address, Duration, Network, Size, TimeZone, Url, Workers
from gateway.events.record import EventType
from gateway.validation.settings import Settings

AlertKind = Literal[
    "new_violation",
    "violation_rate",
    "silent_event",
    "destination_failing",
    "destination_lagging",
    "disk_filling",
]


class SigningSecret(bytes):
    """A Standard Webhooks secret, decoded."""

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            key = base64.b64decode(text.removeprefix("whsec_"), validate=True)
        except (binascii.Error, ValueError):
            key = b""
        if not 24 <= len(key) <= 64:
            fix = 'make one with: echo "whsec_$(openssl rand -base64 32)"'
            raise ValueError("a secret is whsec_ and the base64 of 24 to 64 bytes", fix)
        return cls(key)


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    types: tuple[EventType, ...] = ()
    events: tuple[str, ...] = ()


BatchSize = Annotated[int, Meta(ge=1, le=50_000)]


class DestinationConfig(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    include: Selection = Selection()
    exclude: Selection = Selection()
    integration: str = ""  # its key in an event's `integrations`; by default, its name
    annotations: bool = True
    pii: Literal["keep", "hash", "remove"] = "keep"
    pii_key: str = ""
    batch_size: BatchSize = 1000
    batch_bytes: Size = Size(1_000_000)
    batch_wait: Duration = Duration(0.05)


class HttpConfig(DestinationConfig, frozen=True, kw_only=True):
    url: Url
    headers: dict[str, str] = {}
    gzip: bool = False
    timeout: Duration = Duration(30)
    lanes: Annotated[int, Meta(ge=1, le=64)] = 1


class WebhookConfig(HttpConfig, frozen=True, kw_only=True, tag="webhook"):
    batch: bool = True
    secret: tuple[SigningSecret, ...] = ()


class RelayConfig(HttpConfig, frozen=True, kw_only=True, tag="relay"):
    vendor: Literal["rudderstack", "segment", "gateway"]
    write_keys: dict[str, str] = {}  # by source; by default, the source's own


class FileConfig(DestinationConfig, frozen=True, kw_only=True, tag="file"):
    path: str
    rotate_size: Size = Size(100_000_000)
    rotate_every: Duration = Duration(86400)


class StdoutConfig(DestinationConfig, frozen=True, kw_only=True, tag="stdout"):
    pass


class ExtraConfig(DestinationConfig, frozen=True, kw_only=True):
    """Of a destination whose client is an optional extra."""

    timeout: Duration = Duration(30)
    batch_size: BatchSize = 5000
    batch_bytes: Size = Size(5_000_000)


class Tls(msgspec.Struct, frozen=True, kw_only=True):
    enabled: bool = False
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    key_password: str = ""


class Sasl(msgspec.Struct, frozen=True, kw_only=True):
    mechanism: Literal["plain", "scram-sha-256", "scram-sha-512"] = "plain"
    username: str
    password: str


class KafkaConfig(ExtraConfig, frozen=True, kw_only=True, tag="kafka"):
    brokers: tuple[str, ...]
    topic: str
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "lz4"
    tls: Tls = Tls()
    sasl: Sasl | None = None
    properties: dict[str, str] = {}


class PostgresConfig(ExtraConfig, frozen=True, kw_only=True, tag="postgres"):
    url: str
    table: str = "events"


class S3Config(ExtraConfig, frozen=True, kw_only=True, tag="s3"):
    bucket: str
    prefix: str = ""
    region: str = ""
    endpoint: Url | None = None
    access_key_id: str = ""
    secret_access_key: str = ""
    batch_size: BatchSize = 50_000
    batch_bytes: Size = Size(32_000_000)
    batch_wait: Duration = Duration(10)


AnyDestination = (
    WebhookConfig
    | RelayConfig
    | FileConfig
    | StdoutConfig
    | KafkaConfig
    | PostgresConfig
    | S3Config
)


class SdkSettingsFiles(msgspec.Struct, frozen=True, kw_only=True):
    rudderstack: str = ""
    segment: str = ""


class SourceConfig(msgspec.Struct, frozen=True, kw_only=True):
    write_keys: tuple[str, ...] = msgspec.field(default=(), name="write_key")
    enabled: bool = True
    rate_limit: Annotated[int, Meta(ge=1, le=1_000_000_000)] | None = None  # events a second
    rate_burst: Annotated[int, Meta(ge=1, le=1_000_000_000)] | None = None
    plan: str = ""
    settings: Settings = Settings()
    destinations: tuple[str, ...] = ()
    time_zone: TimeZone = TimeZone("+00:00")
    sdk_settings: SdkSettingsFiles = SdkSettingsFiles()

    @property
    def write_key(self) -> str:
        """The one that snippets show and relays send."""
        return self.write_keys[0] if self.write_keys else ""


class Deduplication(msgspec.Struct, frozen=True, kw_only=True):
    window: Duration = Duration(86400)
    max_events: Annotated[int, Meta(ge=0, le=50_000_000)] = 2_000_000


class Tracking(msgspec.Struct, frozen=True, kw_only=True):
    retention: Duration = Duration(15 * 86400)  # from when an entity was last seen
    entries: Annotated[int, Meta(ge=1, le=1000)] = 15


class Channel(msgspec.Struct, frozen=True, kw_only=True):
    type: Literal["webhook", "slack"] = "webhook"
    url: Url
    headers: dict[str, str] = {}


Share = Annotated[float, Meta(ge=0, le=1)]


class Alerts(msgspec.Struct, frozen=True, kw_only=True):
    channels: dict[str, Channel] = {}
    mute: tuple[AlertKind, ...] = ()
    every: Duration = Duration(10)
    quiet_after: Duration = Duration(3600)
    violation_rate: Share = 0.05
    rate_window: Duration = Duration(300)
    min_events: Annotated[int, Meta(ge=1)] = 100
    silent_after: Duration = Duration(3600)
    failing_for: Duration = Duration(60)
    lag: Duration = Duration(300)
    disk: Share = 0.75


class Config(msgspec.Struct, frozen=True, kw_only=True):
    listen: Address = Address("127.0.0.1:8080")
    admin_listen: Address = Address("127.0.0.1:8081")
    public_url: Url | None = None
    trusted_proxies: tuple[Network, ...] = ()
    keepalive_timeout: Duration = Duration(3630)
    read_timeout: Duration = Duration(10)
    shutdown_timeout: Duration = Duration(8)
    workers: Workers = Workers("1")
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    data_dir: str = "data"
    max_disk: Size = Size(20_000_000_000)
    retention: Duration = Duration(15 * 86400)
    deduplication: Deduplication = Deduplication()
    tracking: Tracking = Tracking()
    trackers: dict[str, Tracker] = {}
    alerts: Alerts = Alerts()
    sources: dict[str, SourceConfig] = {}
    destinations: dict[str, AnyDestination] = {}
