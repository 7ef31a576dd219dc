"""`ingest`: store the runs that corpus files hold."""

import logging
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Unpack

from ..exceptions import InputError
from ..fleet.incoming_files import find_files
from ..fleet.ingest_options import IngestKeywords, IngestOptions
from ..fleet.ingestion import Ingested, ingest_files
from ..parallel import workers_at
from ..query.run_names import Location
from ..text_files import STANDARD_INPUT, name_of
from ..warehouse import Facts, Warehouse
from ..warehouse.store import require_local
from ..wording import plural

log = logging.getLogger(__name__)


def ingest(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    captured_at: str | datetime | None = None,
    cluster: str | None = None,
    warehouse: Location = None,
    **keywords: Unpack[IngestKeywords],
) -> list[Ingested]:
    """Store the runs of files, folders and standard input (`-`).

    A file that cannot be used does not stop the others: it is listed as `refused`.
    If `cluster` is the address of a Dask scheduler, its workers read the files.
    """
    ingest_options = IngestOptions.parse(captured_at, **keywords)
    target = Warehouse.at(warehouse)
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    if "" in given:
        raise InputError("expected a path; found an empty one")
    for path in map(Path, given):
        if not os.path.lexists(path):
            require_local(path)
    listing = find_files(map(Path, given), target)
    if listing.ignored:
        log.info(
            "ignored %s (hidden, *.part, a marker or not a file)", plural(listing.ignored, "path")
        )
    if not (listing.files or listing.refused):
        log.warning("there are no files to ingest")
    for path in listing.files.values():
        if cluster is not None and (path == STANDARD_INPUT or path.is_fifo()):
            raise InputError(
                f"a cluster's workers cannot read {name_of(path)}, which is a stream: save it to a "
                f"file that they can see, or leave out --cluster"
            )
    with workers_at(cluster, target.root) as workers:
        return ingest_files(listing, ingest_options, Facts.of(target), workers)
