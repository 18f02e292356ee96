"""A plan as YAML in our own form, laid out as a person would write it."""

import re
from typing import Any

import yaml

from gateway.plans import presets
from gateway.plans.native_specs import Spec, SpecWriter, has_presets
from gateway.plans.sections import USUAL, fields_of
from gateway.validation.dialect import is_open
from gateway.validation.model import Plan, rules_by_event

# Text that no YAML reader takes for a number, a date or a switch.
_PLAIN = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[^\W\d].*")
# libyaml escapes emoji and the rarer scripts, though it reads them as they are.
_ESCAPE = re.compile(r"\\\\|\\U(000[1-3][0-9A-F]{4})")
_LONG = (
    *("properties", "items", "variants", "schema"),
    *("message", "message_without_traits", "other_versions"),
)
_SHORT = 100  # characters of a property that is kept on one line


class _OneLine(dict[str, Any]):
    pass


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent(dumper: _Dumper, value: Any) -> yaml.Node:
    if isinstance(value, str):
        is_plain = (_PLAIN.fullmatch(value) or value.startswith("$")) and "\\U" not in value
        style = None if is_plain else '"'
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)
    if isinstance(value, dict):
        return dumper.represent_mapping("tag:yaml.org,2002:map", value, type(value) is _OneLine)
    is_flat = not any(isinstance(item, dict) for item in value)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", value, is_flat)


for _kind in (str, dict, _OneLine, list, tuple):
    _Dumper.add_representer(_kind, _represent)


def write(plan: Plan) -> tuple[str, Spec | None]:
    """The text, and the values that it stands for, if those are known to mean `plan`."""
    sections = [fields_of(rule)[1] for rule in plan.rules]
    closed = [fields for fields in sections if not is_open(fields)]
    mostly_open = len(closed) * 2 < len(sections)
    with_presets = any(map(has_presets, closed)) if closed else bool(plan.exempt_events)
    top: Spec = {"name": plan.name}
    for key, value, usual in (
        ("id", plan.id, plan.name),
        ("version", plan.version, None),
        ("description", plan.description, ""),
        ("allow_unplanned", mostly_open, False),
        ("sdk_presets", with_presets, True),
        ("exempt_events", sorted(plan.exempt_events), sorted(presets.EVENTS) * with_presets),
    ):
        if value != usual:
            top[key] = value

    writer = SpecWriter(mostly_open, with_presets)
    specs = {
        key: [writer.event(rules[version]) for version in sorted(rules, reverse=True)]
        for key, rules in rules_by_event(plan).items()
    }
    common = _take_common(
        [
            spec
            for (kind, _), listed in specs.items()
            for spec in listed
            if spec.get("section", USUAL[kind]) == "properties"
        ]
    )
    shared = {"common": _members(common)} if common else {}
    events, calls = {}, {}
    for (kind, name), (newest, *older) in specs.items():
        spec = _laid_out(newest | ({"other_versions": older} if older else {}))
        if kind == "track":
            events[name] = spec
        else:
            calls[kind] = spec
    listed = (_dump({"events": {n: spec}}).removeprefix("events:\n") for n, spec in events.items())
    blocks = [
        *map(_dump, filter(None, (top, shared))),
        "events:\n" + "\n".join(listed) if events else "events: {}\n",
        *(_dump({kind: spec}) for kind, spec in calls.items()),
    ]
    values = top | shared | {"events": events} | calls
    return "\n".join(blocks), values if writer.all_read_back else None


def _dump(value: Spec) -> str:
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[0], text)


def _take_common(specs: list[Spec]) -> Spec:
    """Moves out the plain properties that nearly every event has, and marks the other events."""
    having = [spec for spec in specs if spec.get("properties")]
    if len(having) < 3:
        return {}
    common = {
        name: value
        for name, value in having[0]["properties"].items()
        # An object inherits its event's `allow_unplanned`, so it may differ where it reads alike.
        if "'properties'" not in (text := repr(value))
        and all(repr(spec["properties"].get(name)) == text for spec in having)
    }
    if not common:
        return {}
    for spec in specs:
        if listed := spec.get("properties"):
            spec["properties"] = {n: value for n, value in listed.items() if n not in common}
            if not spec["properties"] and "message" not in spec:
                del spec["properties"]
        else:
            spec["common"] = False
    return common


def _laid_out(spec: Spec) -> Spec:
    # What is long goes last, so that a description stays beside the name that it is about.
    result = {key: spec[key] for key in sorted(spec, key=lambda key: key in _LONG)}
    for key, value in spec.items():
        if key == "properties":
            result[key] = _members(value)
        elif key == "items":
            result[key] = _property(value)
        elif key in ("variants", "default"):
            result[key] = _laid_out(value)
        elif key in ("cases", "other_versions"):
            result[key] = [_laid_out(item) for item in value]
        elif isinstance(value, dict):
            result[key] = _schema(value)
    return result


def _members(properties: Spec) -> Spec:
    return {name: _property(spec) for name, spec in properties.items()}


def _property(spec: Any) -> Any:
    if not isinstance(spec, dict):
        return spec
    is_short = "properties" not in spec and len(repr(spec)) <= _SHORT
    return _OneLine(spec) if is_short else _laid_out(spec)


def _schema(value: Any) -> Any:
    if isinstance(value, list):
        return [_schema(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(repr(value)) <= _SHORT:
        return _OneLine(value)
    return {key: _schema(item) for key, item in value.items()}
