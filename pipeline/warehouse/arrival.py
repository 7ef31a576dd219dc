"""The record of one file's being ingested, and the file of its rejected lines."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Self

from ..records.identity import content_id
from .files import StoredFile
from .log import Fact


@dataclass(frozen=True)
class Arrival:
    arrived_at: datetime
    #: The absolute path, or `standard input`.
    file: str
    #: Of the content, once expanded.
    bytes: int
    sha256: str
    #: Names the options that it was read with.
    settings: str
    run_ids: tuple[str, ...]
    lanes: int
    #: Bad lines, and good rows of another type than float32.
    rejected: int
    skipped: int
    #: The arrival of an earlier, shorter part of the same file.
    grew_from: str | None
    #: The runs of that part which it retired.
    superseded: tuple[str, ...]
    files: Mapping[str, StoredFile]

    @property
    def arrival_id(self) -> str:
        return content_id(self.file, self.sha256, self.run_ids)

    @classmethod
    def from_fact(cls, fact: Fact) -> Self:
        lists = {name: tuple(fact.body[name]) for name in ("run_ids", "superseded")}
        files = {role: StoredFile(**file) for role, file in fact.body["files"].items()}
        values: dict[str, Any] = fact.body | lists | {"files": files}
        return cls(fact.at, **values)

    def to_fact(self) -> Fact:
        body = asdict(self)
        return Fact("arrival", self.arrival_id, body.pop("arrived_at"), body)
