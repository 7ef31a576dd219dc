"""From a corpus file to its runs, written but not yet published."""

import logging
from contextlib import ExitStack

from .. import formats
from ..exceptions import InputError
from ..records import Provenance
from ..records.provenance import MAX_RUNS_IN_A_FILE
from ..warehouse import RunWriter, Warehouse
from .notes import counted

log = logging.getLogger(__name__)

_EXPECTED = "expected OBS|gpu| records, or rows under a header with kernel, input and output"
_UNSTATED = Provenance()


def load(
    content: formats.Content,
    reading: formats.Reading,
    name: str,
    target: Warehouse,
    stack: ExitStack,
    supplied: Provenance = _UNSTATED,
) -> dict[Provenance, RunWriter]:
    """A writer for each run, whose files last as long as the stack. `supplied` fills the gaps."""
    writers: dict[Provenance, RunWriter] = {}
    completed: dict[Provenance, Provenance] = {}
    for stated, lanes in formats.read(content, reading):
        if stated not in completed:
            provenance = stated.completed_by(supplied)
            if clashes := stated.contradicted_by(supplied):
                log.warning("%s states its own %s, which is kept", name, " and ".join(clashes))
            if list(completed) == [_UNSTATED] and provenance not in writers:
                log.warning(
                    "%s has lanes before it names its device; they are taken as that one's", name
                )
                writers = {provenance: writers[completed.pop(_UNSTATED)]}
            completed[stated] = provenance
        if completed[stated] not in writers:
            if len(writers) == MAX_RUNS_IN_A_FILE:
                raise InputError(
                    f"expected at most {MAX_RUNS_IN_A_FILE} runs in one file; found more"
                )
            writers[completed[stated]] = stack.enter_context(RunWriter(target))
        writers[completed[stated]].add(lanes)
    skipped = f"skipped, as they are not float32: {counted(reading.skipped, 'row')}"
    if not writers:
        found = (
            reading.rejects if reading.rejects.count else skipped if reading.skipped else _EXPECTED
        )
        raise InputError(f"it has no lanes: {found}")
    if reading.skipped:
        log.info("%s: %s", name, skipped)
    for warning in (*reading.warnings, *[reading.rejects] * bool(reading.rejects.count)):
        log.warning("%s: %s", name, warning)
    return writers
