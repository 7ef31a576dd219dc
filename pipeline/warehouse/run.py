"""A stored run: its fact, and reading its lanes."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

from .. import oracle
from ..catalogue import Catalogue, Kernel
from ..exceptions import InputError
from ..floats import FORMATS, FloatFormat
from ..lanes import Lanes, Provenance, Signature
from ..lanes.times import is_in_future
from .files import Checked, Damage, StoredFile
from .log import Fact

_KERNEL_FIELDS = itemgetter("kernel", "arity", "lanes")


@dataclass(frozen=True)
class SweepSettings:
    """A sweep's options. With the vector width, they fix every operand and its place.

    The rounds of an adaptive search also depend on the device's outputs, and on `started_from`.
    """

    range: str | None
    order: str
    seed: int
    search_lanes: int | None
    #: The oracle that judged the sweep. Only a device can repeat the sweep under a newer oracle.
    oracle_version: int
    adaptive: bool = False
    #: The runs from whose worst lanes an adaptive search started.
    started_from: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "started_from": tuple(stored.get("started_from", ()))})

    def to_json(self) -> dict[str, Any]:
        """Any other sweep keeps the fields that the first release can read."""
        stored = asdict(self) | {"started_from": list(self.started_from)}
        if not self.adaptive:
            del stored["adaptive"], stored["started_from"]
        return stored


@dataclass(frozen=True)
class Run:
    """The lanes of one device and variant at one time."""

    root: Path = field(repr=False)
    run_id: str
    provenance: Provenance
    ingested_at: datetime
    #: Equal for runs with the same operands, row for row. Such runs share a reference file.
    input_set: str
    #: Equal for runs that have the same outputs too.
    lane_set: str = field(repr=False)
    #: The number of lanes of each kernel.
    kernels: Mapping[Signature, int] = field(repr=False)
    files: Mapping[str, StoredFile] = field(repr=False)
    #: Set for a sweep. A sweep stores only a few of the lanes that it ran.
    sweep: SweepSettings | None = None
    #: The number of unreadable lines in the last file that gave the run.
    set_aside: int = field(default=0, repr=False)
    retired: bool = False
    #: Rows of that file that were read but are not lanes, counted by reason: "of type float64".
    skipped: Mapping[str, int] = field(default_factory=dict, repr=False)
    #: Each time that a file gave the run, oldest first. A captured run has none.
    arrival_times: tuple[datetime, ...] = field(default=(), repr=False, compare=False)
    #: What is wrong with the run's manifest, if anything. Its data files are then not read.
    damage: str | None = field(default=None, repr=False, compare=False)
    #: For a sweep, the `Kernel.version` that judged each kernel, wherever that is not 1.
    kernel_versions: Mapping[str, int] = field(default_factory=dict, repr=False)
    #: Whether its data has been deleted. A purged run is retired for good.
    purged: bool = field(default=False, repr=False)
    #: The last file that gave the run, and when. None for a captured run, or standard input.
    last_file: tuple[str, datetime] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_fact(cls, root: Path, fact: Fact, retired: bool = False, purged: bool = False) -> Self:
        stored = fact.body
        stored_format(fact.key, stored["dtype"])
        return cls(
            root,
            fact.key,
            Provenance.from_json(stored["provenance"]),
            fact.at,
            stored["input_set"],
            stored["lane_set"],
            _lane_counts(tuple(map(_KERNEL_FIELDS, stored["kernels"]))),
            fact.files,
            stored["sweep"] and SweepSettings.from_json(stored["sweep"]),
            stored["set_aside"],
            retired,
            stored.get("skipped", {}),
            kernel_versions=stored.get("kernel_versions", {}),
            purged=purged,
        )

    def to_fact(self) -> Fact:
        body = {
            "dtype": self.dtype.name,
            "provenance": self.provenance.to_json(),
            "input_set": self.input_set,
            "lane_set": self.lane_set,
            "kernels": [
                {"kernel": name, "arity": arity, "lanes": lanes}
                for (name, arity), lanes in self.kernels.items()
            ],
            "files": {role: asdict(file) for role, file in self.files.items()},
            "sweep": self.sweep and self.sweep.to_json(),
            "set_aside": self.set_aside,
            "skipped": dict(self.skipped),
        }
        if self.kernel_versions:
            body["kernel_versions"] = dict(self.kernel_versions)
        return Fact("run", self.run_id, self.ingested_at, body)

    @property
    def catalogue(self) -> Catalogue:
        return self.provenance.catalogue

    @property
    def dtype(self) -> FloatFormat:
        """The format of the outputs and, but for a cast's, of the operands."""
        return self.catalogue.dtype

    @property
    def times(self) -> tuple[datetime, ...]:
        """When the run was captured or, if that is not known, each time that it arrived."""
        captured_at = self.provenance.captured_at
        return (captured_at,) if captured_at else self.arrival_times or (self.ingested_at,)

    @property
    def time(self) -> datetime:
        """The time by which runs are sorted."""
        return self.times[-1]

    @property
    def is_dated_in_future(self) -> bool:
        """Whether a wrong clock dated the run. It would otherwise stay the latest for good."""
        return is_in_future(self.time)

    @property
    def variant(self) -> str:
        """How the device was run, in words. sql/history/parts/appearances.sql computes the same."""
        if self.sweep is None:
            return self.provenance.variant
        order, seed = self.sweep.order, self.sweep.seed
        words = [
            "sweep",
            self.sweep.range,
            self.sweep.search_lanes,
            self.sweep.adaptive and "adaptive",
            order != "adjacent" and order,
            seed and f"seed {seed}",
        ]
        return ", ".join(
            filter(None, [self.provenance.variant, " ".join(map(str, filter(None, words)))])
        )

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

    @property
    def known_kernels(self) -> dict[str, Kernel]:
        """The run's kernels that have a reference."""
        return self.catalogue.known(self.kernels)

    def has_current_oracle(self, kernel: str) -> bool:
        """Whether this is a sweep whose statistics for a kernel used today's reference."""
        if self.sweep is None or self.sweep.oracle_version != oracle.VERSION:
            return False
        known = self.catalogue.get(kernel)
        return known is not None and known.version == self.kernel_versions.get(kernel, 1)

    def replaces(self, other: "Run") -> bool:
        """Whether this run's file was written over the other's, with results for the same inputs.

        sql/history/parts/appearances.sql computes the same.
        """
        ours, theirs = self.last_file, other.last_file
        is_later = bool(ours and theirs and ours[0] == theirs[0] and ours[1] > theirs[1])
        return is_later and self.input_set == other.input_set

    def path(self, role: str = "lanes") -> Path:
        return self.root / self.files[role].path

    def batches(self) -> Iterator[Lanes]:
        """The lanes in their recorded order, a block at a time."""
        yield from lanes_in(checked(self), self.arities)


@lru_cache(maxsize=256)  # A lab's thousands of runs have only a few lists of kernels.
def _lane_counts(kernels: tuple[tuple[str, int, int], ...]) -> Mapping[Signature, int]:
    return {Signature(name, arity): lanes for name, arity, lanes in kernels}


def stored_format(run_id: str, dtype: str) -> FloatFormat:
    """The format of a stored run. A later version of ulpmap may have stored another one."""
    if dtype not in FORMATS:
        raise InputError(
            f"run {run_id} has the dtype {dtype}, and this version of ulpmap judges only "
            f"{', '.join(FORMATS)}: upgrade ulpmap"
        )
    return FORMATS[dtype]


def checked(run: Run, role: str = "lanes") -> Checked:
    if run.damage:
        raise Damage(run.damage)
    if run.purged and not (role in run.files and run.path(role).exists()):
        raise InputError(f"run {run.run_id} has been purged, so its data is gone")
    return run.files[role].checked(run.root)


def lanes_in(
    stored: Checked, arities: Mapping[str, int], kernel: str | None = None
) -> Iterator[Lanes]:
    """Like `Run.batches`, for a file that is already checked. `kernel` keeps only that kernel."""
    with stored.open() as file:
        for block in range(file.num_row_groups):
            names = file.metadata.row_group(block).column(0).statistics
            if kernel is None or names.min <= kernel <= names.max:
                lanes = Lanes.from_arrow(file.read_row_group(block), arities)
                yield lanes if kernel is None else lanes.only([kernel])
