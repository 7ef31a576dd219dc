"""Models of NVIDIA's approximate instructions: their size, and their time beside the C library's.

With no GPU, they are made from a capture of an H100's rcp and rsqrt on every fraction. With
`--device cuda`, they are made from the GPU, and checked on all 2^32 inputs.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import heading, verdict
from releases import scratch_folder

LOOP = Path(__file__).with_name("model_loop.c")
CAPTURE = Path(__file__).parents[1] / "tests" / "data" / "h100-approx-steps.npz"
COMPILER = [*shlex.split(os.environ.get("CC") or "cc"), "-O2"]
ONE_BITS = 0x3F800000


class Instruction(NamedTuple):
    kernel: str
    #: The host's own way to compute it, and the inputs on which both are timed.
    peer: str
    low: float = 0.01
    high: float = 100.0


INSTRUCTIONS = {
    "rcp.approx.ftz": Instruction("rcp", "1.0f / x"),
    "rsqrt.approx.ftz": Instruction("rsq", "1.0f / sqrtf(x)"),
    "sqrt.approx.ftz": Instruction("sqrt", "sqrtf(x)"),
    "ex2.approx.ftz": Instruction("exp2", "exp2f(x)", -20.0, 20.0),
    "lg2.approx.ftz": Instruction("log2", "log2f(x)"),
    "sin.approx.ftz": Instruction("sin", "sinf(x)", -3.14, 3.14),
    "cos.approx.ftz": Instruction("cos", "cosf(x)", -3.14, 3.14),
    "tanh.approx": Instruction("tanh", "tanhf(x)", -4.0, 4.0),
}
#: For each of the capture's kernels, the function from whose results it counts steps.
CAPTURED = {"rcp.approx.ftz": np.reciprocal, "rsqrt.approx.ftz": lambda x: 1 / np.sqrt(x)}


def from_capture(name: str, folder: Path) -> list[str]:
    steps = np.load(CAPTURE)[INSTRUCTIONS[name].kernel]
    in_bits = np.arange(ONE_BITS, ONE_BITS + len(steps), dtype=np.uint32)
    rounded = CAPTURED[name](in_bits.view(np.float32).astype(np.float64)).astype(np.float32)
    out_bits = (rounded.view(np.int32) + steps).astype(np.uint32)
    np.savez(folder / f"{name}.npz", in0_bits=in_bits, out_bits=out_bits)
    return [str(folder / f"{name}.npz")]


def from_device(name: str, folder: Path, device: str) -> list[str]:
    code = f'float y; asm("{name}.f32 %0, %1;" : "=f"(y) : "f"(x)); return y;'
    (folder / f"{name}.cu").write_text(f"float instruction(float x) {{ {code} }}\n")
    return [f"--device={device}", f"--source={folder / name}.cu", "--entry=instruction"]


def modelled(name: str, folder: Path, device: str | None) -> dict[str, Any]:
    """The row that `ulpmap model` prints, and the seconds that it takes."""
    arguments = from_device(name, folder, device) if device else from_capture(name, folder)
    arguments += [f"--kernel={INSTRUCTIONS[name].kernel}", f"--output={folder / name}.c"]
    arguments += ["--format=json", f"--warehouse={folder / 'warehouse'}"]
    start = time.perf_counter()
    command = [sys.executable, "-m", "ulpmap", "model", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{name} could not be modelled:\n{done.stderr}")
    (row,) = json.loads(done.stdout)
    return row | {"seconds": time.perf_counter() - start}


def report(name: str, row: dict[str, Any], folder: Path) -> bool:
    instruction, compiled, program = INSTRUCTIONS[name], folder / "model.o", folder / "loop"
    subprocess.run([*COMPILER, "-c", folder / f"{name}.c", "-o", compiled], check=True)
    compiled_bytes = int(subprocess.check_output(["size", compiled], text=True).split()[-3])
    macros = {"MODEL": row["function"], "PEER": instruction.peer}
    macros |= {"LOW": instruction.low, "HIGH": instruction.high}
    defined = [f"-D{macro}={text}" for macro, text in macros.items()]
    subprocess.run([*COMPILER, *defined, LOOP, compiled, "-o", program, "-lm"], check=True)
    model_ns, peer_ns = map(float, subprocess.check_output([program], text=True).split())
    print(
        f"  {name}: equal on {row['checked_inputs']:,} inputs, in {row['seconds']:.0f} s; "
        f"{row['corrections']} corrections; {compiled_bytes:,} bytes compiled; {model_ns:.1f} ns "
        f"a call, which is {model_ns / peer_ns:.1f}x {instruction.peer}"
    )
    size = row["data_bytes"]
    return verdict(f"{name}'s data", f"{size:,} B", "under 1 kB", size < 1000)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="a CUDA device, such as cuda")
    parser.add_argument("--jobs", type=int, default=1, help="models to make at once")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave the C files")
    asked = parser.parse_args()
    names = list(INSTRUCTIONS if asked.device else CAPTURED)
    heading(f"models from {asked.device or CAPTURE.name}")
    with scratch_folder() as scratch, ThreadPoolExecutor(asked.jobs) as jobs:
        folder = asked.keep or scratch
        folder.mkdir(exist_ok=True)
        rows = list(jobs.map(lambda name: modelled(name, folder, asked.device), names))
        met = [report(name, row, folder) for name, row in zip(names, rows, strict=True)]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
