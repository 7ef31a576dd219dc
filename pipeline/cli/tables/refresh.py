"""The rows of `refresh`, which say what one round did."""

import logging
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from ...commands.refresh import Refresh
from ...plain_rows import Row
from ...text_files import name_of
from ...wording import plural, printable
from ..options import Format
from ..output import SHORT_TABLE, print_rows

log = logging.getLogger(__name__)

_COLUMNS = pa.schema(
    [
        ("table", pa.string()),
        ("runs", pa.int64()),
        *((name, pa.string()) for name in ("reason", "action", "file", "run_id", "host")),
    ]
)


def print_round(done: Refresh, form: Format) -> bool:
    """Return whether there was anything to show. A table leaves the inbox's files to the notes."""
    rows = [*_table_rows(done)]
    if form is not Format.TABLE:
        rows[:0] = _file_rows(done)
        print_rows(pa.Table.from_pylist(rows, _COLUMNS), form)
    stored = [(each.file, each.run.run_id, each.status) for each in done.ingested if each.run]
    if len(stored) > SHORT_TABLE:
        statuses = Counter(status for _, _, status in stored)
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        log.info(
            "the inbox gave %s (%s): see the view `arrivals`", plural(len(stored), "run"), counts
        )
    else:
        for arrival in stored:
            log.info("%s gave run %s (%s)", *arrival)
    if rows and form is Format.TABLE:
        table = pa.Table.from_pylist(rows, _COLUMNS)
        print_rows(
            table.select(["action", "table", "runs", "reason", "file"]), form, hide_empty=True
        )
    return bool(rows)


def _file_rows(done: Refresh) -> Iterator[Row]:
    for each in done.ingested:
        if each.run is None:
            yield {"action": "refused", "file": each.file, "reason": printable(each.error or "")}
        else:
            run = {"run_id": each.run.run_id, "host": each.run.provenance.host}
            yield {"action": "ingested", "file": each.file, "reason": each.status, **run}


def _table_rows(done: Refresh) -> Iterator[Row]:
    for built in done.built:
        yield {
            "action": "rebuilt",
            "table": built.table,
            "runs": len(built.run_ids),
            "reason": built.reason,
        }
    yield from (outcome._asdict() for outcome in done.tables)
    for path in done.published:
        yield {"action": "published", "table": path.stem, "file": name_of(path)}
