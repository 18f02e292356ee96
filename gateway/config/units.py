"""Sizes, durations and addresses as people write them."""

import ipaddress
import re
from datetime import datetime, tzinfo
from typing import ClassVar, Self
from zoneinfo import ZoneInfo

from yarl import URL


class _Quantity(float):
    units: ClassVar[dict[str, float]]
    example: ClassVar[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([a-z]*)", text.strip().lower())
        if not match or match[2] not in cls.units:
            cause = f'"{text}" is not a {cls.__name__.lower()}'
            raise ValueError(cause, f"write a number and its unit, like {cls.example}")
        return cls(float(match[1]) * cls.units[match[2]])


class Size(_Quantity):
    """Bytes."""

    units: ClassVar[dict[str, float]] = {"": 1, "b": 1} | {
        prefix + suffix: base**power
        for power, prefix in enumerate("kmgt", 1)
        for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
    }
    example = "500KB, 20GB or 1TiB"


class Duration(_Quantity):
    """Seconds."""

    units: ClassVar[dict[str, float]] = {"ms": 0.001} | {
        spelling: seconds
        for word, seconds in (("second", 1), ("minute", 60), ("hour", 3600), ("day", 86400))
        for spelling in (word[0], word[:3], word, word + "s")
    }
    example = "200ms, 30s, 24h or 15d"


class Address(str):
    """HOST:PORT to listen on."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:(\[[\da-fA-F:.]+\]|[\w.-]+):)?(\d{1,5})", text)
        if not match or not 0 < int(match[2]) < 65536:
            fix = "write HOST:PORT, like 127.0.0.1:8080, or 0.0.0.0:8080 for all interfaces"
            raise ValueError(f'"{text}" is not an address', fix)
        return cls(f"{match[1] or '127.0.0.1'}:{match[2]}")

    @property
    def host(self) -> str:
        return self.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.rpartition(":")[2])

    @property
    def local_url(self) -> str:
        """Where a client on this machine reaches it."""
        return "http://" + re.sub(r"^(0\.0\.0\.0|\[::\]):", lambda m: _LOOPBACK[m[1]], self)


_LOOPBACK = {"0.0.0.0": "127.0.0.1:", "[::]": "[::1]:"}


class Workers(str):
    """A number of processes, or "auto"."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if text.lower() == "auto" or (re.fullmatch(r"[1-9][0-9]?", text) and int(text) <= 64):
            return cls(text.lower())
        raise ValueError(f'"{text}" is not a number of workers', "write 1 to 64, or auto")


class Url(str):
    """Never quoted in a message: it may hold a token."""

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            url = URL(text)
            if url.scheme in ("http", "https") and url.host:
                return cls(text)
        except ValueError:
            pass
        raise ValueError("this is not an http or https address", "write it like https://host/path")


class TimeZone(str):
    """A name from the IANA database, or an offset."""

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            _ = cls(text).zone
        except (ValueError, KeyError, OSError):
            fix = 'write a name like Asia/Shanghai, or an offset in quotes like "+08:00"'
            raise ValueError(f'"{text}" is not a time zone', fix) from None
        return cls(text)

    @property
    def zone(self) -> tzinfo:
        fixed = self.startswith(("+", "-")) and datetime.strptime(self, "%z").tzinfo
        return fixed or ZoneInfo(str(self))


class Network(str):
    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls(ipaddress.ip_network(text, strict=False))
        except ValueError:
            cause = f'"{text}" is not an IP address or range'
            raise ValueError(cause, "write it like 10.0.0.5 or 10.0.0.0/8") from None
