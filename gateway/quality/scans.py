"""Starts scans, and makes plans from what traffic shows. Every face calls these."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from gateway.catalog import links, model, plans
from gateway.catalog.model import Name, Shape, Text
from gateway.catalog.register import new_id
from gateway.catalog.state import Catalog
from gateway.errors import Conflict, Invalid, Missing, check_revision
from gateway.events.times import millis_of
from gateway.offload import offload, stream
from gateway.plans import presets
from gateway.plans.diff import Change, diff_plans
from gateway.plans.load import read_plan
from gateway.quality import audit, mending, metrics
from gateway.quality.acceptance import NewAcceptance, Report, accept_stored
from gateway.quality.auditor import Auditor
from gateway.quality.backtest import Backtest, Rules, backtest
from gateway.quality.inference import Inferred, infer
from gateway.quality.jobs import Job, Jobs, result_of
from gateway.quality.report_files import Format, write_report
from gateway.quality.scanner import Judged, Place
from gateway.quality.scope import Input, Scope, Selection, Version
from gateway.store.log import Log
from gateway.validation.model import Plan
from gateway.validation.settings import Settings
from gateway.wording import counted

_NEWEST = 1_000_000  # events, where no range is given


class PlanFile(Input, frozen=True, kw_only=True):
    name: Name
    content: bytes
    sheet: str | None = None


class NewBacktest(Selection, frozen=True, kw_only=True):
    """What is left out stays as it is in force."""

    source: Name
    plan: Name | None = None
    version: Version | None = None
    file: PlanFile | None = None
    settings: Settings | None = None


class NewInference(Selection, frozen=True, kw_only=True):
    source: Name
    name: Name
    description: Text = ""


class Inference(Shape, frozen=True, kw_only=True):
    verdict: str
    plan_id: str
    warnings: list[str]


class NewMend(Input, frozen=True, kw_only=True):
    violations: Annotated[tuple[str, ...], Meta(max_length=10_000)] = ()  # by default, all
    period: metrics.Period = "30d"
    force: bool = False
    apply: bool = False


class Mend(Shape, frozen=True, kw_only=True):
    plan_id: str
    version: int  # the new one, if it was applied
    applied: bool
    proposals: list[mending.Proposal]
    changes: list[Change]


@dataclass
class Scans:
    store: Log
    catalog: Catalog
    auditor: Auditor
    jobs: Jobs

    def place(self, source: str = "", plan: Plan | None = None) -> Place:
        """With the source's plan in force, it also says which stored verdicts are that plan's."""
        place, state = (
            Place(self.store.db.path, self.store.head),
            self.catalog.sources.rows.get(source),
        )
        if not (plan and state and state.plan_id):
            return place
        version = self.catalog.version(self.catalog.plans.get(state.plan_id))
        if plan is not self.catalog.validator(version).plan:
            return place
        since = max(map(millis_of, (version.created_at, state.links[0].linked_at)))
        return place._replace(judged=Judged(plan.id, plan.version, since))

    def rules(self, source: str, plan: str | None = None, version: int | None = None) -> Rules:
        """Those in force, or with another plan or version. Hold the catalog's lock."""
        state = links.state_of(self.catalog, source)
        if name := plan or state.plan_id:
            return Rules(self.catalog.plan(self.catalog.find_plan(name), version), state.settings)
        if version is not None:
            raise _no_plan(source)
        return Rules(None, state.settings)

    async def accept(self, actor: str, given: NewAcceptance) -> Job:
        if given.subject == "events" and not (given.since or given.until):
            given = replace(given, since="yesterday", until="yesterday")
        scope = given.scope(given.source, self.store.clock())
        async with self.catalog.lock:
            if (plan := self.rules(given.source, given.plan, given.version).plan) is None:
                raise _no_plan(given.source)
            place = self.place(given.source, plan)

        async def work(job: Job) -> Report:
            return await result_of(job, stream(accept_stored, place, scope, plan, given))

        return await self.jobs.start("acceptance", actor, given, work, self.jobs.scanning)

    async def report_file(self, job: Job, form: Format) -> bytes:
        if job.kind != "acceptance" or (text := await self.jobs.result(job)) is None:
            raise Missing(f'the job "{job.id}" has no acceptance report')
        return await offload(_report_file, text, form, job)

    async def backtest(self, actor: str, given: NewBacktest, draft: Plan | None = None) -> Job:
        if given.file:
            if given.plan or given.version is not None:
                raise Invalid('give a "file", or a "plan" and "version", but not both')
            file = given.file
            draft = (await offload(read_plan, file.name, file.content, file.sheet)).plan
        scope = self._scope(given, given.source)
        async with self.catalog.lock:
            now, chosen = (
                self.rules(given.source),
                self.rules(given.source, given.plan, given.version),
            )
            place = self.place(given.source, now.plan)
        tried = Rules(draft or chosen.plan, given.settings or now.settings)
        if tried.plan is None:
            raise _no_plan(given.source)

        async def work(job: Job) -> Backtest:
            return await result_of(job, stream(backtest, place, scope, now, tried))

        kept = replace(given, file=given.file and replace(given.file, content=b""))
        return await self.jobs.start("backtest", actor, kept, work, self.jobs.scanning)

    def _scope(self, given: Selection, source: str) -> Scope:
        return given.scope(source, self.store.clock(), None if given.since else _NEWEST)

    async def infer(self, actor: str, given: NewInference) -> Job:
        links.state_of(self.catalog, given.source)
        plans.check_name(self.catalog, given.name, None)
        scope, place = self._scope(given, given.source), self.place()

        async def work(job: Job) -> Inference:
            found: Inferred = await result_of(job, stream(infer, place, scope))
            if not found.rules:
                raise Conflict(f'"{given.source}" has no stored events in that scope to plan')
            plan = Plan(
                id=new_id("tp"),
                name=given.name,
                description=given.description,
                rules=tuple(found.rules),
                exempt_events=frozenset(presets.EVENTS),
            )
            async with self.catalog.edit(actor) as edit:
                head = await plans.create(edit, plan, f"Traffic of {given.source}")
            verdict = (
                f'made "{plan.name}", with {counted(len(plan.rules), "rule")},'
                f" from {counted(found.total, 'event')}"
            )
            return Inference(verdict=verdict, plan_id=head.id, warnings=found.warnings)

        return await self.jobs.start("inference", actor, given, work, self.jobs.scanning)

    def linked_plan(self, source: str) -> model.PlanHead:
        if (plan_id := links.state_of(self.catalog, source).plan_id) is None:
            raise _no_plan(source)
        return self.catalog.plans.get(plan_id)

    async def mended(
        self, source: str, given: NewMend, old: Plan
    ) -> tuple[Plan, list[mending.Proposal]]:
        within = metrics.window(given.period, self.store.clock(), None, None)
        chosen = await metrics.by_kind(self.auditor, source, within, given.violations)
        seen = await audit.seen_events(self.auditor, source)
        events = {(kind.event_type, kind.event) for kind in chosen} & seen.keys()
        found = await audit.sightings(self.auditor, [seen[event] for event in events])
        by_event = {event: found[seen[event].id] for event in events}
        return await asyncio.to_thread(mending.mend, old, chosen, by_event, given.force)

    async def mend(self, actor: str, source: str, given: NewMend, expected: int | None) -> Mend:
        async with self.catalog.edit(actor) as edit:
            head = self.linked_plan(source)
            check_revision(f'plan "{head.name}"', head.version, expected)
            new, proposals = await self.mended(source, given, old := self.catalog.plan(head))
            if given.apply:
                head, changes = await plans.publish(edit, head, new, f"mended from {source}")
            else:
                changes = await asyncio.to_thread(diff_plans, old, new)
        return Mend(
            plan_id=head.id,
            version=head.version,
            applied=given.apply and bool(changes),
            proposals=proposals,
            changes=changes,
        )


def _no_plan(source: str) -> Conflict:
    return Conflict(f'the source "{source}" has no plan; link one, or name one')


def _report_file(text: str, form: Format, job: Job) -> bytes:
    given = {key: value for key, value in job.conditions.items() if value or type(value) is float}
    about = {"Run by": job.created_by, "Run at": job.created_at}
    about["Conditions"] = msgspec.json.encode(given).decode()
    report = msgspec.json.decode(text, type=Report)
    return write_report(report, form, about, bool(job.conditions["events"]))
