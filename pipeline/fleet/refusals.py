"""Storing the fact that a file was refused, once for each time that its content arrives."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ..lanes import Provenance
from ..lanes.identity import content_id
from ..warehouse import Facts
from ..warehouse.failures import KIND, Failure


@dataclass(frozen=True)
class RefusedFile:
    #: The name that its arrival would have had.
    file: str
    reason: str
    #: What is known of the run that it should have held.
    provenance: Provenance
    #: Of its bytes. None if they cannot be read.
    sha256: str | None = None


def record(refused: RefusedFile, facts: Facts) -> bool:
    """Store the refusal, and return whether it is news."""
    earlier, stated = facts.arrivals(refused.file), refused.provenance
    # The same junk is news again if the path has held a good file in between.
    key = content_id(refused.file, refused.sha256, ascii(refused.reason), len(earlier))
    if facts.has(KIND, key):
        return False
    if earlier and not stated.host:  # The file's own columns may have named its host before.
        runs = filter(None, map(facts.run, earlier[-1].run_ids))
        hosts = {run.provenance.host for run in runs}
        stated = replace(stated, host=hosts.pop()) if len(hosts) == 1 else stated
    facts.publish([Failure(key, datetime.now(UTC), stated, refused.reason, refused.file).to_fact()])
    return True
