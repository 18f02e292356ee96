"""Tokens, and signing out."""

from aiohttp import web

from gateway.console.visit import Pages, Visit

pages = Pages()


@pages.page("/access", "admin")
async def _tokens(visit: Visit) -> web.Response:
    tokens = await visit.api("GET /v2/tokens", query={"page": visit.get("page")})
    return visit.render("access.html", tokens=tokens, new=visit.session.drafts.pop("token", None))


@pages.action("/access/create", "/access", "admin")
async def _create(visit: Visit) -> web.Response:
    body = {"name": visit.text("name").strip(), "role": visit.text("role")}
    visit.session.drafts["token"] = await visit.api("POST /v2/tokens", body=body)
    return visit.redirect("/access")


@pages.action("/access/revoke", "/access", "admin")
async def _revoke(visit: Visit) -> web.Response:
    await visit.api("DELETE /v2/tokens/{name}", name=visit.text("name"))
    return visit.redirect("/access", f'Revoked "{visit.text("name")}".')


@pages.action("/sign-out", "/", "viewer")
async def _sign_out(visit: Visit) -> web.Response:
    visit.session.digest = ""  # no token has this one
    return visit.redirect("/sign-in")
