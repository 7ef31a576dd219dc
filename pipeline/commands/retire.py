"""`retire`: hide runs from every view and table."""

from ..query.retirement import Runs, set_retired
from ..query.run_names import Location
from ..warehouse import Run


def retire(runs: Runs, *, reason: str | None = None, warehouse: Location = None) -> list[Run]:
    """Retire stored runs. Nothing is deleted, and ingesting a run again does not restore it."""
    return set_retired(runs, True, reason, warehouse)
