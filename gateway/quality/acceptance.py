"""Acceptance: whether the events in a range, or users' latest traits, are what the plan says."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from gateway.catalog.model import Name, Shape
from gateway.errors import Invalid
from gateway.events.record import EVENT_TYPES, EventKey
from gateway.fields.paths import EACH, FieldPath, format_path
from gateway.plans.planned import Layout
from gateway.quality import quota
from gateway.quality.jury import Jury
from gateway.quality.kinds import Kind, bounded_kinds
from gateway.quality.profiler import Profile, Profiler, Usage, chances
from gateway.quality.scanner import Page, Place, Progress, Scanner
from gateway.quality.scope import Scope, Selection, Version, time_or_none
from gateway.quality.traits import latest_traits
from gateway.quality.wording import display_name, in_order, type_names
from gateway.validation import violations
from gateway.validation.model import Plan
from gateway.validation.settings import Settings

Status = Literal["success", "no_data", "abnormal"]
Code = Literal[
    "unplanned_event",
    "unplanned_property",
    "never_reported",
    "wrong_type",
    "violation",
    "null_rate",
]
_CODES: dict[str, Code] = {
    violations.UNPLANNED_EVENT: "unplanned_event",
    violations.UNPLANNED_PROPERTY: "unplanned_property",
    violations.WRONG_TYPE: "wrong_type",
}


class Conditions(Selection, frozen=True, kw_only=True):
    subject: Literal["events", "users"] = "events"
    null_threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    empty_is_null: bool = False
    required_only: bool = False

    def scope(self, source: str, now: int, newest: int | None = None) -> Scope:
        if self.subject == "users" and self.events:
            raise Invalid('user data comes from identify calls alone; leave out "events"')
        scope = super().scope(source, now)
        return replace(scope, events=frozenset({"identify"})) if self.subject == "users" else scope


class NewAcceptance(Conditions, frozen=True, kw_only=True):
    source: Name
    plan: Name | None = None  # by default, the source's
    version: Version | None = None


class Reason(Shape, frozen=True, kw_only=True):
    code: Code
    property: str
    detail: str
    count: int | None = None  # of the events that violate the plan in this way


class PropertyResult(Shape, frozen=True, kw_only=True):
    path: str
    status: Status
    planned_types: list[str]  # empty if it is not planned
    required: bool
    types: dict[str, int]
    null_rate: float | None


class EventResult(Shape, frozen=True, kw_only=True):
    type: str
    name: str
    status: Status
    planned: bool
    count: int
    violating: int
    reasons: list[Reason]
    properties: list[PropertyResult]


class Report(Shape, frozen=True, kw_only=True):
    passed: bool
    verdict: str
    subject: str
    source: str
    plan: str
    plan_version: int
    since: str | None
    until: str | None
    null_threshold: float | None
    total: int  # events, or users
    warnings: list[str]
    events: list[EventResult]


def accept(
    scanner: Scanner, pages: Iterable[Page], plan: Plan, conditions: Conditions
) -> Iterator[Progress | Report]:
    run = _Run(plan, conditions)
    if conditions.subject == "users":
        if run.expected.rule(("identify", "")) is None:
            raise Invalid(f'"{plan.name}" has no identify rule to judge users by; add one')
        pages = latest_traits(pages, run.expected.layout(("identify", "")))
    for page in pages:
        run.add(page)
        yield scanner.progress
    yield run.report(scanner.scope, scanner.warnings)


def accept_stored(
    place: Place, scope: Scope, plan: Plan, conditions: Conditions
) -> Iterator[Progress | Report]:
    return accept(scanner := Scanner(scope), scanner.log(place), plan, conditions)


class _Run:
    def __init__(self, plan: Plan, conditions: Conditions) -> None:
        self._plan, self._conditions, self._jury = plan, conditions, Jury(plan, Settings(), True)
        self.expected = self._jury.expected
        self._profiler, self._names, self._kinds = (
            Profiler(self.expected),
            quota.names(),
            quota.kinds(),
        )
        self._violating: Counter[EventKey] = Counter()
        self._found: defaultdict[EventKey, Counter[Kind]] = defaultdict(Counter)

    def add(self, page: Page) -> None:
        verdicts = self._jury.judge(page)
        for own, positions in page.events.items():
            layout = self.expected.layout(event := self.expected.bounded(own, self._names))
            self._profiler.add(event, page.sections(positions, layout.section))
            faults = Counter(verdicts[p].violations for p in verdicts.keys() & positions)
            for listed, count in faults.items():
                kinds = bounded_kinds(listed, event, layout, self._kinds) if listed else {_UNFIT}
                if kinds := {kind for kind in kinds if not _is_preset(kind, event, layout)}:
                    self._violating[event] += count
                    self._found[event].update(dict.fromkeys(kinds, count))

    def report(self, scope: Scope, warnings: list[str]) -> Report:
        profiles = self._profiler.profiles
        events = [event for event in self.expected.versions | profiles if scope.has(event)]
        if quota.OTHERS in profiles and quota.OTHERS not in events:
            events.append(quota.OTHERS)
        unknown = sorted(scope.events - {name or kind for kind, name in events})
        events += [(name, "") if name in EVENT_TYPES[1:] else ("track", name) for name in unknown]
        results = [self._result(event, profiles.get(event)) for event in events]
        results.sort(key=lambda result: ("abnormal", "no_data", "success").index(result.status))
        total = sum(result.count for result in results)
        statuses = Counter(result.status for result in results)
        passed = bool(total) and not (
            statuses["abnormal"] or (scope.events and statuses["no_data"])
        )
        counts = (f"{count:,} {status.replace('_', ' ')}" for status, count in statuses.items())
        return Report(
            passed=passed,
            verdict=", ".join(counts) if total else "nothing arrived",
            subject=self._conditions.subject,
            source=scope.source,
            plan=self._plan.name,
            plan_version=self._plan.version,
            since=time_or_none(scope.since),
            until=time_or_none(scope.until),
            null_threshold=self._conditions.null_threshold,
            total=total,
            warnings=warnings,
            events=results,
        )

    def _result(self, event: EventKey, profile: Profile | None) -> EventResult:
        layout, reasons, properties = self.expected.layout(event), [], []
        for kind, count in self._found[event].most_common():
            place, code = format_path(kind.within(layout) or kind.path), _CODES.get(kind.type)
            reasons.append(
                Reason(code=code or "violation", property=place, detail=kind.message, count=count)
            )
        if profile:
            faulty = {reason.property for reason in reasons}
            for path in in_order((layout.properties.keys() | profile.keys()) - {()}):
                if not layout.is_preset(*event, path):
                    own, result = self._property(path, layout, profile, format_path(path) in faulty)
                    reasons += own
                    properties.append(result)
        return EventResult(
            type=event[0],
            name=display_name(event),
            status="abnormal" if reasons else "success" if profile else "no_data",
            planned=event in self.expected.versions,
            count=profile[()].types.total() if profile else 0,
            violating=self._violating[event],
            reasons=reasons,
            properties=properties,
        )

    def _property(
        self, path: FieldPath, layout: Layout, profile: Profile, is_faulty: bool
    ) -> tuple[list[Reason], PropertyResult]:
        rules, name = self._conditions, format_path(path)
        planned, usage = layout.properties.get(path), profile.get(path) or Usage()
        possible, rate, reasons = chances(profile, path), None, []
        if possible and path[-1] is not EACH:
            filled = usage.types.total() - usage.types["null"] - usage.empty * rules.empty_is_null
            rate = (possible - filled) / possible
        if planned and rate is not None:
            if not usage.types:
                if planned.required or not rules.required_only:
                    detail = "it is planned, and was never reported"
                    reasons.append(Reason(code="never_reported", property=name, detail=detail))
            elif rules.null_threshold is not None and rate > rules.null_threshold:
                detail = f"its null rate is {rate:.2%}, over {rules.null_threshold * 100:g}%"
                reasons.append(Reason(code="null_rate", property=name, detail=detail))
        return reasons, PropertyResult(
            path=name,
            status="abnormal" if reasons or is_faulty else "success" if usage.types else "no_data",
            planned_types=type_names(planned.types) if planned else [],
            required=bool(planned and planned.required),
            types=dict(usage.types.most_common()),
            null_rate=rate,
        )


_UNFIT = Kind(violations.OTHER, (), "the plan cannot be applied to it")


def _is_preset(kind: Kind, event: EventKey, layout: Layout) -> bool:
    return bool((path := kind.within(layout)) and layout.is_preset(*event, path))
