"""What each source's plan marks as personal data."""

from gateway.catalog.state import Catalog, rule_ids
from gateway.fields.paths import FieldPath
from gateway.plans.notes import PII, noted_in
from gateway.plans.personal import Personal


def personal_data(catalog: Catalog) -> dict[str, Personal]:
    """By source, where there is any. An unlinked plan counts until another is linked."""
    plans = {state.id: state.links[0].plan_id for state in catalog.sources if state.links}
    by_plan = {}
    for plan in catalog.plans.rows.keys() & plans.values():
        ids = rule_ids(catalog.version(catalog.plans.get(plan)))
        personal = Personal((catalog.rules.rows[id_].rule, marks_of(catalog, id_)) for id_ in ids)
        if personal.marked:
            by_plan[plan] = personal
    return {source: by_plan[plan] for source, plan in plans.items() if plan in by_plan}


def marks_of(catalog: Catalog, rule_id: str) -> tuple[FieldPath, ...]:
    if (paths := catalog.marks.get(rule_id)) is None:
        noted = noted_in(catalog.rules.rows[rule_id].rule, PII)
        paths = catalog.marks[rule_id] = tuple(path for path, _ in noted)
    return paths
