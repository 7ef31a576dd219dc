"""A stored run: its fact, and reading its lanes."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Self

from ..lanes import Lanes, Provenance, Signature
from .files import Checked, Damage, StoredFile
from .log import Fact


@dataclass(frozen=True)
class SweepSettings:
    """What a sweep was asked for. With the width, it fixes every operand and its vector."""

    range: str | None
    order: str
    seed: int
    search_lanes: int | None
    #: The oracle that certified it. Only a device can judge it again under a newer one.
    oracle_version: int


@dataclass(frozen=True)
class Run:
    """The lanes of one device and variant at one time."""

    root: Path = field(repr=False)
    run_id: str
    provenance: Provenance
    ingested_at: datetime
    #: Shared by runs with the same operands, row for row, which then share a reference.
    input_set: str
    #: Shared by runs with the same outputs too.
    lane_set: str = field(repr=False)
    #: Lanes for each kernel.
    kernels: Mapping[Signature, int] = field(repr=False)
    files: Mapping[str, StoredFile] = field(repr=False)
    #: Set for a sweep, whose lanes are only the few that it kept.
    sweep: SweepSettings | None = None
    #: Lines of the file that it last came from that could not be read.
    set_aside: int = field(default=0, repr=False)
    retired: bool = False
    #: Rows of that file that were read but are not lanes, counted by reason: "of type float64".
    skipped: Mapping[str, int] = field(default_factory=dict, repr=False)
    #: Each time that a file brought it, oldest first. A captured run has none.
    arrival_times: tuple[datetime, ...] = field(default=(), repr=False, compare=False)
    #: What is wrong with its manifest. While anything is, its data files are not read.
    damage: str | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_fact(cls, root: Path, fact: Fact, retired: bool = False) -> Self:
        stored = fact.body
        return cls(
            root,
            fact.key,
            Provenance.from_json(stored["provenance"]),
            fact.at,
            stored["input_set"],
            stored["lane_set"],
            {Signature(k["kernel"], k["arity"]): k["lanes"] for k in stored["kernels"]},
            {role: StoredFile(**file) for role, file in stored["files"].items()},
            stored["sweep"] and SweepSettings(**stored["sweep"]),
            stored["set_aside"],
            retired,
            stored.get("skipped", {}),
        )

    def to_fact(self) -> Fact:
        body = {
            "dtype": "f32",
            "provenance": self.provenance.to_json(),
            "input_set": self.input_set,
            "lane_set": self.lane_set,
            "kernels": [
                {"kernel": name, "arity": arity, "lanes": lanes}
                for (name, arity), lanes in self.kernels.items()
            ],
            "files": {role: asdict(file) for role, file in self.files.items()},
            "sweep": self.sweep and asdict(self.sweep),
            "set_aside": self.set_aside,
            "skipped": dict(self.skipped),
        }
        return Fact("run", self.run_id, self.ingested_at, body)

    @property
    def times(self) -> tuple[datetime, ...]:
        """Its places in the history: when it was captured or, if it has no date, each arrival."""
        captured_at = self.provenance.captured_at
        return (captured_at,) if captured_at else self.arrival_times or (self.ingested_at,)

    @property
    def time(self) -> datetime:
        """What runs are ordered by."""
        return self.times[-1]

    @property
    def failures(self) -> dict[str, str]:
        """Why each kernel that was asked for is missing."""
        return dict(self.provenance.failures)

    @property
    def lanes(self) -> int:
        return sum(self.kernels.values())

    @property
    def arities(self) -> dict[str, int]:
        return dict(self.kernels.keys())

    def path(self, role: str = "lanes") -> Path:
        return self.root / self.files[role].path

    def batches(self) -> Iterator[Lanes]:
        """The lanes in their recorded order, a block at a time."""
        yield from lanes_in(checked(self), self.arities)


def checked(run: Run, role: str = "lanes") -> Checked:
    if run.damage:
        raise Damage(run.damage)
    return run.files[role].checked(run.root)


def lanes_in(
    stored: Checked, arities: Mapping[str, int], kernel: str | None = None
) -> Iterator[Lanes]:
    """`Run.batches` of a file that is already checked; only one kernel's lanes, if named."""
    with stored.open() as file:
        for block in range(file.num_row_groups):
            names = file.metadata.row_group(block).column(0).statistics
            if kernel is None or names.min <= kernel <= names.max:
                lanes = Lanes.from_arrow(file.read_row_group(block), arities)
                yield lanes if kernel is None else lanes.only([kernel])
