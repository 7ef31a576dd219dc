"""`ingest`: store the runs that corpus files hold."""

import logging
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Unpack

from .. import corpus
from ..exceptions import InputError
from ..fleet.incoming_files import find_files
from ..fleet.ingest_options import IngestOptions
from ..fleet.ingestion import Ingested, ingest_files
from ..parallel import workers_at
from ..query.run_names import Location
from ..text_files import STANDARD_INPUT, name_of
from ..warehouse import Facts, Warehouse
from ..wording import plural

log = logging.getLogger(__name__)


def ingest(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    device: str | None = None,
    backend: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    options: str | None = None,
    subnormals: str | None = None,
    device_profile: str | None = None,
    captured_at: str | datetime | None = None,
    labels: Mapping[str, str] | Sequence[str] = (),
    path_pattern: str | None = None,
    kernel: str | None = None,
    strict: bool = False,
    cluster: str | None = None,
    warehouse: Location = None,
    **reading: Unpack[corpus.ReadOptions],
) -> list[Ingested]:
    """Store the runs of files, folders and standard input (`-`).

    A file that cannot be used does not stop the others: it is listed as `refused`.
    If `cluster` is the address of a Dask scheduler, its workers read the files.
    """
    stated = {
        "device": device, "backend": backend, "driver": driver, "host": host, "options": options,
        "captured_at": captured_at, "subnormals": subnormals, "device_profile": device_profile,
    }  # fmt: skip
    ingest_options = IngestOptions.parse(stated, labels, path_pattern, strict, kernel, **reading)
    target = Warehouse.at(warehouse)
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    if "" in given:
        raise InputError("expected a path; found an empty one")
    listing = find_files(map(Path, given), target)
    if listing.ignored:
        log.info("ignored %s (hidden, *.part or not a file)", plural(listing.ignored, "path"))
    if not (listing.files or listing.unreadable):
        log.warning("there are no files to ingest")
    for path in listing.files.values():
        if cluster is not None and (path == STANDARD_INPUT or path.is_fifo()):
            raise InputError(
                f"a cluster's workers cannot read {name_of(path)}, which is a stream: save it to a "
                f"file that they can see, or leave out --cluster"
            )
    with workers_at(cluster, target.root) as workers:
        return ingest_files(listing, ingest_options, Facts.of(target), workers)
