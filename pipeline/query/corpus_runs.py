"""Reading a corpus file into runs, which are written but not yet published."""

import logging
from contextlib import ExitStack

from .. import corpus
from ..exceptions import InputError
from ..floats import FORMATS
from ..lanes import Provenance
from ..lanes.provenance import MAX_RUNS_IN_A_FILE
from ..warehouse import RunWriter, Warehouse
from ..wording import plural

log = logging.getLogger(__name__)

_EXPECTED = "expected OBS|gpu| records, or rows under a header with kernel, input and output"
_UNSTATED = Provenance()


def load(
    content: corpus.Content,
    reading: corpus.Reading,
    name: str,
    target: Warehouse,
    stack: ExitStack,
    supplied: Provenance = _UNSTATED,
) -> dict[Provenance, RunWriter]:
    """A writer for each run in the file. Closing `stack` removes the files of unfinished writers.

    `supplied` gives the fields of provenance that the file does not state.
    """
    writers: dict[Provenance, RunWriter] = {}
    completed: dict[Provenance, Provenance] = {}
    has_lanes_before_device = False
    for stated, lanes in corpus.read(content, reading):
        if stated not in completed:
            provenance = stated.completed_by(supplied)
            if clashes := stated.contradicted_by(supplied):
                log.warning("%s states its own %s, which is kept", name, " and ".join(clashes))
            leading = _UNSTATED.with_catalogue(stated.catalogue)
            if (
                reading.has_leading_lanes
                and list(completed) == [leading]
                and provenance not in writers
            ):
                writers = {provenance: writers[completed.pop(leading)]}
                has_lanes_before_device = True
            completed[stated] = provenance
        if completed[stated] not in writers:
            if len(writers) == MAX_RUNS_IN_A_FILE:
                raise InputError(
                    f"expected at most {MAX_RUNS_IN_A_FILE} runs in one file; found more"
                )
            writers[completed[stated]] = stack.enter_context(RunWriter(target))
        writers[completed[stated]].add(lanes)
    if has_lanes_before_device and len(writers) > 1:
        raise InputError(
            "it has lanes before it names any device, and then names several. Add an OBS|gpudev "
            "record at its start, to say which device gave those lanes."
        )
    if has_lanes_before_device:
        log.warning("%s has lanes before it names its device; they count as that device's", name)
    wanted = reading.choose_dtypes()
    for provenance in [p for p in writers if p.catalogue.dtype.name not in wanted]:
        # These came before the first float32 lanes.
        reading.skip_dtype(provenance.catalogue.dtype.name, writers.pop(provenance).lanes)
    if reading.dtypes and wanted.isdisjoint(reading.dtypes):
        raise InputError(
            f"its lanes are {' and '.join(reading.dtypes)}, and --dtype asks for "
            f"{reading.catalogue.dtype.name}: correct the option, or leave it out"
        )
    counts = (f"{plural(count, 'row')} {reason}" for reason, count in reading.skipped.items())
    skipped = f"skipped {', '.join(counts)}"
    if not writers:
        found = _EXPECTED
        if reading.skipped:
            formats = ", ".join(FORMATS)
            found = (
                f"{skipped}. Only results that were rounded to nearest can be judged, in {formats}."
            )
        raise InputError(f"it has no lanes: {reading.rejects if reading.rejects.count else found}")
    if reading.skipped:
        log.info("%s: %s", name, skipped)
    if reading.unread:
        log.info("%s: columns that were not read: %s", name, ", ".join(map(repr, reading.unread)))
    for warning in (*reading.warnings, *[reading.rejects] * bool(reading.rejects.count)):
        log.warning("%s: %s", name, warning)
    return writers
