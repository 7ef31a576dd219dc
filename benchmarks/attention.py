"""PyTorch's fused attention and a Triton kernel in bf16 on a CUDA device, with and without faults.

Each fault is planted by replacing one piece of an example's source.
"""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from harness import heading, verdict

import ulpmap
from ulpmap.ml.candidates.discovery import SHIPPED
from ulpmap.ml.gates.trial import Trial

CAUSAL, MASKED = "attention(causal=true)", "attention(mask=true)"
PREFILL, DECODE, CHUNK = "300x300x8x2x128", "1x1000x32x8x128", "70x500x8x2x128"

HONEST = [
    ("fused_attention", CAUSAL, [PREFILL, DECODE, CHUNK]),
    ("fused_attention", "attention", [PREFILL]),
    ("stock_torch", CAUSAL, [PREFILL, DECODE, CHUNK]),
    ("fused_attention", MASKED, [CHUNK]),
    ("triton_attention", CAUSAL, [PREFILL, DECODE, CHUNK]),
    ("triton_attention", MASKED, [CHUNK]),
]
_CALL = "attention(query, key, value, mask, causal)"
#: For each example: the fault, the op, the source, and what replaces it.
FAULTS = {
    "fused_attention": [
        ("a cached key is lost", CAUSAL, _CALL,
         "attention(query, *(x[:, :, int(x.shape[2] > query.shape[2]) :] for x in (key, value)), "
         "mask, causal)"),
        ("the first query lines up with the first key", CAUSAL, _CALL,
         "attention(query, *(x[:, :, : query.shape[2]] for x in (key, value)), mask, causal)"),
        ("the heads of keys are reversed", CAUSAL, _CALL,
         "attention(query, key.flip(1), value.flip(1), mask, causal)"),
        ("the scale is 1% off", CAUSAL, _CALL, _CALL.replace("query", "query * 1.01")),
        ("the keys keep three bits", CAUSAL, _CALL,
         _CALL.replace("key", "(key.view(torch.int16) & -32).view(key.dtype)")),
        ("NaN becomes 0", CAUSAL, _CALL, f"{_CALL}.nan_to_num()"),
    ],
    "triton_attention": [
        ("the causal mask shows one key more", CAUSAL, "rows + n - m\n", "rows + n - m + 1\n"),
        ("it does so from row 64 on", CAUSAL, "rows + n - m\n", "rows + n - m + (rows >= 64)\n"),
        ("the sums are not rescaled", CAUSAL, "sums * rescale[:, None]", "sums"),
        ("the sums are kept in bf16", CAUSAL, "sums * rescale[:, None]",
         "(sums * rescale[:, None]).to(tl.bfloat16).to(tl.float32)"),
        ("the scores are rounded to bf16", CAUSAL, "scores * scale,",
         "(scores * scale).to(tl.bfloat16).to(tl.float32),"),
        ("the weights go through fp8", CAUSAL, "weights.to(values.dtype)",
         "weights.to(tl.float8e4nv).to(values.dtype)"),
        ("the result is truncated", CAUSAL, "out + places, result,",
         "out + places, result.to(tl.bfloat16, fp_downcast_rounding='rtz'),"),
        ("key 257 is left out of the total", CAUSAL, "tl.sum(weights, 1)",
         "tl.sum(tl.where(keys[None, :] == 257, 0, weights), 1)"),
        ("a masked opening gives NaN", MASKED, '-float("inf"), 0, higher', "1e30, 0, higher"),
        ("the mask is finite", MASKED, 'scale, -float("inf"))', "scale, -1e9)"),
    ],
}  # fmt: skip


def judged(example: str, op: str, shapes: list[str], old: str = "", new: str = "") -> list[Trial]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(SHIPPED / "examples", Path(name, "examples")))
        source = folder / f"{example}.py"
        if old and source.read_text().count(old) != 1:
            raise RuntimeError(f"expected {source.name} to have {old!r} once")
        source.write_text("import torch\n" + source.read_text().replace(old, new))
        return (ulpmap.admit if old else ulpmap.tune)(
            source.with_suffix(".toml"), backend="cuda", op=op, shapes=shapes, dtype="bf16",
            tolerance="practical", oracle=4, warehouse=Path(name, "warehouse"),
        ).trials  # fmt: skip


def main() -> bool:
    heading("Attention in bf16 under the practical matrix")
    faults = [(example, *fault) for example, listed in FAULTS.items() for fault in listed]
    # Nothing is timed, so they can share the machine.
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 11), get_context("spawn")) as pool:
        honest = [pool.submit(judged, *each) for each in HONEST]
        default = pool.submit(judged, "stock_torch", MASKED, [CHUNK])
        wrong = [pool.submit(judged, name, op, [CHUNK], *edit) for name, _, op, *edit in faults]
    trials = [trial for each in honest for trial in each.result()]
    planted = [each.result()[0] for each in wrong]
    for trial in trials:
        found = f"{trial.allowance_used:.0%} of the allowance" if trial.admitted else trial.reason
        print(f"  {trial.label}, {trial.op} {trial.shape}: {found}")
    for (example, fault, *_), trial in zip(faults, planted, strict=True):
        print(f"  {example}, where {fault}: {(trial.reason or 'ADMITTED')[:200]}")
    why = default.result()[0].reason or "admitted"
    print(f"  PyTorch's default kernel with a mask, which has no target: {why}")
    admitted = sum(trial.admitted for trial in trials)
    rejected = sum(trial.problem == "numerical" for trial in planted)
    return all(
        [
            verdict("admitted", f"{admitted} of {len(trials)}", "all", admitted == len(trials)),
            verdict("rejected", f"{rejected} of {len(faults)}", "all", rejected == len(faults)),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
