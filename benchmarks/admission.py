"""How well the `practical` matrix tells wrong kernels from honest ones.

Mutants are made by seeded rules. The honest kernels are NumPy's, and PyTorch's if it is installed.
With --gpu they are PyTorch's, cuBLAS's and Triton's on a CUDA device.
"""

import argparse
import importlib.util
import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import heading, verdict

import ulpmap
from ulpmap.ml.candidates.discovery import SHIPPED
from ulpmap.ml.gates.trial import Trial

KERNELS = Path(__file__).with_name("kernels")
sys.path.insert(0, os.fspath(KERNELS))

import honest  # noqa: E402
import layer_honest  # noqa: E402
import layer_mutants  # noqa: E402
import mutants  # noqa: E402

DTYPES = ("f32", "f16", "bf16")
OPS = ("matmul", "softmax", "layer_norm", "rms_norm", "silu", "gelu", "gelu_tanh", "add", "concat")


class Key(NamedTuple):
    op: str
    dtype: str
    shape: str
    quant: str = "none"

    def __str__(self) -> str:
        return " ".join(part for part in self if part != "none")

    @property
    def is_derived(self) -> bool:
        """Whether the op's limit is derived from its reference."""
        return self.op not in OPS

    @property
    def name(self) -> str:
        return self.op.removeprefix(OWN).partition("(")[0]


OWN = "own_ops.py:"
#: Each op whose limit is derived, with a short and a long shape.
DERIVED = {
    "log_softmax": ("7x127", "2x4096"),
    "rms_norm(weight=true)": ("7x93", "2x4096"),
    "layer_norm(weight=true,bias=true)": ("7x93", "2x4096"),
    "swiglu": ("8x500", "1x14336"),
    "rope": ("7x3x16", "1x8x128"),
    "rope(base=500000,pairs=halves)": ("40x2x64",),
    "attention(causal=true)": ("40x70x4x2x32", "2x600x4x2x64"),
    "attention(mask=true)": ("20x100x4x2x16",),
    f"{OWN}add_rms_norm": ("7x93", "2x4096"),
    f"{OWN}linear_silu": ("17x48x200", "1x32x4096"),
}
DERIVED_KEYS = [
    Key(op, d, shape) for op, shapes in DERIVED.items() for shape in shapes for d in DTYPES
]


MUTATED = [
    *(Key("matmul", dtype, shape) for dtype in DTYPES for shape in ("17x48x200", "1x32x14336")),
    Key("matmul", "f16", "4x64x4096", "int4"),
    Key("matmul", "bf16", "8x40x512", "int8"),
    *(
        Key(op, dtype, shape)
        for op in ("softmax", "layer_norm", "rms_norm")
        for dtype, shapes in zip(
            DTYPES, ("7x127 2x14336", "8x512 1x4096", "7x93 4x4096"), strict=True
        )
        for shape in shapes.split()
    ),
    *(Key(op, dtype, "8x500") for op in OPS[4:] for dtype in DTYPES),
    *DERIVED_KEYS,
]


def judged(key: Key, description: Path, backend: str = "numpy") -> list[Trial]:
    key = key._replace(op=key.op.replace(OWN, f"{KERNELS}/{OWN}"))
    with tempfile.TemporaryDirectory() as warehouse:
        return ulpmap.tune(
            description, backend=backend, **key._asdict(), tolerance="practical", oracle=4,
            timeout=300, warehouse=warehouse,
        ).trials  # fmt: skip


def configs_judged(key: Key, module: str, parameters: dict[str, object]) -> list[Trial]:
    """Each kernel is one config of a candidate, so that they all share the key's cases."""
    fields = {"op": key.op, "dtype": key.dtype, "quant": key.quant}
    fields |= {"callable": f"{module}:apply", "files": ["floats16.py", "mutants.py"]}
    lines = [f"{name} = {json.dumps(value)}" for name, value in (fields | parameters).items()]
    lines.insert(len(fields), "[parameters]")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(KERNELS, folder, dirs_exist_ok=True)
        Path(folder, "kernels.toml").write_text("\n".join(lines))
        return judged(key, Path(folder, "kernels.toml"))


def mutant_trials(key: Key, seed: int) -> list[Trial]:
    """One for each rule that applies to the key. The same kernel with no fault must be admitted."""
    module = layer_mutants if key.is_derived else mutants
    rules = layer_mutants.rules(*key[:2]) if key.is_derived else mutants.rules(*key[:2], key.quant)
    seeds = np.random.default_rng([seed, *str(key).encode()]).integers(10**6, size=len(rules))
    names = ["none 0", *(f"{rule} {each}" for rule, each in zip(rules, seeds, strict=True))]
    length = int(key.shape.split("x")[1 if key.name == "attention" else -1])
    control, *trials = configs_judged(key, module.__name__, {"MUTANT": names, "LENGTH": length})
    if not control.admitted:
        raise RuntimeError(f"{key} is rejected with no fault in it: {control.reason}")
    if broken := [trial for trial in trials if trial.problem not in (None, "numerical")]:
        raise RuntimeError(f"{key}: {broken[0].label} gave no output: {broken[0].reason}")
    return trials


def honest_trials(key: Key) -> list[Trial]:
    if key.is_derived:
        return configs_judged(key, "layer_honest", {"KERNEL": layer_honest.KERNELS[key.name]})
    kernels = honest.KERNELS[key.op]
    if key.dtype == "f32":  # Tensor cores take no float32 operands.
        kernels = [name for name in kernels if name != "tensor_core"]
    return configs_judged(key, "honest", {"KERNEL": kernels})


def keys_of(ops: Sequence[str], matmuls: Sequence[str], others: Sequence[str]) -> Iterator[Key]:
    for op in ops:
        for shape in matmuls if op == "matmul" else others:
            yield from (Key(op, dtype, shape) for dtype in DTYPES)


def at_each(
    keys: Iterable[Key], judge: Callable[[Key], list[Trial]]
) -> Iterator[tuple[Key, list[Trial]]]:
    """Nothing is timed, so the keys can share the machine."""
    keys = list(keys)
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 12), get_context("spawn")) as pool:
        yield from zip(keys, pool.map(judge, keys), strict=True)


def mutation(seed: int, keys: Sequence[Key]) -> bool:
    heading(f"Mutants under the practical matrix, seed {seed}")
    made, survivors = Counter[str](), 0
    for key, trials in at_each(keys, partial(mutant_trials, seed=seed)):
        for trial in trials:
            made[trial.parameters["MUTANT"].split()[0]] += 1
            if trial.admitted:
                survivors += 1
                print(f"  survived: {key}: {trial.parameters['MUTANT']}; {trial.worst}", flush=True)
    total = made.total()
    print(f"  {len(made)} rules, at {len(keys)} keys")
    return all(
        [
            verdict("mutants", str(total), "at least 300", total >= 300),
            verdict("rejected", str(total - survivors), "at least 99%", survivors <= total / 100),
        ]
    )


def report(title: str, found: Iterator[tuple[Key, list[Trial]]]) -> tuple[int, int]:
    """How many were admitted, and of how many."""
    admitted = Counter[bool]()
    for key, trials in found:
        for trial in trials:
            admitted[trial.admitted] += 1
            if not trial.admitted:
                print(f"  rejected: {key}: {trial.label}: {trial.reason}", flush=True)
    print(f"  {title}: {admitted[True]} of {admitted.total()} admitted", flush=True)
    return admitted[True], admitted.total()


def example(name: str, keys: Iterator[Key], backend: str) -> tuple[int, int]:
    description = SHIPPED / "examples" / f"{name}.toml"
    return report(name, at_each(keys, partial(judged, description=description, backend=backend)))


def honest_kernels(on_gpu: bool) -> bool:
    heading("Honest kernels under the practical matrix")
    if on_gpu:
        shapes = ("256x256x256", "1x64x14336", "16x128x4096"), ("64x1024",)
        counts = [
            example("careful_torch", keys_of(OPS, *shapes), "cuda"),
            example("cublas_matmul", keys_of(["matmul"], *shapes), "cuda"),
            example("triton_ops", keys_of(OPS[:-1], *shapes), "cuda"),
        ]
        print("  With their defaults, which have no target. Only matmul has such settings:")
        example("stock_torch", keys_of(["matmul"], *shapes), "cuda")
        example("triton_tf32", (Key("matmul", "f32", shape) for shape in shapes[0]), "cuda")
    else:
        shapes = ("17x48x200", "1x16x14336"), ("7x93", "4x2048")
        keys = [*keys_of(list(honest.KERNELS), *shapes)]
        keys += [Key("matmul", d, "8x40x512", q) for d in DTYPES for q in ("int4", "int8")]
        counts = [report("NumPy", at_each([*keys, *DERIVED_KEYS], honest_trials))]
        if importlib.util.find_spec("torch"):
            counts.append(example("stock_torch", keys_of(OPS, shapes[0], ["64x1024"]), "numpy"))
    admitted, total = map(sum, zip(*counts, strict=True))
    return verdict(
        "admitted", f"{admitted} of {total}", "all, and 30 or more", admitted == total >= 30
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("mutants", "honest"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--derived", action="store_true", help="mutate only the derived ops")
    parser.add_argument("--gpu", action="store_true")
    given = parser.parse_args()
    met = [
        given.only == "honest"
        or given.gpu
        or mutation(given.seed, DERIVED_KEYS if given.derived else MUTATED),
        given.only == "mutants" or honest_kernels(given.gpu),
    ]
    sys.exit(not all(met))
