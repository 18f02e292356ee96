"""Calls to a running gateway's admin API."""

import json
import os
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any

import click

from gateway.admin import token
from gateway.config.load import read_config
from gateway.config.model import Config

_URL_VARIABLE = "GATEWAY_ADMIN_URL"


def call(config_path: Path, method: str, path: str) -> Any:
    """The address and token come from the environment, or else from the config and its folder."""
    url, secret = os.environ.get(_URL_VARIABLE), os.environ.get(token.VARIABLE, "").strip()
    if not (url and secret):
        config = read_config(config_path, os.environ)[0] if config_path.exists() else Config()
        url = url or config.admin_listen.local_url
        try:
            secret = token.read_token(Path(config.data_dir), os.environ)
        except OSError:
            secret = ""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        request = urllib.request.Request(url.rstrip("/") + path, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {secret}")
        with opener.open(request, timeout=30) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        if error.code == 401:
            fix = f"set {token.VARIABLE}, or name the server's config with --config"
            raise click.ClickException(f"{url} does not accept the admin token; {fix}") from None
        raise click.ClickException(f"{url} answered: {_message(error)}") from None
    except (OSError, ValueError, HTTPException) as error:
        fix = f'start it with "gateway serve", or set {_URL_VARIABLE} to its admin address'
        cause = getattr(error, "reason", type(error).__name__)  # a message may quote the token
        raise click.ClickException(f"no gateway answers at {url} ({cause}); {fix}") from None


def _message(error: urllib.error.HTTPError) -> str:
    try:
        return str(json.load(error)["message"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP {error.code}"
