"""The keys of a Rudder CLI project's files. Both versions of the format fit the same shapes."""

from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import field

from gateway.names import PlannedType
from gateway.validation.model import Section

T = TypeVar("T")


class Member(msgspec.Struct, kw_only=True):
    """A property, as a rule or a type uses it."""

    property: str = ""
    ref: str = field(default="", name="$ref")
    required: bool = False
    properties: "tuple[Member, ...]" = ()
    additional_properties: bool | None = None
    old_additional_properties: bool | None = field(default=None, name="additionalProperties")


class Case(msgspec.Struct, kw_only=True):
    match: tuple[Any, ...]
    display_name: str = ""
    description: str = ""
    properties: tuple[Member, ...] = ()


class Default(msgspec.Struct, kw_only=True):
    properties: tuple[Member, ...] = ()


class Variant(msgspec.Struct, kw_only=True):
    type: Literal["discriminator"] = "discriminator"
    discriminator: str
    cases: tuple[Case, ...]
    default: tuple[Member, ...] | Default = ()


class Named(msgspec.Struct, kw_only=True):
    id: str
    name: str = ""
    description: str = ""


class Event(Named, kw_only=True):
    event_type: PlannedType = "track"
    category: str = ""


class Definition(Named, kw_only=True):
    """A property or a custom type."""

    type: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    item_type: tuple[str, ...] = ()
    item_types: tuple[str, ...] = ()
    config: dict[str, Any] = {}
    old_config: dict[str, Any] = field(default={}, name="propConfig")
    properties: tuple[Member, ...] = ()
    variants: tuple[Variant, ...] = ()


class RuleEvent(msgspec.Struct, kw_only=True):
    ref: str = field(name="$ref")
    allow_unplanned: bool = False
    identity_section: Section | None = None


class EventRule(msgspec.Struct, kw_only=True):
    type: Literal["event_rule"] = "event_rule"
    id: str = ""
    event: str | RuleEvent = ""
    additional_properties: bool = False
    identity_section: Section | None = None
    properties: tuple[Member, ...] = ()
    variants: tuple[Variant, ...] = ()
    includes: Any = None


class TrackingPlan(msgspec.Struct, kw_only=True):
    id: str
    display_name: str = ""
    description: str = ""
    rules: tuple[EventRule, ...] = ()


class Catalog(msgspec.Struct, kw_only=True):
    events: tuple[Event, ...] = ()
    properties: tuple[Definition, ...] = ()
    types: tuple[Definition, ...] = ()
    categories: tuple[Named, ...] = ()


class File(msgspec.Struct, Generic[T], kw_only=True):
    version: Literal["rudder/0.1", "rudder/v0.1", "rudder/v1"]
    kind: str
    metadata: Any = None
    spec: T
