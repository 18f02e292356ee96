"""Calls to a running gateway's admin API."""

import json
import os
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.message import Message
from functools import cache
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import click

from gateway.admin import token
from gateway.cli.common import UNUSABLE, printable

_URL_VARIABLE = "GATEWAY_ADMIN_URL"
_READ_SECONDS = 30
_WORK_SECONDS = 600  # a large plan is slow to import or export, and edits wait their turn


class UnusableFile(click.ClickException):
    exit_code = UNUSABLE


@dataclass(frozen=True)
class Reply:
    body: bytes
    headers: Message

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.body) if self.body else None
        except ValueError:
            fix = f"set {_URL_VARIABLE} to the gateway's admin address"
            raise click.ClickException(f"the reply is not JSON; {fix}") from None


def call(
    config_path: Path,
    method: str,
    path: str,
    body: object = None,
    query: Mapping[str, object] | None = None,
    if_match: int | str | None = None,
    slow: bool = False,
    sink: Callable[[bytes, int], None] | None = None,
) -> Reply:
    """`body` is bytes, or a value to send as JSON. A None in `query` is left out.

    A `sink` is given the reply in pieces, each with the number of events that it has in all.
    """
    url, secret = _address(config_path)
    if given := {key: value for key, value in (query or {}).items() if value is not None}:
        path += "?" + urlencode(given, errors="replace")
    data, headers = None, {}
    if isinstance(body, bytes):
        data, headers = body, {"Content-Type": "application/octet-stream"}
    elif body is not None:
        data, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
    if if_match is not None:
        headers["If-Match"] = f'"{if_match}"' if isinstance(if_match, int) else if_match
    seconds = _WORK_SECONDS if slow or sink or method != "GET" else _READ_SECONDS
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        request = urllib.request.Request(url.rstrip("/") + path, data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {secret}")
        with opener.open(request, timeout=seconds) as reply:
            while sink and (chunk := reply.read(1 << 18)):
                sink(chunk, int(reply.headers.get("Gateway-Events", 0)))
            return Reply(reply.read(), reply.headers)
    except urllib.error.HTTPError as error:
        raise _refusal(url, error) from None
    except TimeoutError:
        fix = "try again" if method == "GET" else 'see "gateway plan activity" before you retry'
        raise click.ClickException(f"{url} did not answer in {seconds} s; {fix}") from None
    except (OSError, ValueError, HTTPException) as error:
        fix = f'start it with "gateway serve", or set {_URL_VARIABLE} to its admin address'
        cause = getattr(error, "reason", type(error).__name__)  # a message may quote the token
        raise click.ClickException(f"no gateway answers at {url} ({cause}); {fix}") from None


@cache
def _address(config_path: Path) -> tuple[str, str]:
    """The address and token come from the environment, or else from the config and its folder."""
    url, secret = os.environ.get(_URL_VARIABLE), os.environ.get(token.VARIABLE, "").strip()
    if url and secret:
        return url, secret
    # Slow to import.
    from gateway.config.load import read_config
    from gateway.config.model import Config

    config = read_config(config_path, os.environ)[0] if config_path.exists() else Config()
    try:
        secret = token.read_token(Path(config.data_dir), os.environ)
    except OSError:
        secret = ""
    return url or config.admin_listen.local_url, secret


def _refusal(url: str, error: urllib.error.HTTPError) -> click.ClickException:
    if error.code == 401:
        fix = f"set {token.VARIABLE}, or name the server's config with --config"
        return click.ClickException(f"{url} does not accept the admin token; {fix}")
    try:
        answer = json.load(error)
        code, message = answer["code"], printable(str(answer["message"]), keep="\n")
    except (OSError, HTTPException, ValueError, KeyError, TypeError):
        fix = f"check that {_URL_VARIABLE} is the gateway's admin address"
        return click.ClickException(f"{url} answered HTTP {error.code}; {fix}")
    if code == "forbidden":
        message += f"; set {token.VARIABLE} to a token with that role"
    return (UnusableFile if code == "unusable_file" else click.ClickException)(message)
