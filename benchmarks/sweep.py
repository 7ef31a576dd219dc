"""Exhaustive sweeps, each beside a peer in the same run.

One peer is math_brute_force from the OpenCL conformance test suite (CTS), which is not part of this
project. Give the path of its `test_bruteforce`, and choose the same device for it with its own
variables (CL_PLATFORM_INDEX, CL_DEVICE_INDEX, CL_DEVICE_TYPE). The other is an earlier release.

rows for a GPU:
  cts      the core and the whole command through OpenCL and CUDA, beside the CTS
  webgpu   the same through WebGPU, beside OpenCL
  command  the whole command for one kernel, beside the earlier release
  cold     the whole command for every unary kernel with nothing cached, beside the same
  profile  a sweep with a profile, passing and failing, beside the same sweep without
rows for a CPU:
  pocl     the core at width 8, beside the CTS
  kernels  every unary kernel at widths 1 and 8, beside the earlier release
  mesa     llvmpipe through WebGPU, and Rusticl, beside the earlier release

"The core" is the time from the first launch to the stored result.
"""

import argparse
import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness import heading, verdict
from releases import Release, Row, Timing, Unfinished, scratch_folder

#: Our name, and the CTS's.
FUNCTIONS = {"exp": "exp", "ln": "log", "sin": "sin"}
#: Where a whole sweep would take too long: 2^25 tiny, ordinary, negative and huge operands.
SAMPLE_RANGES = ("1e-20:1.6e-19", "0.25:4", "-16:-1", "1e20:1.6e21")
#: A kernel, a profile, and any wrong expression that takes the kernel's place.
PROFILE_CASES = (
    ("exp", "default", None),
    ("sin", "default", None),
    ("tan", "vulkan", None),
    ("exp", "default", "exp(x) * 1.001f"),
    ("tan", "vulkan", "tan(x) * 1.1f"),
)
#: Where ulpmap and the drivers keep what they have compiled or proven.
CACHE_VARIABLES = (
    "XDG_CACHE_HOME", "CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "POCL_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH",
)  # fmt: skip
#: The releases take turns, each sweeping so many kernels in one process.
KERNELS_AT_ONCE = 9
WITH_RUSTICL = {"RUSTICL_ENABLE": "llvmpipe"}


class Lacking(Exception):
    """A row cannot be measured without this."""


@dataclass(frozen=True)
class Bench:
    ours: Release
    earlier_release: Release | None
    cts: str | None
    device: str
    kernels: Sequence[str]
    range: str | None
    rounds: int

    @property
    def earlier(self) -> Release:
        if self.earlier_release is None:
            raise Lacking("--earlier")
        return self.earlier_release

    @property
    def functions(self) -> list[str]:
        if chosen := [name for name in FUNCTIONS if not self.kernels or name in self.kernels]:
            return chosen
        raise Lacking(f"one of the kernels {', '.join(FUNCTIONS)}")

    @property
    def ranges(self) -> Sequence[str]:
        return [self.range] if self.range else SAMPLE_RANGES

    @functools.cached_property
    def devices(self) -> list[Row]:
        return self.ours.listing("devices", WITH_RUSTICL)

    def has_gpu(self, backend: str) -> bool:
        return any(d["backend"] == backend and d["device_type"] != "cpu" for d in self.devices)

    def shared_kernels(self) -> Sequence[str]:
        """The kernels that were asked for, or else every unary one that both releases have."""
        theirs = self.earlier.unary_kernels()
        return self.kernels or [name for name in self.ours.unary_kernels() if name in theirs]

    def arguments(self, device: str, *kernels: str) -> tuple[str, ...]:
        within = [f"--range={self.range}"] if self.range else []
        return f"--device={device}", *(f"--kernel={name}" for name in kernels), *within

    def typical(self, device: str, kernel: str, *options: str) -> Timing:
        return medians((self.ours,), (*self.arguments(device, kernel), *options), self.rounds)[0]

    def cts_seconds(self, kernel: str, width: int, device_name: str) -> float:
        if self.cts is None or self.range:
            raise Lacking("--cts, and no --range")
        return time_cts(self.cts, FUNCTIONS[kernel], width, device_name)


def once(release: Release, arguments: Sequence[str], *, cold: bool = False) -> Timing:
    with scratch_folder() as warehouse, scratch_folder() as cache:
        emptied = dict.fromkeys(CACHE_VARIABLES, str(cache)) if cold else {}
        return release.sweep(arguments, warehouse, emptied)


@functools.cache
def medians(releases: tuple[Release, ...], arguments: tuple[str, ...], rounds: int) -> list[Timing]:
    """Each release's median times, after a round that fills the caches. They take turns."""
    turns = [[once(release, arguments) for release in releases] for _ in range(1 + rounds)]
    return [
        timings[0]._replace(
            whole_seconds=statistics.median(t.whole_seconds for t in timings),
            core_seconds=statistics.median_grouped([t.core_seconds for t in timings], 0.001),
        )
        for timings in zip(*turns[1:], strict=True)
    ]


@functools.cache
def time_cts(cts: str, function: str, width: int, device_name: str) -> float:
    """Float32 only (-d), without the relaxed-math pass (-r), at one vector width."""
    started = time.perf_counter()
    command = [cts, "-d", "-r", f"-{width}", function]
    printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    seconds = time.perf_counter() - started
    if device_name not in printed or f"{function} passed" not in printed:
        raise Unfinished(f"the CTS did not pass {function} on {device_name}:\n{printed}")
    return seconds


def show(label: str, timing: Timing, *, whole: bool = True) -> None:
    times = f"core {timing.core_seconds * 1e3:,.1f} ms"
    if whole:
        times += f", whole command {timing.whole_seconds:.2f} s"
    print(f"  {label}: {times}, judged on {' and '.join(sorted(timing.judged_on))}", flush=True)


def at_least(label: str, ratio: float, least: float) -> bool:
    return verdict(label, f"{ratio:,.2f}x", f"at least {least:,g}x", ratio >= least)


def at_most(label: str, ratio: float, most: float) -> bool:
    return verdict(label, f"{ratio:.2f}x", f"at most {most:g}x", ratio <= most)


def mean_beside_cts(bench: Bench, timings: dict[str, Timing], width: int) -> float:
    """Print each kernel's ratios, and return the geometric mean of the core's."""
    ratios = []
    for kernel, ours in timings.items():
        peer = bench.cts_seconds(kernel, width, ours.device)
        ratios.append(peer / ours.core_seconds)
        beside = f"{ratios[-1]:,.1f}x the core, {peer / ours.whole_seconds:.1f}x the whole command"
        print(f"  {kernel} in the CTS: {peer:.1f} s, which is {beside}", flush=True)
    return statistics.geometric_mean(ratios)


def cts(bench: Bench) -> bool:
    by_device: dict[str, dict[str, Timing]] = {}
    for device in [bench.device, *(["cuda"] if bench.has_gpu("cuda") else [])]:
        heading(f"Sweep time, --device {device}")
        by_device[device] = {kernel: bench.typical(device, kernel) for kernel in bench.functions}
        for kernel, timing in by_device[device].items():
            show(f"{kernel} on {timing.device}", timing)
    met = []
    for device, timings in by_device.items():
        heading(f"CTS time / sweep time, --device {device}")
        met.append(at_least("geometric mean", mean_beside_cts(bench, timings, 1), 1000))
    return all(met)


def webgpu(bench: Bench) -> bool:
    if not any(device["backend"] == "webgpu" for device in bench.devices):
        raise Lacking("a WebGPU device")
    heading("The core through WebGPU / through OpenCL")
    ratios = []
    for kernel in bench.functions:
        ours, peer = (bench.typical(device, kernel) for device in ("webgpu", bench.device))
        show(f"{kernel} through WebGPU on {ours.device}", ours)
        show(f"{kernel} through OpenCL on {peer.device}", peer)
        ratios.append(ours.core_seconds / peer.core_seconds)
    return at_most("geometric mean", statistics.geometric_mean(ratios), 2)


def beside_earlier(ours: Timing, earlier: Timing) -> bool:
    show("this release", ours)
    show("the earlier release", earlier)
    return at_most("the whole command", ours.whole_seconds / earlier.whole_seconds, 0.5)


def command(bench: Bench) -> bool:
    releases, kernel = (bench.ours, bench.earlier), next(iter(bench.kernels), "exp")
    heading(f"The whole command for {kernel}, compiled before / the earlier release's")
    return beside_earlier(*medians(releases, bench.arguments(bench.device, kernel), bench.rounds))


def cold(bench: Bench) -> bool:
    kernels = bench.shared_kernels()
    heading(f"The whole command for {len(kernels)} kernels, nothing cached / the earlier release's")
    arguments = bench.arguments(bench.device, *kernels)
    return beside_earlier(*(once(r, arguments, cold=True) for r in (bench.ours, bench.earlier)))


def profile(bench: Bench) -> bool:
    heading("The core with --profile / without")
    met = []
    for kernel, name, wrong in PROFILE_CASES:
        if bench.kernels and kernel not in bench.kernels:
            continue
        expr = [f"--expr={wrong}"] if wrong else []
        without = bench.typical(bench.device, kernel, *expr)
        judged = bench.typical(bench.device, kernel, *expr, f"--profile={name}")
        if wrong and judged.passed:
            raise Unfinished(f"the profile {name} passed {wrong} as {kernel}")
        label = f"{wrong or kernel} {'passes' if judged.passed else 'fails'} {name}"
        show(wrong or kernel, without)
        show(label, judged)
        met.append(at_most(label, judged.core_seconds / without.core_seconds, 3))
    return all(met)


def pocl(bench: Bench) -> bool:
    heading("CTS time / sweep time, width 8")
    timings = {}
    for kernel in bench.functions:
        arguments = *bench.arguments(bench.device, kernel), "--width=8", "--order=adjacent"
        # A sweep takes many seconds here, so a short one compiles it and it is timed once.
        once(bench.ours, [a for a in arguments if "--range" not in a] + ["--range=1:1.1"])
        timings[kernel] = once(bench.ours, arguments)
        show(f"{kernel} on {timings[kernel].device}", timings[kernel])
    return at_least("geometric mean", mean_beside_cts(bench, timings, 8), 8)


def kernels(bench: Bench) -> bool:
    met, releases, names = [], (bench.ours, bench.earlier), bench.shared_kernels()
    for width in (1, 8):
        heading(f"The earlier release's core / ours, width {width}, on {', '.join(bench.ranges)}")
        ratios = {}
        for first in range(0, len(names), KERNELS_AT_ONCE):
            asked = names[first : first + KERNELS_AT_ONCE], bench.ranges, min(bench.rounds, 2)
            ours, earlier = (
                r.over_ranges(*asked, device=bench.device, width=width) for r in releases
            )
            for name, timing in ours.items():
                ratios[name] = earlier[name].core_seconds / timing.core_seconds
                show(f"{name:<12} {ratios[name]:5.2f}x", timing, whole=False)
        print(f"  geometric mean: {statistics.geometric_mean(ratios.values()):.2f}x")
        slowest = min(ratios, key=ratios.__getitem__)
        met.append(at_least(f"the least of them, {slowest}", ratios[slowest], 1))
    return all(met)


def mesa(bench: Bench) -> bool:
    releases, met = (bench.ours, bench.earlier), []
    backends = [device["backend"] for device in bench.devices if "llvmpipe" in device["device"]]
    if not backends:
        raise Lacking("Mesa's llvmpipe or Rusticl")
    for device in dict.fromkeys(f"{backend}:llvmpipe" for backend in backends):
        heading(f"The earlier release's core / ours, {device}, on {', '.join(bench.ranges)}")
        ratios, places = [], set[str]()
        asked = bench.functions, bench.ranges, min(bench.rounds, 2), WITH_RUSTICL
        ours, earlier = (release.over_ranges(*asked, device=device) for release in releases)
        for name, timing in ours.items():
            ratios.append(earlier[name].core_seconds / timing.core_seconds)
            places |= timing.judged_on
            show(f"{name:<4} {ratios[-1]:5.2f}x", timing, whole=False)
        met.append(verdict("judged on", ", ".join(sorted(places)), "device", places == {"device"}))
        met.append(at_least("geometric mean", statistics.geometric_mean(ratios), 8))
    return all(met)


GPU_ROWS: list[Callable[[Bench], bool]] = [cts, webgpu, command, cold, profile]
CPU_ROWS: list[Callable[[Bench], bool]] = [pocl, kernels, mesa]
ROWS = {row.__name__: row for row in GPU_ROWS + CPU_ROWS}


def measure(row: Callable[[Bench], bool], bench: Bench) -> bool:
    try:
        return row(bench)
    except Lacking as lacking:
        print(f"\nthe row {row.__name__} was not checked: it needs {lacking}", flush=True)
        return True
    except Unfinished as failure:
        print(f"\nthe row {row.__name__} MISSED its target: {failure}", flush=True)
        return False


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--row", action="append", choices=ROWS, help="default: the GPU's rows, or else the CPU's")
    add("--cts", help="the path of test_bruteforce")
    add("--earlier", metavar="PYTHON", help="a Python that has an earlier ulpmap installed")
    add("--device", default="opencl", help="the OpenCL device")
    add("--kernel", action="append", default=[], help="only this kernel; may be repeated")
    add("--range", metavar="LO:HI", help="only these operands, which rules out the CTS")
    add("--rounds", type=int, default=5, help="a GPU's times are the median of so many")
    add("--limit", type=float, metavar="SECONDS", help="give up a row if a command takes longer")
    asked = parser.parse_args()
    earlier = Release(asked.earlier, asked.limit) if asked.earlier else None
    ours = Release(limit_s=asked.limit)
    bench = Bench(ours, earlier, asked.cts, asked.device, asked.kernel, asked.range, asked.rounds)
    rows = [ROWS[name] for name in asked.row or ()]
    met = [
        measure(row, bench) for row in rows or (GPU_ROWS if bench.has_gpu("opencl") else CPU_ROWS)
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
