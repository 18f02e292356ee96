"""A copy of what is enforced, for a process that does not own the catalog."""

from typing import Any

from gateway.catalog.state import Enforced, Table

Changes = list[dict[str, Any]]  # for each table, rows by id; None deletes one


def _tables(catalog: Enforced) -> tuple[Table[Any], ...]:
    return catalog.plans, catalog.versions, catalog.rules, catalog.sources


class Feed:
    """Remembers what one replica has, so that an edit sends only what it changed."""

    def __init__(self, catalog: Enforced) -> None:
        self._tables = _tables(catalog)
        self._sent: Changes = [{} for _ in self._tables]

    def changes(self) -> Changes:
        before, self._sent = self._sent, [table.rows.copy() for table in self._tables]
        return [
            dict.fromkeys(old.keys() - new.keys())
            | {id_: row for id_, row in new.items() if old.get(id_) is not row}
            for old, new in zip(before, self._sent, strict=True)
        ]


class Replica(Enforced):
    def apply(self, changes: Changes) -> None:
        for table, rows in zip(_tables(self), changes, strict=True):
            for id_, row in rows.items():
                table.swap(id_, row)
                if table is self.versions:
                    self._validators.pop(id_, None)
