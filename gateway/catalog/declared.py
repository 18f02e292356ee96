"""Applies the plans, links, settings and trackers that the config file declares.

An object is applied only when its text has changed since it was last applied, so a restart never
undoes an edit. If it has been edited too, the live version stays and that is a conflict.
"""

import asyncio
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128

from gateway.catalog import links, model, plans, trackers
from gateway.catalog.state import Catalog, Edit
from gateway.config.load import Setup
from gateway.config.trackers import Tracker
from gateway.documents.problems import Problem, Unusable
from gateway.logs import log
from gateway.plans.diff import diff_plans
from gateway.plans.load import Imported, import_plan
from gateway.validation.settings import Settings


async def apply(catalog: Catalog, setup: Setup, folder: Path, force: bool) -> None:
    """With `force`, the file wins everywhere. Raises `Unusable`, having changed nothing."""
    ids = {path: f"plan:{os.path.relpath(path, folder)}" for path in setup.plan_files.values()}
    imports, digests = await asyncio.to_thread(_read_changed, catalog, ids, force)
    names, conflicts = catalog.source_names, catalog.conflicts
    try:
        async with catalog.edit(model.CONFIG) as edit:
            catalog.source_names, catalog.conflicts = tuple(setup.config.sources), {}
            applier = _Applier(edit, force)
            heads: dict[Path, model.PlanHead | None] = {}
            # Plans that a file already owns come first, so that no new file takes one by its name.
            for path in sorted(ids, key=lambda path: ids[path] not in catalog.declared.rows):
                heads[path] = await applier.plan(ids[path], digests[path], imports.get(path))
            for name, source in setup.config.sources.items():
                file = setup.plan_files.get(name)
                applier.link(name, ids[file] if file else "", heads[file] if file else None)
                applier.settings(name, source.settings)
            known = (id_.partition(":") for id_ in catalog.declared.rows)
            earlier = [name for kind, _, name in known if kind == "tracker"]
            for name in dict.fromkeys([*setup.config.trackers, *earlier]):
                applier.tracker(name, setup.config.trackers.get(name))
    except BaseException:
        catalog.source_names, catalog.conflicts = names, conflicts
        raise
    catalog.conflicts = applier.conflicts
    for id_ in catalog.conflicts:
        fix = 'run "gateway config apply" to let the file win, or edit it to keep the live one'
        log.warning("the config file and an edit both changed an object", object=id_, fix=fix)


def _read_changed(
    catalog: Catalog, ids: Mapping[Path, str], force: bool
) -> tuple[dict[Path, Imported], dict[Path, str]]:
    imports, digests = {}, {}
    problems: list[Problem] = []
    for path, id_ in ids.items():
        try:
            digests[path] = _digest(path)
            known = catalog.declared.rows.get(id_)
            if force or not (
                known and known.digest == digests[path] and known.plan in catalog.plans.rows
            ):
                imports[path] = import_plan(path)
        except OSError as error:
            problems.append(
                Problem(str(path), f"cannot be read: {error.strerror}", "check the path")
            )
        except Unusable as error:
            problems += error.problems
    if problems:
        raise Unusable(*problems)
    return imports, digests


def _digest(path: Path) -> str:
    digest = xxh3_128()
    for file in sorted(path.rglob("*.y*ml")) if path.is_dir() else [path]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


class _Applier:
    def __init__(self, edit: Edit, force: bool) -> None:
        self._edit, self._catalog, self._force = edit, edit.catalog, force
        self._owned: set[str] = set()
        self.conflicts: dict[str, model.Declared] = {}

    def _wins(self, declared: model.Declared, is_edited: bool, agrees: Callable[[], bool]) -> bool:
        """Whether to apply an object now. An empty digest is for one that the file leaves out."""
        known = self._catalog.declared.rows.get(declared.id)
        if declared.digest == (known.digest if known else ""):
            return self._force and bool(declared.digest)
        if is_edited and not self._force and not agrees():
            self.conflicts[declared.id] = declared
            return False
        self._edit.put(self._catalog.declared, declared)
        return True

    async def plan(self, id_: str, digest: str, imported: Imported | None) -> model.PlanHead | None:
        catalog, known = self._catalog, self._catalog.declared.rows.get(id_)
        head = catalog.plans.rows.get(known.plan) if known else None
        if imported and not (known and head is None and known.digest == digest and not self._force):
            plan = imported.plan
            namesake = catalog.plans.by_key.get(plan.name.casefold())
            if head is None and namesake and namesake.id not in self._owned:
                head = namesake
            elif namesake and namesake is not head:  # two files give one name
                plan = replace(plan, name=f"{plan.name} ({id_.removeprefix('plan:')})")
            if head is None:
                head = await plans.create(self._edit, plan, imported.format)
                self._edit.put(
                    catalog.declared, model.Declared(id=id_, digest=digest, plan=head.id)
                )
            else:
                live, declared = (
                    catalog.plan(head),
                    model.Declared(id=id_, digest=digest, plan=head.id),
                )
                is_edited = head.updated_by != model.CONFIG
                if self._wins(declared, is_edited, lambda: not diff_plans(live, plan)):
                    head = (await plans.publish(self._edit, head, plan, "applied the file"))[0]
                    head = self._edit.put(catalog.plans, replace(head, updated_by=model.CONFIG))
            for note in imported.notes[:20]:
                log.info("a note on a plan file", file=id_.removeprefix("plan:"), note=note)
        if head:
            self._owned.add(head.id)
        return head

    def link(self, source: str, file_id: str, head: model.PlanHead | None) -> None:
        state = links.state_of(self._catalog, source)
        declared = model.Declared(id=f"link:{source}", digest=file_id)
        is_ours = state.link_by == model.CONFIG
        wins = self._wins(declared, not is_ours, lambda: state.plan_id == (head and head.id))
        if wins or (is_ours and head):
            state = links.link(self._edit, state, head)
            if state.link_by != model.CONFIG:
                self._edit.put(self._catalog.sources, replace(state, link_by=model.CONFIG))

    def settings(self, source: str, settings: Settings) -> None:
        state = links.state_of(self._catalog, source)
        text = "" if settings == Settings() else msgspec.json.encode(settings).decode()
        declared = model.Declared(id=f"settings:{source}", digest=text)
        is_edited = state.settings_by != model.CONFIG
        if self._wins(declared, is_edited, lambda: state.settings == settings):
            state = links.set_settings(self._edit, state, settings)
            if state.settings_by != model.CONFIG:
                self._edit.put(self._catalog.sources, replace(state, settings_by=model.CONFIG))

    def tracker(self, name: str, tracker: Tracker | None) -> None:
        """None is for one that has left the file."""
        catalog, text = self._catalog, trackers.spelling(tracker)
        declared = model.Declared(id=f"tracker:{name}", digest=text)
        live, known = catalog.trackers.rows.get(name), catalog.declared.rows.get(declared.id)
        # One that the file declared, and that is not there now, was deleted by an edit.
        is_edited = live.updated_by != model.CONFIG if live else bool(known and known.digest)
        live_text = trackers.spelling(live.tracker if live else None)
        if not self._wins(declared, is_edited, lambda: live_text == text):
            return
        if tracker:
            stored = trackers.save(self._edit, name, tracker)
            if stored.updated_by != model.CONFIG:
                self._edit.put(catalog.trackers, replace(stored, updated_by=model.CONFIG))
        elif live:
            trackers.delete(self._edit, name)
