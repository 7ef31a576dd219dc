"""Whole `status` and `history` commands on a lab of 10,000 runs, beside one of 1,000.

The lab has 12 hosts of 4 models, and grows by keeping more nights. Every 30 nights a new driver
mends some lanes of one kernel, and one host breaks half-way through.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from harness import Cost, cost, heading, verdict

import ulpmap
from ulpmap.lanes import Lanes
from ulpmap.warehouse import RunWriter, Warehouse, log, references
from ulpmap.warehouse.arrival import Arrival

SAMPLE = Path(__file__).parent.parent / "warehouse" / "samples" / "h200-opencl.obs"
MODELS = 4
NIGHTS_A_DRIVER = 30
COMMANDS = {
    "status": ["status"],
    "history regressions --host": ["history", "regressions", "--host=host-1"],
}


def build(folder: Path, runs: int, hosts: int) -> None:
    """Store what `ingest` would, without the time to write and parse the files."""
    sample = ulpmap.ingest(SAMPLE, warehouse=folder / "sample")[0].run
    lanes, warehouse = Lanes.concat(list(sample.batches())), Warehouse(folder / "warehouse")
    right = references.compute(lanes, sample.catalogue)["ref_bits"].fill_null(0).to_numpy()
    nights = runs // hosts
    for night, host in np.ndindex(nights, hosts):
        model, driver = host % MODELS, (night + host) // NIGHTS_A_DRIVER
        is_mended = (lanes.codes < driver) | (np.arange(len(lanes)) % MODELS == model)
        out_bits = np.where(is_mended, right, lanes.out_bits)
        out_bits[0] ^= host == 1 and night > nights // 2
        time = datetime.now(UTC) - timedelta(nights - night)
        stated = replace(
            sample.provenance, device=f"GPU {model}", host=f"host-{host}", driver=str(driver),
            options="", captured_at=time,
        )  # fmt: skip
        with RunWriter(warehouse) as writer:
            writer.add(replace(lanes, out_bits=out_bits))
            run = writer.finish(stated)
        arrival = Arrival(
            time, f"/{host}/{night}", 0, "", "", (run.run_id,), run.lanes, 0, 0, None, (), {}
        )
        log.publish(warehouse, [arrival.to_fact(), run.to_fact()])


def measure(folder: Path, runs: int, hosts: int, rounds: int) -> dict[str, Cost]:
    build(folder, runs, hosts)
    option = f"--warehouse={folder}/warehouse"
    heading(f"{runs:,} runs of {hosts} hosts")
    costs = {"refresh": cost("refresh", option), "the first status": cost("status", option)}
    for name, words in COMMANDS.items():
        costs[name] = min(cost(*words, option) for _ in range(rounds))
    for name, spent in costs.items():
        print(f"  {name:<46} {spent.seconds:8.1f} s {spent.peak_mib:6.0f} MiB", flush=True)
    return costs


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--hosts", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the warehouses")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as name:
        few, many = (
            measure((asked.keep or Path(name)) / str(runs), runs, asked.hosts, asked.rounds)
            for runs in (asked.runs // 10, asked.runs)
        )
    heading("Time with ten times the runs, and peak memory")
    met = []
    for name in COMMANDS:
        growth, peak = many[name].seconds / few[name].seconds, many[name].peak_mib
        figure, is_met = f"{growth:.1f}x, {peak:.0f} MiB", growth <= 3 and peak < 1024
        met.append(verdict(name, figure, "at most 3x, under 1 GiB", is_met))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
