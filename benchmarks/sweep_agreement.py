"""Whether this ulpmap's sweeps equal an earlier release's, with and without fast math.

Both sweep every unary kernel that they share. Class counts, `max_ulp` and `max_error` are compared
for each kernel and each binade, and checksums for each block. Only the oracle can say which
release is right where they differ: give the input to `ulpmap explain`.

Everything must be equal, except that a binade's `max_error` may differ by up to 1e-7. Within that,
a device picks among near ties by its own estimate, in both releases. Such binades are counted.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness import heading, verdict
from releases import Release, Row, Unfinished, scratch_folder, stored_rows

FAST_MATH = {"opencl": "-cl-fast-relaxed-math", "cuda": "--use_fast_math"}
#: The columns that say where a maximum was found.
WITNESSES = {"max_ulp": "worst_inputs", "max_error": "max_error_inputs"}
NEAR_TIE = 1e-7


class Compared(NamedTuple):
    role: str
    #: A row's name within its kernel.
    place: Callable[[Row], str]
    columns: Sequence[str]


def binade_name(row: Row) -> str:
    return "in all" if row["binade"] is None else f"binade {row['sign']}2^{row['binade']}"


def block_name(row: Row) -> str:
    return f"block {row['first_bits']:#010x} to {row['last_bits']:#010x}, key {row['key']}"


TABLES = (
    Compared("sweep_stats", binade_name, ("lanes", "diverged", "classes", "max_ulp", "max_error")),
    Compared("sweep_blocks", block_name, ("lanes", "checksum")),
)


def differences(ours: Path, earlier: Path, near_ties: list[float]) -> Iterator[tuple[str, str]]:
    """The kernel and a description of each difference between two warehouses of one sweep.

    The differences between near ties go to `near_ties` instead.
    """
    for role, place, columns in TABLES:
        new, old = (
            {(row["kernel"], place(row)): row for row in stored_rows(warehouse, role)}
            for warehouse in (ours, earlier)
        )
        for key in new | old:
            kernel, name = key
            if key not in new or key not in old:
                yield (
                    kernel,
                    f"{name}: only {'this' if key in new else 'the earlier'} release has it",
                )
                continue
            for column in columns:
                values = new[key][column], old[key][column]
                if values[0] == values[1]:
                    continue
                may_tie = column == "max_error" and name != "in all" and None not in values
                if may_tie and math.isclose(*values, rel_tol=2.0**-48, abs_tol=NEAR_TIE):
                    near_ties.append(abs(values[0] - values[1]) / max(*values, 1))
                else:
                    now, before = (value_text(rows[key], column) for rows in (new, old))
                    yield kernel, f"{name}: {column} is {now}, and was {before}"


def value_text(row: Row, column: str) -> str:
    inputs = row.get(WITNESSES.get(column, ""))
    return f"{row[column]} at {inputs[0]:#010x}" if inputs else str(row[column])


def agree(
    releases: Sequence[Release], arguments: Sequence[str], folder: Path, most_shown: int
) -> bool:
    warehouses = folder / "this", folder / "earlier"
    for release, warehouse in zip(releases, warehouses, strict=True):
        if warehouse.exists():
            raise SystemExit(f"{warehouse} exists already: give --keep a new folder")
        timing = release.sweep(arguments, warehouse)
        times = f"{timing.whole_seconds:.1f} s, of which the core took {timing.core_seconds:.3f} s"
        print(f"  {warehouse.name} release on {timing.device}: {times}", flush=True)
    totals = [row for row in stored_rows(warehouses[0], "sweep_stats") if row["binade"] is None]
    if on_host := [row["kernel"] for row in totals if row["judged_on"] != "device"]:
        print(f"  this release did not judge these on the device: {', '.join(on_host)}")
    by_kernel: dict[str, list[str]] = {}
    near_ties: list[float] = []
    for kernel, text in differences(*warehouses, near_ties):
        by_kernel.setdefault(kernel, []).append(text)
    for kernel, texts in by_kernel.items():
        print(f"  {kernel} differs in {len(texts):,} places", *texts[:most_shown], sep="\n    ")
    print(f"  near ties in {len(near_ties)} binades, at most {max(near_ties, default=0):.2g} apart")
    label = f"kernels that differ, of {len(totals)}"
    return verdict(label, str(len(by_kernel)), "none", bool(totals) and not by_kernel)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--earlier", required=True, metavar="PYTHON", help="a Python with an earlier ulpmap")
    add("--device", default="opencl")
    add("--kernel", action="append", default=[], help="only this kernel; may be repeated")
    add("--range", metavar="LO:HI", help="only these operands")
    add("--width", type=int, default=1)
    add("--math", choices=("plain", "fast", "both"), default="both")
    add("--show", type=int, default=6, metavar="N", help="the differences to print for a kernel")
    add("--keep", type=Path, metavar="DIR", help="leave the warehouses in this folder")
    add("--limit", type=float, metavar="SECONDS", help="give up a command that takes longer")
    asked = parser.parse_args()
    releases = ours, earlier = Release(limit_s=asked.limit), Release(asked.earlier, asked.limit)
    kernels = asked.kernel or sorted(set(ours.unary_kernels()) & set(earlier.unary_kernels()))
    arguments = [f"--device={asked.device}", f"--width={asked.width}"]
    arguments += [f"--kernel={name}" for name in kernels]
    arguments += [f"--range={asked.range}"] if asked.range else []
    variants = {"plain": []}
    if options := FAST_MATH.get(asked.device.partition(":")[0]):
        variants["fast"] = [f"--options={options}"]
    if asked.math not in (*variants, "both"):
        parser.error(f"{asked.device} has no option for fast math")
    met = []
    for name, extra in variants.items():
        if asked.math in (name, "both"):
            heading(f"This release's sweeps and the earlier one's, with {name} math")
            with scratch_folder() as scratch:
                folder = (asked.keep or scratch) / name
                try:
                    met.append(agree(releases, [*arguments, *extra], folder, asked.show))
                except Unfinished as failure:
                    print(f"  nothing was compared: {failure}")
                    met.append(False)
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
