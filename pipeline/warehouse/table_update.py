"""One derived table during a refresh: finding its stale rows, and storing the new ones."""

import functools
import time
from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from .. import oracle
from ..lanes import Signature
from ..lanes.identity import content_id
from . import engine, kinds, references
from .facts import Facts
from .files import Damage, WriteFailure
from .segments import Segments
from .tables import Table
from .twins import Plan, Twins

NEW_ORACLE = "a new oracle version"
CHANGED_KERNELS = "changed kernels"

# Rows are stored after this many facts or seconds, so a crash loses no more work than that.
_STORE_AFTER_FACTS = 64
_STORE_AFTER_S = 30

#: A fact's kind and key.
FactName = tuple[str, str]


def wanted_keys(facts: Facts, kind: kinds.Kind, run_ids: Collection[str]) -> Collection[str]:
    """The facts that a table must cover: the given runs, or every fact of any other kind."""
    return run_ids if kind.name == kinds.RUN.name else facts.keys(kind.name)


class TableUpdate:
    """Which of a table's stored rows are kept, and which are added.

    Stored rows depend on the table's recipe, which all facts share, and on their own run's
    version, which covers only the kernels in that run.
    """

    def __init__(
        self,
        facts: Facts,
        table: Table,
        kernels: dict[str, tuple[Signature, ...]],
        full: bool,
        must_store: bool,
    ) -> None:
        self.table = table
        self._kernel_causes = [
            *([CHANGED_KERNELS] if table.uses_references else []),
            *(f"changed {what}" for what in table.kernel_versions),
        ]
        self._kernel_versions = [versions() for versions in table.kernel_versions.values()]
        version_of = functools.cache(self._version)
        keys = wanted_keys(facts, table.kind, kernels)
        self._versions = {key: version_of(kernels.get(key, ())) for key in keys}
        empty = Segments(facts.warehouse, table.name, self._recipe())
        self.segments, self.reason = (empty, "asked for") if full else self._reusable(empty)
        kept = self.segments.versions
        self.missing = [key for key in keys if key not in kept]
        #: The rows that are not stored yet.
        self.pending: list[pa.Table] = []
        self._pending_keys: list[str] = []
        self._full, self._must_store, self._is_writable = full, must_store, True
        self._stored_at = time.monotonic()

    def added(self) -> list[str]:
        done = self._done()
        return [key for key in self.missing if key in done]

    def plan(self, twins: Twins, failed: Collection[FactName]) -> Plan:
        """How to get the rows that are still missing, except those of the `failed` facts."""
        kind, done = self.table.kind.name, self._done()
        keys = [key for key in self.missing if key not in done and (kind, key) not in failed]
        return twins.plan(self.table, keys, done)

    def add(self, keys: Sequence[str], rows: pa.Table) -> None:
        self._pending_keys += keys
        self.pending.append(rows)
        is_overdue = time.monotonic() - self._stored_at > _STORE_AFTER_S
        if is_overdue or len(self._pending_keys) >= _STORE_AFTER_FACTS:
            self.store()

    def copy(self, sources: Mapping[str, str]) -> None:
        """Give each key the rows of its source, unless the source's rows could not be built."""
        pairs = list(sources.items())
        for start in range(0, len(pairs), _STORE_AFTER_FACTS):
            done = self._done()
            some = {k: s for k, s in pairs[start : start + _STORE_AFTER_FACTS] if s in done}
            if some:
                rows = self._rows_of(set(some.values()))
                self.add([*some], self.table.keyed(some, (rows[s] for s in some.values())))

    def store(self) -> None:
        if self.pending and self._is_writable:
            try:
                versions = {key: self._versions[key] for key in self._pending_keys}
                self.segments = self.segments.with_rows(versions, pa.concat_tables(self.pending))
                self.pending, self._pending_keys = [], []
                if not self._full:
                    self.segments.publish()
            except WriteFailure:
                if self._must_store:
                    raise
                self._is_writable = False
        self._stored_at = time.monotonic()

    def _done(self) -> set[str]:
        """The wanted facts that have current rows, whether stored or pending."""
        return self._versions.keys() & [*self.segments.versions, *self._pending_keys]

    def _rows_of(self, keys: Collection[str]) -> dict[str, pa.Table]:
        schema = self.table.schema
        stored = (rows.cast(schema) for rows in self.segments.keyed_rows(keys))
        rows = pa.concat_tables([schema.empty_table(), *stored, *self.pending])
        return {key: rows.filter(pc.equal(rows[0], key)).remove_column(0) for key in keys}

    def _recipe(self) -> dict[str, object]:
        recipe = {what: version() for what, version in self.table.versions.items()}
        if self.table.statements:
            recipe["SQL"] = content_id(engine.code_of(self.table.statements))
        return recipe | {"oracle": oracle.VERSION} if self.table.uses_references else recipe

    def _version(self, kernels: tuple[Signature, ...]) -> str:
        """An id for each of `_kernel_causes`, with spaces between."""
        ids = [references.kernels_id(kernels)] if self.table.uses_references else []
        for versions in self._kernel_versions:
            ids.append(content_id([versions.get(kernel.name) for kernel in kernels]))
        return " ".join(ids)

    def _reusable(self, empty: Segments) -> tuple[Segments, str]:
        """The stored rows that are still valid, and the reason why any others must be built."""
        try:
            stored = Segments.stored(empty.warehouse, empty.table) or empty
        except Damage:
            return empty, "a damaged manifest"
        if stored.recipe != empty.recipe:
            changed = [what for what, now in empty.recipe.items() if stored.recipe.get(what) != now]
            if "oracle" in changed:  # Other versions may include the oracle's, and add no news.
                return empty, NEW_ORACLE
            return empty, " and ".join(f"changed {what}" for what in changed or ["code"])
        present = stored.present()
        whole = present.without_damaged(present.holding(self._versions))
        old = {key: v for key, v in whole.versions.items() if self._versions.get(key, v) != v}
        if old:
            changes = {(version, self._versions[key]) for key, version in old.items()}
            causes = [
                cause
                for place, cause in enumerate(self._kernel_causes)
                if any(now.split()[place] not in before for before, now in changes)
            ]
            return whole.without_rows_of(old), " and ".join(causes or [CHANGED_KERNELS])
        if whole != present:
            return whole, "damaged files"
        return whole, f"new {self.table.kind.name}s" if whole == stored else "missing files"
