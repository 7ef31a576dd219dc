"""What a loaded kernel adds to a PyTorch call of about 160 microseconds."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from harness import heading, verdict

import ulpmap

TARGET_CALL_S = 161e-6
CALLS, RUN = 4000, 20
SOURCE = """
import torch

torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False

def rms_norm(x, weight, eps=1e-5):
    return torch.nn.functional.rms_norm(x, x.shape[-1:], weight, eps)

def matmul(a, b):
    return a @ b
"""


def median_times(calls: list[Callable[[], object]], count: int, device: str) -> list[float]:
    """Each is called in runs, as a model would. The runs take turns, so drift hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(count // RUN):
        for call, its in zip(calls, times, strict=True):
            for _ in range(RUN):
                start = time.perf_counter()
                call()
                if device == "cuda":
                    torch.cuda.synchronize()
                its.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def overhead(name: str, device: str, dtype: str, width: int) -> bool:
    functions, is_matmul = {}, name == "matmul"
    exec(SOURCE, functions)
    random = partial(torch.randn, dtype=torch.bfloat16 if dtype == "bf16" else None, device=device)
    other, rows = random(1, width, width) if is_matmul else random(width), 32
    for _ in range(8):  # Find the size at which the call takes as long as the target is set for.
        direct = partial(functions[name], random(1, rows, width), other)
        rows = max(round(rows * TARGET_CALL_S / median_times([direct], 100, device)[0]), 1)
    key = {
        "backend": "cuda" if device == "cuda" else "numpy",
        "op": name if is_matmul else "rms_norm(axis=-1,weight=true)",
        "dtype": dtype,
    }
    with tempfile.TemporaryDirectory() as folder:
        fields = key | {"callable": f"ours:{name}", "arrays": "torch"}
        Path(folder, "ours.py").write_text(SOURCE)
        Path(folder, "ours.toml").write_text("".join(f"{n} = {v!r}\n" for n, v in fields.items()))
        key |= {"shape": (rows, width, width)[: 2 + is_matmul], "tolerance": "practical"}
        ulpmap.admit(Path(folder, "ours.toml"), **key, oracle=4, warehouse=Path(folder, "w"))
        loaded = ulpmap.cache_lookup(**key, warehouse=Path(folder, "w")).load()
    x = random(1, rows, width)
    calls = [
        partial(functions[name], x, other),
        partial(loaded, x, other),
        partial(loaded, x[0], other),
    ]
    plain, ours, reshaped = median_times(calls, CALLS, device)
    print(f"  {name} in {dtype} at {'x'.join(map(str, key['shape']))} takes {plain * 1e6:.0f} us")
    print(f"  with the batch left out, which takes two views, {reshaped / plain - 1:.1%} is added")
    return verdict("added", f"{ours / plain - 1:.1%}", "at most 5%", ours <= 1.05 * plain)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    where = ("cuda", "bf16", 4096) if parser.parse_args().gpu else ("cpu", "f32", 256)
    heading(f"A loaded kernel on {where[0]}, beside the function that it calls")
    torch.set_num_threads(1)
    met = [overhead(name, *where) for name in ("matmul", "rms_norm")]
    sys.exit(not all(met))
