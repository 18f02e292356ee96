"""Trackers as objects that can be edited, and the set of them that the index follows."""

import msgspec

from gateway.catalog import model
from gateway.catalog.state import Catalog, Edit
from gateway.catalog.tagged import PREFIX, tagged
from gateway.config.trackers import DEFAULT, DEFAULT_NAME, Tagged, Tracker
from gateway.errors import Conflict

_DEFAULT = model.StoredTracker(id=DEFAULT_NAME, name=DEFAULT_NAME, tracker=DEFAULT)


def by_name(catalog: Catalog) -> dict[str, model.StoredTracker]:
    """Those that are switched off too, and the default at revision 0 until one replaces it."""
    return dict(sorted(({DEFAULT_NAME: _DEFAULT} | catalog.trackers.rows).items()))


def in_force(catalog: Catalog) -> dict[str, Tracker | Tagged]:
    enabled = {name: s.tracker for name, s in by_name(catalog).items() if s.tracker.enabled}
    return {**enabled, **tagged(catalog)}


def exists(catalog: Catalog, name: str) -> bool:
    """Whether it has not been deleted. Unlinking a plan only switches its tags off."""
    return name in by_name(catalog) or name.startswith(PREFIX)


def spelling(tracker: Tracker | None) -> str:
    """What trackers are compared by, since `==` takes a filter's true for 1."""
    return "" if tracker is None else msgspec.json.encode(tracker).decode()


def save(edit: Edit, name: str, tracker: Tracker) -> model.StoredTracker:
    edit.settle([f"tracker:{name}"])
    old = edit.catalog.trackers.rows.get(name)
    if old and spelling(old.tracker) == spelling(tracker):
        return old
    if before := by_name(edit.catalog).get(name):
        edit.log("changed a tracker", name, changes=_changes(before.tracker, tracker))
    else:
        edit.log("added a tracker", name)
    revision = old.revision + 1 if old else 1
    stored = model.StoredTracker(
        id=name, name=name, tracker=tracker, revision=revision, **edit.authorship(old)
    )
    return edit.put(edit.catalog.trackers, stored)


def delete(edit: Edit, name: str) -> None:
    """Deleting what replaced the default brings the default back."""
    if name == DEFAULT_NAME and name not in edit.catalog.trackers.rows:
        raise Conflict(f'"{name}" is the default tracker, and cannot be deleted; disable it')
    edit.settle([f"tracker:{name}"])
    edit.delete(edit.catalog.trackers, name)
    edit.log("deleted a tracker", name)


def _changes(old: Tracker, new: Tracker) -> tuple[str, ...]:
    return tuple(
        f"{key} is {now}, was {was}"
        for key in new.__struct_fields__
        for was, now in [(msgspec.json.encode(getattr(one, key)).decode() for one in (old, new))]
        if was != now
    )
