"""Plans to start from."""

from importlib.resources import files

from gateway.documents.document import parse_yaml
from gateway.documents.problems import Problem, Unusable, choose_from
from gateway.plans import native
from gateway.validation.model import Plan

TEMPLATES = {
    "ecommerce": "An online shop, from the first search to the refund",
    "saas": "A subscription product for teams: sign-up, activation, invitations and billing",
    "mobile": "A consumer app: onboarding, permissions, notifications and in-app purchases",
}
_FILES = {"ecommerce": "shop.yaml", "saas": "saas.yaml", "mobile": "mobile.yaml"}


def load_template(name: str) -> Plan:
    """Raises `Unusable` if `name` is not one of `TEMPLATES`."""
    if name not in TEMPLATES:
        raise Unusable(Problem(name, "there is no such template", choose_from(name, TEMPLATES)))
    text = (files("gateway") / "starter" / _FILES[name]).read_text(encoding="utf-8")
    document = parse_yaml(_FILES[name], text)
    plan = native.read(document, name)
    document.raise_problems()
    return plan
