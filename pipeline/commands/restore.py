"""`restore`: bring retired runs back."""

from ..query.retirement import Runs, set_retired
from ..query.run_names import Location
from ..warehouse import Run


def restore(runs: Runs, *, reason: str | None = None, warehouse: Location = None) -> list[Run]:
    """Bring retired runs back into every view and table."""
    return set_retired(runs, False, reason, warehouse)
