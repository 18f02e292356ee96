"""The keys of a YAML plan. docs/plans.md explains them."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gateway.validation.model import Section

Count = Annotated[int, Meta(ge=0)]


class Fields(msgspec.Struct, kw_only=True):
    """What an event and an object have in common."""

    display_name: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    properties: "dict[str, Property | tuple[str, ...]] | None" = None
    allow_unplanned: bool | None = None
    variants: "Variants | None" = None
    schema: dict[str, Any] | None = None


class Property(Fields, kw_only=True):
    type: tuple[str, ...] = ()
    required: bool = False
    update_method: str = ""
    entity: str = ""
    pii: bool = False
    enum: tuple[Any, ...] | None = None
    format: str | None = None
    pattern: str | None = None
    min_length: Count | None = None
    max_length: Count | None = None
    minimum: float | None = None
    maximum: float | None = None
    exclusive_minimum: float | None = None
    exclusive_maximum: float | None = None
    multiple_of: float | None = None
    items: "Property | tuple[str, ...] | None" = None
    min_items: Count | None = None
    max_items: Count | None = None
    unique_items: bool | None = None


# A property may be given as just its types.
Properties = dict[str, Property | tuple[str, ...]]


class Case(msgspec.Struct, kw_only=True):
    match: tuple[Any, ...]
    display_name: str = ""
    description: str = ""
    properties: Properties = {}


class Default(msgspec.Struct, kw_only=True):
    properties: Properties = {}


class Variants(msgspec.Struct, kw_only=True):
    discriminator: str
    cases: tuple[Case, ...]
    default: Default | None = None


class Event(Fields, kw_only=True):
    category: str = ""
    version: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    common: bool = True
    sdk_presets: bool | None = None
    message: dict[str, Any] | None = None
    section: Section | None = None
    message_without_traits: dict[str, Any] | None = None
    other_versions: "tuple[Event, ...]" = ()


class PlanFile(msgspec.Struct, kw_only=True):
    name: str = ""
    id: str = ""
    version: Annotated[int, Meta(ge=0, le=2**31)] = 1
    description: str = ""
    allow_unplanned: bool = False
    sdk_presets: bool = True
    exempt_events: tuple[str, ...] | None = None
    types: Properties = {}
    common: Properties = {}
    events: dict[str, Event] = {}
    identify: Event | None = None
    group: Event | None = None
    page: Event | None = None
    screen: Event | None = None
