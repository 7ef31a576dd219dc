"""The table of `status`, which `accept` prints too."""

from collections import Counter
from datetime import UTC, datetime

from rich.text import Text

from ...fleet.status.problem import STATES
from ...fleet.status.table import Status
from ...lanes.times import duration_text, moment_text
from ...plain_rows import Row, cell_text
from ..layout import Narrowing
from ..options import Format
from ..output import print_heading, print_rows, print_table

_STYLES = {"failing": "bold red", "regressed": "red", "silent": "yellow", "ok": "green"}
_NAMES = ("host", "device", "variant", "driver")
_NARROWING = Narrowing(spare=("last_run_id", "last_seen"), wrapping=_NAMES[1:])


def print_status(status: Status, form: Format) -> None:
    if form is not Format.TABLE:
        print_rows(status.rows.to_arrow(), form)
        return
    rows = status.rows.to_dicts()
    names = [name for name in _NAMES if any(row[name] for row in rows)]
    headings = ["state", *names, "last_seen", "age", "last_run_id"]
    print_table(headings, (_cells(row, names) for row in rows), ["age"], _NARROWING)
    for row in (row for row in rows if row["evidence"]):
        name = ", ".join(filter(None, (row["host"], row["device"], row["variant"])))
        details = (f"  {line}" for line in (*row["evidence"].split("\n"), row["command"]))
        print_heading(
            ["", f"{name}: {row['state']} since {moment_text(row['since'])}", *details], form
        )
    print()


def conclusion(status: Status) -> str:
    """The newest run's age is always shown, since a lab that has stopped has no silent host."""
    states = Counter(status.rows["state"])
    counts = ", ".join(f"{states[state]:,} {state}" for state in STATES if states[state])
    if unjudged := status.rows.filter(state="ok")["profile"].null_count():
        counts += f" ({unjudged:,} not judged by any profile)"
    age = f"the newest run is {_age(status.newest)} old" if status.newest else "there is no run"
    return f"{'PASSED' if status.passed else 'FAILED'}: {counts}; {age}"


def _cells(row: Row, names: list[str]) -> list[str | Text]:
    seen = row["last_seen"]
    return [
        Text(row["state"], style=_STYLES[row["state"]]),
        *(cell_text(row[name]) for name in names),
        *((moment_text(seen), _age(seen)) if seen else ("never", "")),
        cell_text(row["last_run_id"]),
    ]


def _age(moment: datetime) -> str:
    return duration_text(datetime.now(UTC) - moment)
