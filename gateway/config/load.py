"""Reads gateway.yaml and the files that it names, and checks that they fit together."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from yarl import URL

from gateway.config import extras, trackers
from gateway.config.model import (
    AnyDestination,
    Channel,
    Config,
    ExtraConfig,
    FileConfig,
    HttpConfig,
    KafkaConfig,
    RelayConfig,
    Tls,
)
from gateway.config.variables import expand
from gateway.documents.document import Document, read_document
from gateway.documents.problems import Place, Problem, Unusable, choose_from
from gateway.documents.shapes import read_shape
from gateway.validation.model import Plan

MIN_DISK = 1_000_000
_NAME = re.compile(r"\w[\w .-]{0,63}")
_WRITE_KEY = re.compile(r"[!-9;-~]{1,256}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CORRECT_THE_PATH = "correct the path; a relative one starts at this file's folder"
_SDK_SETTINGS_KEYS = {"rudderstack": "source", "segment": "integrations"}


@dataclass(frozen=True)
class Setup:
    """A config with its paths made absolute, and what those paths held."""

    config: Config
    plan_files: dict[str, Path]  # by source
    sdk_settings: dict[tuple[str, str], dict[str, Any]]  # by source and vendor


def read_config(path: Path, environment: Mapping[str, str]) -> tuple[Config, Document]:
    """The file alone, as far as it can be read. Its problems are in the document."""
    if not path.exists():
        fix = 'run "gateway init" to write one, or name yours with --config'
        raise Unusable(Problem(str(path), "there is no such config file", fix))
    document = read_document(path)
    expand(document, environment)
    config = read_shape(document, Config)
    return replace(config, data_dir=str(_beside(path, config.data_dir).resolve())), document


def load_setup(
    path: Path, environment: Mapping[str, str], plans: dict[Path, Plan] | None = None
) -> Setup:
    """Raises `Unusable` with the problems of the config and of every file that it names.

    Plan files are read only into `plans`, or so as to list all problems at once.
    """
    config, document = read_config(path, environment)
    _check_server(config, document)
    _check_sources(config, document)
    destinations = {
        name: _complete(destination, name, config, document, path)
        for name, destination in config.destinations.items()
    }
    _check_files_differ(destinations, document)
    known = _declared(document, "sources"), _declared(document, "destinations")
    checked = {
        name: check_tracker(name, tracker, *known, document, ("trackers", name))
        for name, tracker in config.trackers.items()
    }
    setup = Setup(replace(config, destinations=destinations, trackers=checked), {}, {})
    _load_named_files(setup, document, path)
    if plans is not None or document.problems:
        from gateway.plans.load import load_plan  # slow, and commands that call a server need none

        for file in dict.fromkeys(setup.plan_files.values()):
            try:
                ({} if plans is None else plans)[file] = load_plan(file)
            except Unusable as error:
                document.problems += error.problems
    document.raise_problems()
    return setup


def _beside(config_path: Path, path: str) -> Path:
    return config_path.parent / os.path.expanduser(path)  # noqa: PTH111  # Path's own can raise


def _declared(document: Document, key: str) -> list[str]:
    """Names under `key`, with those that were left out for problems of their own."""
    block = (document.value or {}).get(key)
    return list(block) if isinstance(block, dict) else []


def _check_server(config: Config, document: Document) -> None:
    if config.listen == config.admin_listen:
        document.report(("admin_listen",), 'it is the same as "listen"', "give it its own port")
    if config.max_disk < MIN_DISK:
        document.report(("max_disk",), "it is under 1MB", "give it a unit, like 20GB")
    for key in ("keepalive_timeout", "read_timeout", "shutdown_timeout"):
        _check_timeout(getattr(config, key), (key,), document)
    if not config.tracking.retention:
        document.report(("tracking", "retention"), "it is zero", "use a duration like 15d")
    for key in ("every", "quiet_after", "rate_window", "silent_after"):
        _check_timeout(getattr(config.alerts, key), ("alerts", key), document)
    for name, channel in config.alerts.channels.items():
        _check_request(channel, ("alerts", "channels", name), document)
    if not _declared(document, "sources"):
        fix = 'add "sources:", and under it a name with a "write_key"'
        document.report(("sources",), "there is no source", fix)
    for key in ("sources", "destinations"):
        for name in _declared(document, key):
            _check_name(name, (key, name), document)


def _check_name(name: str, place: Place, document: Document) -> None:
    if not _NAME.fullmatch(name):
        fix = "use up to 64 letters, digits, spaces, dots, dashes and underscores"
        document.report(place, "this name cannot be used", fix)


def check_tracker(
    name: str,
    tracker: trackers.Tracker,
    sources: Collection[str],
    destinations: Collection[str],
    document: Document,
    place: Place,
) -> trackers.Tracker:
    """`tracker`, with the default's entity and path if it has that name and leaves them out."""
    _check_name(name, place, document)
    if name == trackers.DEFAULT_NAME:
        paths = tracker.paths or (() if tracker.any_of else trackers.DEFAULT.paths)
        tracker = replace(tracker, entity=tracker.entity or trackers.DEFAULT.entity, paths=paths)
    success = []
    for index, one in enumerate(tracker.success):
        at = (*place, "success", index)
        at = at if at in document.lines else at[:-1]  # one filter may stand without a list
        success.append(replace(one, value=_as_written(one.value, (*at, "value"), document)))
    tracker = replace(tracker, success=tuple(success))
    for within, cause, fix in trackers.problems(tracker, sources, destinations):
        document.report((*place, *within), cause, fix)
    return tracker


def _as_written(value: Any, place: Place, document: Document) -> Any:
    """As a number, the version 4.10 would become 4.1. As text it still equals that number."""
    if isinstance(value, list):
        return [_as_written(item, (*place, index), document) for index, item in enumerate(value)]
    spelling = document.spellings.get(place, "")
    return spelling if re.fullmatch(r"\d+\.\d*0", spelling) else value


def _check_timeout(seconds: float, place: Place, document: Document) -> None:
    if not seconds:
        document.report(place, "it is zero", "use a duration like 30s")


def _check_sources(config: Config, document: Document) -> None:
    owners: dict[str, str] = {}
    known = _declared(document, "destinations")
    for name, source in config.sources.items():
        place: Place = ("sources", name, "write_key")
        given = document.value["sources"][name] or {}
        if "write_key" not in given:
            document.report(place[:-1], '"write_key" is missing', "add it")
        elif given["write_key"] in (None, []):
            document.report(place, "it has no value", "give it one")
        for index, key in enumerate(source.write_keys):
            at = (*place, index) if isinstance(given["write_key"], list) else place
            _check_write_key(key, at, document)
            if (owner := owners.setdefault(key, name)) != name:
                document.report(at, f'"{owner}" has the same key', "give each source its own")
        if source.rate_burst and given.get("rate_limit") is None:
            fix = 'add "rate_limit", or remove it'
            document.report(("sources", name, "rate_burst"), "there is no limit to exceed", fix)
        for index, destination in enumerate(source.destinations):
            if destination not in known:
                fix = choose_from(destination, known) if known else 'add it under "destinations"'
                place = ("sources", name, "destinations", index)
                document.report(place, f'unknown destination "{destination}"', fix)


def _check_write_key(key: str, place: Place, document: Document) -> None:
    if not _WRITE_KEY.fullmatch(key):
        fix = "use 1 to 256 ASCII letters, digits or punctuation, without spaces or colons"
        document.report(place, "this key cannot be sent in an Authorization header", fix)


def _complete(
    destination: AnyDestination, name: str, config: Config, document: Document, path: Path
) -> AnyDestination:
    """`destination` with the defaults that depend on the rest of the file."""
    place: Place = ("destinations", name)
    if destination.pii_key and destination.pii != "hash":
        document.report((*place, "pii_key"), "nothing is hashed", 'add "pii: hash", or remove it')
    if isinstance(destination, FileConfig):
        return replace(destination, path=str(_beside(path, destination.path).resolve()))
    if isinstance(destination, HttpConfig):
        _check_request(destination, place, document)
    if isinstance(destination, HttpConfig | ExtraConfig):
        _check_timeout(destination.timeout, (*place, "timeout"), document)
    if isinstance(destination, ExtraConfig):
        for within, cause, fix in extras.problems(destination):
            document.report((*place, *within), cause, fix)
    if isinstance(destination, KafkaConfig):
        return replace(destination, tls=_locate(destination.tls, (*place, "tls"), document, path))
    if isinstance(destination, RelayConfig):
        for source, key in destination.write_keys.items():
            _check_write_key(key, (*place, "write_keys", source), document)
            if source not in (known := _declared(document, "sources")):
                cause = f'unknown source "{source}"'
                document.report((*place, "write_keys", source), cause, choose_from(source, known))
        return replace(
            destination,
            write_keys={n: s.write_key for n, s in config.sources.items()} | destination.write_keys,
        )
    return destination


def _locate(tls: Tls, place: Place, document: Document, path: Path) -> Tls:
    files = {}
    for key in ("ca_file", "cert_file", "key_file"):
        if given := getattr(tls, key):
            files[key] = str(file := _beside(path, given).absolute())
            if not file.exists():
                document.report((*place, key), f"there is no file {file}", _CORRECT_THE_PATH)
    return replace(tls, **files)


def _check_request(given: HttpConfig | Channel, place: Place, document: Document) -> None:
    for header, value in given.headers.items():
        if not (_HEADER_NAME.fullmatch(header) and value.isprintable()):
            fix = "use a plain name, and a value without line breaks"
            document.report((*place, "headers", header), "this is not a valid header", fix)
    authorized = "authorization" in map(str.lower, given.headers)
    if URL(given.url).user is not None and (authorized or isinstance(given, RelayConfig)):
        cause = "it holds a user name, and an Authorization header is sent too"
        document.report((*place, "url"), cause, "take the user and password out of it")


def _check_files_differ(destinations: dict[str, AnyDestination], document: Document) -> None:
    owners: dict[str, str] = {}
    for name, destination in destinations.items():
        if (
            isinstance(destination, FileConfig)
            and owners.setdefault(destination.path, name) != name
        ):
            cause = f'"{owners[destination.path]}" writes to the same file'
            document.report(("destinations", name, "path"), cause, "give each its own")


def _load_named_files(setup: Setup, document: Document, path: Path) -> None:
    for name, source in setup.config.sources.items():
        wanted: dict[Place, str] = {("plan",): source.plan}
        wanted |= {("sdk_settings", v): getattr(source.sdk_settings, v) for v in _SDK_SETTINGS_KEYS}
        for place, given in wanted.items():
            file = _beside(path, given)
            if not given:
                continue
            if not file.exists():
                document.report(
                    ("sources", name, *place), f"there is no file {file}", _CORRECT_THE_PATH
                )
                continue
            try:
                if place == ("plan",):
                    setup.plan_files[name] = file
                else:
                    vendor = str(place[1])
                    setup.sdk_settings[name, vendor] = _read_sdk_settings(file, vendor)
            except Unusable as error:
                document.problems += error.problems


def _read_sdk_settings(file: Path, vendor: str) -> dict[str, Any]:
    value, key = read_document(file).value, _SDK_SETTINGS_KEYS[vendor]
    if not (isinstance(value, dict) and isinstance(value.get(key), dict)):
        fix = f"save the reply that the {vendor} SDK fetches today; see docs/switching.md"
        raise Unusable(Problem(str(file), f'it has no "{key}" object', fix))
    return value
