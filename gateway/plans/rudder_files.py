"""The files of a Rudder CLI project, parsed and indexed by id."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gateway.documents.document import MAX_VALUES, Document, as_text, parse_yaml
from gateway.documents.problems import Place, Problem, Unusable
from gateway.documents.shapes import read_shape
from gateway.plans.rudder_shape import Catalog, File, TrackingPlan
from gateway.plans.vendor import Notes

# What a reference calls each kind: its list in a file, and its name in the older references.
_KINDS = {
    "event": ("events", "events"),
    "property": ("properties", "properties"),
    "custom-type": ("types", "custom-types"),
    "category": ("categories", "categories"),
}
_CATALOG_FILES = [plural for _, plural in _KINDS.values()]
_PLAN_FILES = ("tp", "tracking-plan")

# YAML takes {{ for a mapping, so private characters stand in for the braces during the parse.
_VARIABLE = re.compile(r"\{\{( *\.\w[^{}\n]{0,200})\}\}")
_HIDDEN = re.compile("\ue000([^\ue001]{0,300})\ue001")
_TEXTS = {
    *("id", "name", "display_name", "description", "match"),
    *("$ref", "property", "event", "event_type", "discriminator"),
}


class Spot(NamedTuple):
    """A place in one of the files."""

    document: Document
    place: Place

    def at(self, *steps: str | int) -> "Spot":
        return Spot(self.document, (*self.place, *steps))

    def report(self, cause: str, fix: str) -> None:
        self.document.report(self.place, cause, fix)

    def __str__(self) -> str:
        """The file and line, and the entry that this is part of."""
        value, owner = self.document.value, ""
        for step in self.place[:-1]:
            if isinstance(value, list) == isinstance(step, int):  # one item may stand for a list
                value = value[step]
            if isinstance(value, dict) and (name := value.get("name") or value.get("id")):
                owner = f', "{_shown(str(name))}"'
        return f"{self.document.file}:{self.document.lines.get(self.place, 1)}{owner}"


class Project:
    def __init__(self, name: str, files: dict[str, bytes], notes: Notes) -> None:
        self._notes = notes
        self._documents: list[Document] = []
        self._unparsed: list[Problem] = []
        self.plans: list[tuple[TrackingPlan, Spot]] = []
        self._entries: dict[tuple[str, str], tuple[Any, Spot]] = {}
        self._used: set[tuple[str, str]] = set()
        size = 0
        for file, data in files.items():
            try:
                text = _VARIABLE.sub("\ue000\\1\ue001", as_text(file, data))
                document = parse_yaml(file, text)
                size += document.size
                self._add(document, has_variables="\ue000" in text)
            except Unusable as error:
                self._unparsed += error.problems
                # A file that is refused for its size has used up the allowance.
                size += MAX_VALUES * any(f"{MAX_VALUES:,}" in p.cause for p in error.problems)
            if size > MAX_VALUES:
                cause = f"the project has over {MAX_VALUES:,} values"
                raise Unusable(*self._unparsed, Problem(name, cause, "split it"))
        self.raise_problems()

    def raise_problems(self) -> None:
        if problems := self._unparsed + [p for d in self._documents for p in d.problems]:
            raise Unusable(*problems)

    def find(self, kind: str, reference: str, spot: Spot) -> tuple[Any, Spot] | None:
        """The entry that `reference` names. Reports it at `spot` if there is none."""
        if reference.startswith(f"#/{_KINDS[kind][1]}/"):
            key = kind, reference.rpartition("/")[2]
        elif reference.startswith(f"#{kind}:"):
            key = kind, reference.partition(":")[2]
        else:
            spot.report(f'"{reference}" does not refer to a {kind}', f'write "#{kind}:ID", quoted')
            return None
        if key not in self._entries:
            fix = "define it, and import the whole project: its folder, or a zip of that"
            spot.report(f'no {kind} has the id "{key[1]}"', fix)
        self._used.add(key)
        return self._entries.get(key)

    def unused(self) -> Iterator[str]:
        for key, (entry, _) in self._entries.items():
            if key not in self._used:
                yield f'{key[0]} "{entry.name or entry.id}"'

    def _add(self, document: Document, has_variables: bool) -> None:
        self._documents.append(document)
        kind = document.value.get("kind") if isinstance(document.value, dict) else None
        if kind == "event-stream-source":
            self._notes.add(document.file, "source settings are never imported")
            return
        if isinstance(kind, str) and kind not in (*_CATALOG_FILES, *_PLAN_FILES):
            self._notes.add(document.file, f'left out, since "{kind}" is not part of a plan')
            return
        if has_variables:
            document.value = self._without_variables(document.value, Spot(document, ()))

        def unknown(place: Place) -> None:
            self._notes.add(str(Spot(document, place)), f'the key "{place[-1]}" is left out')

        spec = Spot(document, ("spec",))
        if kind in _PLAN_FILES:
            self.plans.append((read_shape(document, File[TrackingPlan], unknown).spec, spec))
            return
        catalog = read_shape(document, File[Catalog], unknown).spec
        for name, (key, _) in _KINDS.items():
            for index, entry in enumerate(getattr(catalog, key)):
                spot = spec.at(key, index)
                first = self._entries.setdefault((name, entry.id), (entry, spot))[1]
                if first is not spot:
                    spot.report(f'{first.document.file} has the id "{entry.id}" too', "rename one")

    def _without_variables(self, value: Any, spot: Spot) -> Any:
        """Text keeps a variable as it is written. Any other key that holds one is left out."""
        if isinstance(value, list):
            return [self._without_variables(item, spot.at(i)) for i, item in enumerate(value)]
        if not isinstance(value, dict):
            return _shown(value) if isinstance(value, str) else value
        kept = {}
        for key, item in value.items():
            items = item if isinstance(item, list) else [item]
            found = [
                m[0] for text in items if isinstance(text, str) for m in _HIDDEN.finditer(text)
            ]
            if found:
                fate = "keeps it as text" if key in _TEXTS else "is left out"
                what = f'{_shown(", ".join(found))} has no value here, so "{key}" {fate}'
                self._notes.add(str(spot.at(key)), what)
            if not found or key in _TEXTS:
                kept[key] = self._without_variables(item, spot.at(key))
        return kept


def _shown(text: str) -> str:
    return _HIDDEN.sub(r"{{\1}}", text)
