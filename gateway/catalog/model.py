"""What catalog.db holds. These are stored as JSON: new fields need defaults, and none may go."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from gateway.config.trackers import Tracker
from gateway.validation.model import Rule, Schema
from gateway.validation.settings import Settings

Role = Literal["viewer", "editor", "admin"]
ROLES: tuple[Role, ...] = ("viewer", "editor", "admin")  # each can do what those before it can
CONFIG = "config file"  # as the author of a change

Name = Annotated[str, Meta(min_length=1, max_length=256)]
Text = Annotated[str, Meta(max_length=10_000)]
Tags = Annotated[tuple[Name, ...], Meta(max_length=100)]


class Shape(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Spelt as RudderStack's API spells things."""


class Stored(Shape, frozen=True, kw_only=True):
    id: str


class Authored(Stored, frozen=True, kw_only=True):
    name: str
    description: str = ""
    created_by: str = ""
    created_at: str = ""
    updated_by: str = ""
    updated_at: str = ""
    workspace_id: str = "local"


class Entry(Authored, frozen=True, kw_only=True):
    display_name: str = ""
    tags: tuple[str, ...] = ()
    revision: int = 0


class Category(Entry, frozen=True, kw_only=True):
    pass


class Event(Entry, frozen=True, kw_only=True):
    event_type: str
    category_id: str | None = None


class Property(Entry, frozen=True, kw_only=True):
    definition: Schema  # its own rules, without what a plan nests in it
    update_method: str = ""  # of a user property
    entity: str = ""
    pii: bool = False


class CustomType(Entry, frozen=True, kw_only=True):
    schema: Schema


class PlanHead(Authored, frozen=True, kw_only=True):
    version: int  # the one in force
    creation_type: str


class Version(Stored, frozen=True, kw_only=True):
    plan: str
    number: int
    stamp: str  # the plan's id in annotations
    name: str
    description: str
    exempt_events: tuple[str, ...]
    rules: bytes  # the ids of its `StoredRule`s, each as four bytes, little-endian
    created_by: str
    created_at: str
    summary: str

    @property
    def rule_count(self) -> int:
        return len(self.rules) // 4


class StoredRule(Stored, frozen=True, kw_only=True):
    """Versions share the rules that they have in common."""

    rule: Rule


class Link(Shape, frozen=True, kw_only=True):
    plan_id: str
    plan_name: str
    linked_by: str
    linked_at: str
    unlinked_at: str | None = None


class SourceState(Stored, frozen=True, kw_only=True):
    """Its id is the source's name."""

    links: tuple[Link, ...] = ()  # newest first
    settings: Settings = Settings()
    settings_by: str = CONFIG
    link_by: str = CONFIG
    revision: int = 0

    @property
    def plan_id(self) -> str | None:
        return self.links[0].plan_id if self.links and not self.links[0].unlinked_at else None


class StoredTracker(Authored, frozen=True, kw_only=True):
    """Its id is its name."""

    tracker: Tracker
    revision: int = 0


class Declared(Stored, frozen=True, kw_only=True):
    """What the config file said about one object when that was last settled."""

    digest: str
    plan: str = ""  # for a plan file, the plan that it became


class Activity(Stored, frozen=True, kw_only=True):
    at: str
    actor: str
    action: str
    subject: str
    plan_id: str | None = None
    version: int | None = None
    changes: tuple[str, ...] = ()


class Token(Stored, frozen=True, kw_only=True):
    """Its id is its name."""

    role: Role
    digest: str
    created_by: str
    created_at: str


class Reported(Stored, frozen=True, kw_only=True):
    """Its id is the name of a track call that some source has sent."""


Json = dict[str, Any]
