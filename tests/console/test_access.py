"""Signing in, CSRF, roles and tokens."""

import re

from gateway.console.app import ROUTES
from tests.console.conftest import AWKWARD
from tests.harness import TOKEN


async def test_every_page_and_form_needs_a_session_and_every_form_its_csrf_token(
    api, gateway, visitor
):
    for route in ROUTES:
        answer = await gateway.request(route.method, gateway.admin_url + route.path)
        assert (answer.status, answer.headers["Location"][:8]) == (303, "/sign-in")
    await visitor.sign_in()
    visitor.csrf = "guessed"
    for route in ROUTES:
        if route.method == "POST":
            await visitor.post(route.path, status=403)
            visitor.csrf = "guessed"


async def test_the_cookie_is_guarded_holds_no_token_and_opens_no_api(api, gateway, visitor):
    address = f"{gateway.admin_url}/sign-in?next=//elsewhere.example"
    assert (await gateway.request("POST", address, data={"token": "wrong"})).status == 401
    headers = (await gateway.request("POST", address, data={"token": TOKEN})).headers

    assert headers["Location"] == "/" and "default-src 'none'" in headers["Content-Security-Policy"]
    assert re.fullmatch(
        r"gateway\d+=[\w-]{43}; HttpOnly; Path=/; SameSite=Lax", headers["Set-Cookie"]
    )
    await (await visitor.sign_in()).get("/v2/ledger", status=401)


async def test_a_token_is_made_shown_once_and_revoked(api, visitor):
    await visitor.sign_in()
    refused = await visitor.post("/access/create", {"name": AWKWARD, "role": "king"}, 400)
    assert 'value="&lt;img src=x' in refused
    made = await visitor.post("/access/create", {"name": "ada", "role": "viewer"})
    token = re.search(r'id="new-token">([^<]+)', made)[1]
    assert token not in await visitor.get("/access")

    await visitor.sign_in(token)
    await visitor.get("/access", status=403)
    await api("DELETE /v2/tokens/ada")
    assert "Sign in to the gateway" in await visitor.get("/job")
