"""A stored run: its manifest, and reading its lanes."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Self

import pyarrow as pa

from ..exceptions import InputError, SystemFailure
from ..formats import parquet
from ..records import Lanes, Provenance, Signature
from .files import StoredFile

FORMAT = 1


def check_format(found: int, where: Path) -> None:
    if found > FORMAT:
        raise InputError(
            f"{where} has warehouse format {found}, and this ulpmap reads up to format {FORMAT}: "
            f"upgrade ulpmap"
        )


@contextmanager
def reading(*paths: Path) -> Iterator[None]:
    """Blame stored files for whatever goes wrong while they are read."""
    try:
        yield
    except (OSError, pa.ArrowException, ValueError, KeyError, TypeError) as error:
        names = " or ".join(map(str, paths))
        derived = any("derived" in path.parts for path in paths)
        cure = " `ulpmap refresh --full` rebuilds derived files." if derived else ""
        raise SystemFailure(f"{names} is damaged or missing: {error}.{cure}") from None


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
    #: Lanes for each kernel.
    kernels: Mapping[Signature, int] = field(repr=False)
    files: Mapping[str, StoredFile] = field(repr=False)
    #: Why each kernel that was asked for is missing.
    failures: Mapping[str, str] = field(repr=False)
    #: The user's own code, if that is what ran.
    source: str | None = field(default=None, repr=False)
    #: Set for a sweep, whose lanes are only the few that it kept.
    sweep: SweepSettings | None = None
    #: Lines that could not be read, for a run that was just loaded from a file.
    set_aside: int = field(default=0, repr=False)

    @classmethod
    def load(cls, root: Path, manifest: Path) -> Self:
        with reading(manifest):
            stored = json.loads(manifest.read_bytes())
            check_format(stored["format"], manifest)
            return cls(
                root,
                stored["run_id"],
                Provenance.from_json(stored["provenance"]),
                datetime.fromisoformat(stored["ingested_at"]),
                stored["input_set"],
                {Signature(name, arity): lanes for name, arity, lanes in stored["kernels"]},
                {role: StoredFile(**file) for role, file in stored["files"].items()},
                stored["failures"],
                stored["source"],
                stored["sweep"] and SweepSettings(**stored["sweep"]),
            )

    def manifest(self) -> str:
        return json.dumps(
            {
                "format": FORMAT,
                "run_id": self.run_id,
                "dtype": "f32",
                "provenance": self.provenance.to_json(),
                "ingested_at": self.ingested_at.isoformat(),
                "input_set": self.input_set,
                "kernels": [[*kernel, lanes] for kernel, lanes in self.kernels.items()],
                "files": {role: asdict(file) for role, file in self.files.items()},
                "failures": self.failures,
                "source": self.source,
                "sweep": self.sweep and asdict(self.sweep),
            }
        )

    @property
    def lanes(self) -> int:
        return sum(self.kernels.values())

    @property
    def arities(self) -> dict[str, int]:
        return dict(self.kernels.keys())

    def path(self, role: str = "lanes") -> Path:
        return self.root / self.files[role].path

    def batches(self, kernel: str | None = None) -> Iterator[Lanes]:
        """The lanes in their recorded order, a block at a time; only one kernel's, if named."""
        arities = self.arities
        with reading(self.path()), parquet.reader(self.path()) as file:
            for block in range(file.num_row_groups):
                names = file.metadata.row_group(block).column(0).statistics
                if kernel is None or names.min <= kernel <= names.max:
                    lanes = Lanes.from_arrow(file.read_row_group(block), arities)
                    yield lanes if kernel is None else lanes.only([kernel])
