"""A cold `ulpmap.tune` beside Kernel Tuner, on one OpenCL matmul space. Needs `kernel_tuner`.

Each tunes in a new process, with an empty compiler cache, and Kernel Tuner checks its answers.
Then the two winners take turns on the device, so that one clock compares them.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from harness import heading, verdict

SPACE = {"GROUP_X": [8, 16, 32], "GROUP_Y": [4, 8], "ROWS": [1, 2, 4], "DEPTH": [8, 16, 32]}
OPS = Path(__file__).parent.parent / "kernels" / "ops"
TURNS = 200


def described(folder: Path) -> Path:
    """The shipped tiled matmul in float32, with this space, and claiming every layout."""
    shipped = (OPS / "practical" / "matmul_tiled_f32.toml").read_text().partition("[parameters]")[0]
    lines = (f"{name} = {values}" for name, values in SPACE.items())
    path = folder / "tiled.toml"
    path.write_text(
        "\n".join([shipped.replace('"../', f'"{OPS.as_posix()}/'), "[parameters]", *lines])
    )
    return path


def with_ulpmap(folder: Path, size: int, device: str) -> dict[str, object]:
    import ulpmap

    tuned = ulpmap.tune(
        described(folder), backend="opencl", op="matmul", shape=(size,) * 3, device=device,
        tolerance="practical", warehouse=folder / "warehouse",
    )  # fmt: skip
    passed = sum(trial.admitted for trial in tuned.trials)
    return {"passed": passed, "winner": tuned.winner.parameters, "tier": tuned.winner.tier}


def with_kernel_tuner(folder: Path, size: int, device: str) -> dict[str, object]:
    from kernel_tuner import tune_kernel

    warnings.simplefilter("ignore")  # It counts the arguments before macros are expanded.

    job = json.loads((folder / "job.json").read_text())
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    numbers = [size] * 3 + [size * size, size, 1] * 2 + [0] * 3
    arguments = [a, b, np.zeros(1, np.uint16), np.zeros_like(a), *map(np.int32, numbers)]
    answer = [None] * len(arguments)
    answer[3] = (a.astype(np.float64) @ b).astype(np.float32)
    results, _ = tune_kernel(
        "matmul", job["source"], (size, size), arguments, SPACE, lang="OpenCL",
        block_size_names=["GROUP_X", "GROUP_Y"], grid_div_x=["GROUP_X"],
        grid_div_y=["GROUP_Y", "ROWS"], compiler_options=["-DSINGLE"], answer=answer, atol=1e-3,
        platform=job["platform"], device=job["device"], quiet=True,
    )  # fmt: skip
    timed = [result for result in results if isinstance(result.get("time"), float)]
    best = min(timed, key=lambda result: result["time"])
    return {"passed": len(timed), "winner": {name: int(best[name]) for name in SPACE}}


def cold(tuner: str, size: int, device: str, job: dict[str, object]) -> tuple[float, dict]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.json").write_text(json.dumps(job))
        caches = dict.fromkeys(("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"), folder)
        command = [sys.executable, __file__, f"--size={size}", f"--device={device}"]
        started = time.perf_counter()
        printed = subprocess.check_output(
            [*command, "--only", tuner, folder], env=os.environ | caches, text=True
        )
        return time.perf_counter() - started, json.loads(printed.splitlines()[-1])


def main(size: int, wanted: str, rounds: int) -> bool:
    import pyopencl as cl

    from ulpmap.backends.opencl.discovery import handles
    from ulpmap.ml.candidates import device_choice, runners
    from ulpmap.ml.candidates.description import read_candidate
    from ulpmap.ml.candidates.memory import lay_out_call
    from ulpmap.ml.candidates.runners.kernels import c_source
    from ulpmap.ml.candidates.signature import constants
    from ulpmap.ml.ops.cases import Case
    from ulpmap.ml.ops.key import Key
    from ulpmap.ml.ops.operands import stored

    device, key = (
        device_choice.device_for("opencl", wanted),
        Key.of("opencl", "matmul", "f32", (size,) * 3, 1, None),
    )
    bundle = read_candidate(OPS / "practical" / "matmul_tiled_f32.toml").bundle
    platform = cl.get_platforms().index(handles()[device.index].platform)
    job = {"source": c_source(bundle, constants(key)), "platform": platform, "device": device.place}
    heading(f"Tuning a {size}^3 matmul on {device.name}")
    runs = {tuner: [] for tuner in TUNERS}
    for _ in range(rounds):
        for tuner in TUNERS:
            runs[tuner].append(cold(tuner, size, wanted, job))
    (ours_s, ours), (theirs_s, theirs) = (min(each, key=lambda r: r[0]) for each in runs.values())
    print(f"  ulpmap        {ours_s:6.1f} s  {ours}\n  Kernel Tuner  {theirs_s:6.1f} s  {theirs}")

    a, b = np.random.default_rng(0).standard_normal((2, 1, size, size))
    call, build = (
        lay_out_call(key, Case("random", key.sizes, stored(key, {"a": a, "b": b}))),
        runners.builder(device, None),
    )
    launches = [
        build(key, bundle, each["winner"], Path()).prepare_timing(call) for each in (ours, theirs)
    ]
    ours_ns, theirs_ns = zip(
        *([launch() for launch in launches] for _ in range(TURNS)), strict=True
    )
    low, middle, high = statistics.quantiles(theirs_ns)
    ratio, noise = statistics.median(ours_ns) / middle, (high - low) / middle
    print(f"  winners: {statistics.median(ours_ns) / 1e3:.1f} and {middle / 1e3:.1f} us")
    configs = int(np.prod([len(values) for values in SPACE.values()]))
    return all(
        [
            verdict(
                "configs that both passed",
                str(min(ours["passed"], theirs["passed"])),
                f"all {configs}",
                ours["passed"] == theirs["passed"] == configs,
            ),
            verdict(
                "cold tune, ours / theirs",
                f"{ours_s / theirs_s:.2f}",
                "at most 1",
                ours_s <= theirs_s,
            ),
            verdict(
                "winner's time, ours / theirs",
                f"{ratio:.3f}",
                f"at most 1 + its quartile range, {noise:.3f}",
                ratio <= 1 + noise,
            ),
        ]
    )


TUNERS = {"ulpmap": with_ulpmap, "kernel_tuner": with_kernel_tuner}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.only:
        print(json.dumps(TUNERS[given.only[0]](Path(given.only[1]), given.size, given.device)))
    else:
        sys.exit(not main(given.size, given.device, given.rounds))
