"""Tokens and roles, and the API as its OpenAPI document describes it."""

import asyncio
import re
import subprocess
import sys

from gateway.admin.app import OPERATIONS
from tests.harness import TOKEN

ADMINS_ONLY = re.compile(
    r"/v2/(backup|tokens|config|destinations|erasures|alerts/test|dead-letters/discard)"
)


def bearing(secret):
    return {"Authorization": f"Bearer {secret}"}


async def test_every_route_refuses_no_token_and_too_weak_a_role(api, gateway):
    secrets = {
        r: (await api("POST /v2/tokens", {"name": r, "role": r}))["token"]
        for r in ("viewer", "editor")
    }
    for operation in OPERATIONS:
        path = re.sub(r"\{\w+\}", "x", operation.path)

        async def status(secret, method=operation.method, path=path):
            answer = await gateway.admin(method, path, headers=bearing(secret))
            assert answer.status < 400 or answer.json.keys() >= {"code", "message"}
            return answer.status

        assert {await status(secret) for secret in ("", "wrong")} == {401}, path
        for_admins = bool(ADMINS_ONLY.match(path))
        assert (await status(secrets["editor"]) == 403) == for_admins, path
        assert (await status(secrets["viewer"]) == 403) == (for_admins or operation.method != "GET")


async def test_a_token_is_stored_hashed_names_its_edits_and_can_be_revoked(api, gateway):
    secret = (await api("POST /v2/tokens", {"name": "ci", "role": "editor"}))["token"]
    await api("POST /v2/tokens", {"name": "ci", "role": "admin"}, status=409)
    await gateway.stop()
    assert not any(secret.encode() in file.read_bytes() for file in gateway.data.iterdir())
    await gateway.start()

    assert (await api.upload(headers=bearing(secret)))["plan"]["createdBy"] == "ci"
    assert "token" not in (await api("GET /v2/tokens"))["data"][0]
    await api("DELETE /v2/tokens/ci")
    await api("GET /v2/ledger", headers=bearing(secret), status=401)


async def test_schemathesis_finds_no_500_and_no_reply_off_the_document(api, gateway):
    await api("POST /v2/catalog/tracking-plans", {"name": "Shop", "template": "ecommerce"})
    ids = [(await api.entries(kind))[0]["id"] for kind in ("events", "properties")]
    config = ['[parameters]\n"path.plan" = "Shop"\n"path.name" = "shop"']
    config.append('"path.event" = "Order Completed"')
    for kind, id_ in zip(("events", "properties"), ids, strict=True):
        config.append(f'[[operations]]\ninclude-path = "/v2/catalog/{kind}/{{id}}"')
        config.append(f'parameters = {{id = "{id_}"}}')
    (gateway.folder / "schemathesis.toml").write_text("\n".join(config))
    await api("PUT /v2/sources/shop/plan", {"plan": "Shop"})
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{gateway.admin_url}/v2/openapi.json"),
        *("--header", f"Authorization: Bearer {TOKEN}", "--seed", "1", "--max-examples", "8"),
        *("--checks", "not_a_server_error,response_schema_conformance", "--phases", "fuzzing"),
        *("--generation-database", "none", "--suppress-health-check", "all", "--no-color"),
    ]
    result = await asyncio.to_thread(
        subprocess.run, command, cwd=gateway.folder, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stdout[:6000] + result.stderr[-2000:]
    assert f"Tested: {len(OPERATIONS) - 1}" in result.stdout
