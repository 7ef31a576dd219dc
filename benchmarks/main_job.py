"""The default `ulpmap run` with its kernels cached, and a sweep that the host must judge."""

import subprocess
import sys
import tempfile

import numpy as np
from harness import best_times, heading

import ulpmap

LIBRARIES = (
    "import duckdb, numpy, polars, pyarrow.parquet, pyopencl, rich.table, scipy.special, typer"
)


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str) -> None:
            subprocess.run([sys.executable, *arguments], capture_output=True, check=True)

        def run() -> None:
            python("-m", "ulpmap", "run", "--device=opencl", f"--warehouse={folder}")

        run()
        heading("`ulpmap run` / importing its libraries and no more")
        ours, theirs = best_times([run, lambda: python("-c", LIBRARIES)], 5)
        print(f"  {'72 kernels, 1,179,648 lanes':<46} {ours / theirs:>9.1f}x")

        def sweep() -> None:
            ulpmap.sweep(device="numpy", kernels=["exp"], range="1:16", warehouse=folder)

        def plain() -> None:
            x = np.arange(0x3F800000, 0x41800001, dtype=np.uint32).view(np.float32)
            np.count_nonzero(np.exp(x) != np.exp(x.astype(np.float64)).astype(np.float32))

        heading("A sweep judged on the host / NumPy counting the lanes that differ from float64's")
        ours, theirs = best_times([sweep, plain], 3)
        print(f"  {'exp, 33,554,433 lanes':<46} {ours / theirs:>9.1f}x")
    return True


if __name__ == "__main__":
    sys.exit(not main())
