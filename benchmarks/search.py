"""The largest errors that a search finds in glibc's powf and atan2f, beside a plain random pass."""

import argparse
import platform
import sys
import tempfile

from harness import heading, verdict

import ulpmap
from ulpmap.floats.text import hex_text

#: For each kernel, the error to reach, and the largest that has been published.
TARGETS = {"powf": (0.81, 0.816737), "atan2": (1.50, 1.51236)}


def largest_error(kernel: str, search: str, seed: int, lanes: int) -> float:
    """Each search gets an empty warehouse."""
    with tempfile.TemporaryDirectory(prefix="ulpmap-") as folder:
        swept = ulpmap.sweep(
            device="c:libm.so.6", kernels=[kernel], search=search, seed=seed, lanes=lanes,
            warehouse=folder,
        )  # fmt: skip
    (row,) = swept.rows.to_pylist()
    inputs = ", ".join(map(hex_text, row["max_error_inputs"]))
    found = f"{row['max_error']:.6f} at {inputs}"
    print(
        f"  {kernel:<6} seed {seed}  {search:<9} {found:<48} {swept.sweep_seconds:.1f} s",
        flush=True,
    )
    return row["max_error"]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--lanes", type=int, default=1 << 28)
    asked = parser.parse_args()
    library, version = platform.libc_ver()
    heading(f"Searches of {asked.lanes:,} lanes in {library} {version}")
    if (library, version, platform.machine()) != ("glibc", "2.36", "x86_64"):
        print("  skipped: the targets are those of glibc 2.36 on x86-64")
        return True
    met = []
    for kernel, (target, record) in TARGETS.items():
        reached = 0
        for seed in range(asked.seeds):
            reached += largest_error(kernel, "adaptive", seed, asked.lanes) >= target
            largest_error(kernel, "random", seed, asked.lanes)
        label = f"{kernel}: seeds that reach {target:.2f} (record {record})"
        met.append(verdict(label, f"{reached} of {asked.seeds}", "most", 2 * reached > asked.seeds))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
