"""What the linked plans tag with an entity, as the places that the index reads.

A tag holds for its path in every event, planned or not. A path that a plan tags with different
entities, as `properties.id` may be, counts only in the events that tag it.
"""

from collections import defaultdict
from collections.abc import Iterator

from gateway.catalog import model
from gateway.catalog.state import Catalog, Tag, rule_ids
from gateway.config.trackers import Tagged
from gateway.fields.paths import format_path, parse_path
from gateway.logs import log
from gateway.plans.notes import ENTITY, check_entity, noted_in
from gateway.plans.sections import USUAL
from gateway.validation.model import Rule

PREFIX = "plan:"


def tagged(catalog: Catalog) -> dict[str, Tagged]:
    places: dict[str, list[tuple[str, str, str, tuple[str, ...]]]] = defaultdict(list)
    by_plan: dict[str, list[tuple[str, str, str, tuple[str, ...]]]] = {}
    for source in catalog.source_names:
        state = catalog.sources.rows.get(source)
        if state and (plan := state.plan_id):
            if plan not in by_plan:
                by_plan[plan] = list(_places(catalog, catalog.version(catalog.plans.get(plan))))
            for entity, kind, name, paths in by_plan[plan]:
                places[entity].append((source, kind, name, paths))
    return {PREFIX + e: Tagged(e, tuple(sorted(places[e]))) for e in sorted(places)}


def _places(
    catalog: Catalog, version: model.Version
) -> Iterator[tuple[str, str, str, tuple[str, ...]]]:
    """Each is an entity type, an event type, a name or "" for any other name, and paths."""
    rules: dict[Tag, list[Rule]] = defaultdict(list)
    for id_ in rule_ids(version):
        for tag in tags_of(catalog, id_):
            rules[tag].append(catalog.rules.rows[id_].rule)
    entities: dict[str, set[str]] = defaultdict(set)
    for tag in rules:
        entities[tag.path].add(tag.entity)
    paths: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for tag, tagging in rules.items():
        events = {(rule.type, "") for rule in tagging} | {
            (kind, "")
            for kind, section in USUAL.items()
            if tag.root == section or tag.root not in USUAL.values()
        }
        if len(entities[tag.path]) > 1:
            events = {(rule.type, rule.name) for rule in tagging}
        for kind, name in events:
            paths[tag.entity, kind, name].add(tag.path)
    for (entity, kind, name), own in paths.items():
        yield entity, kind, name, tuple(sorted(own.union(paths.get((entity, kind, ""), ()))))


def tags_of(catalog: Catalog, rule_id: str) -> tuple[Tag, ...]:
    if (tags := catalog.tags.get(rule_id)) is None:
        tags = catalog.tags[rule_id] = _tags(catalog.rules.rows[rule_id].rule)
    return tags


def _tags(rule: Rule) -> tuple[Tag, ...]:
    tags = []
    for steps, entity in noted_in(rule, ENTITY):
        try:
            check_entity(entity := str(entity))
            parse_path(path := format_path(steps))
        except ValueError as error:
            cause, fix = error.args
            log.warning("a tag is not tracked", rule=rule.name or rule.type, cause=cause, fix=fix)
        else:
            tags.append(Tag(entity, path, str(steps[0])))
    return tuple(tags)
