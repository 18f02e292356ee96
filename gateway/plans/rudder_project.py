"""The Rudder CLI's project: a folder of YAML files, read into the rules that RudderStack makes."""

from gateway.documents.problems import Problem, Unusable
from gateway.plans import sections, vendor
from gateway.plans.rudder_files import Project, Spot
from gateway.plans.rudder_schemas import SchemaWriter
from gateway.plans.rudder_shape import EventRule, RuleEvent, TrackingPlan
from gateway.plans.vendor import Notes
from gateway.validation.dialect import find_problems
from gateway.validation.model import Plan, Rule, Schema


def read(name: str, files: dict[str, bytes], chosen: str | None, notes: Notes) -> Plan:
    """The project's one plan, or the one whose id or name is `chosen`."""
    project = Project(name, files, notes)
    plan, spot = _choose(name, project, chosen, notes)
    writer = SchemaWriter(project, notes, vendor.Growth(name))
    spots = [spot.at("rules", index) for index in range(len(plan.rules))]
    written = [
        (rule, at)
        for spec, at in zip(plan.rules, spots, strict=True)
        if (rule := _rule(project, writer, spec, at, notes))
    ]
    for rule, at in written:
        for problem in find_problems(rule.schema):
            at.report(problem.cause, problem.fix)
    project.raise_problems()
    if unused := list(project.unused()):
        notes.add("the catalog", f"left out, as this plan does not use them: {', '.join(unused)}")
    return Plan(
        id=plan.id,
        name=plan.display_name or plan.id,
        description=plan.description,
        rules=tuple(vendor.first_of_each((rule for rule, _ in written), notes)),
    )


def _choose(
    name: str, project: Project, chosen: str | None, notes: Notes
) -> tuple[TrackingPlan, Spot]:
    if not project.plans:
        fix = 'give the folder of a Rudder CLI project, or a zip of it, with a "tracking-plan" file'
        raise Unusable(Problem(name, "it holds no tracking plan", fix))
    fitting = [(p, spot) for p, spot in project.plans if chosen in (None, p.id, p.display_name)]
    if len(fitting) != 1:
        cause = "it holds several plans" if fitting else f'it holds no plan "{chosen}"'
        ids = ", ".join(plan.id for plan, _ in project.plans)
        raise Unusable(Problem(name, cause, f"pick one with --sheet: {ids}"))
    for other, _ in project.plans:
        if other is not fitting[0][0]:
            notes.add(f'plan "{other.id}"', "left out; import it by itself")
    return fitting[0]


def _rule(
    project: Project, writer: SchemaWriter, spec: EventRule, spot: Spot, notes: Notes
) -> Rule | None:
    if spec.includes is not None:
        spot.report('"includes" is refused, as by the Rudder CLI', "list the rules themselves")
        return None
    use = RuleEvent(ref=spec.event) if isinstance(spec.event, str) else spec.event
    if not (found := project.find("event", use.ref, spot.at("event"))):
        return None
    event, defined = found
    kind = event.event_type
    name = event.name if kind == "track" else ""
    if kind == "track" and not name:
        defined.report('a track event needs a "name"', "add the name that SDKs send")
    notes.check_name(vendor.label_of(kind, name), name)
    fields: Schema = {"type": "object", "properties": {}}
    if not (use.allow_unplanned or spec.additional_properties):
        fields["additionalProperties"] = False
    schema = writer.object(fields, spec.properties, spec.variants, spot)
    section = use.identity_section or spec.identity_section or sections.USUAL[kind]
    for key in reversed(section.split(".")):
        schema = {"type": "object", "properties": {key: schema}}
    category = event.category and project.find("category", event.category, defined.at("category"))
    return Rule(
        type=kind,
        name=name,
        schema=schema | writer.definitions(),
        description=event.description,
        category=category[0].name if category else "",
    )
