"""Careful float32 kernels with one fault each. MUTANT is the name of a rule, and a seed.

The seed places the fault. An odd seed also confines it to the length of sum that the key has, so
that no case of another shape can find it.
"""

import numpy as np
from floats16 import F32, narrowed, rounded, truncated, weights, widened
from scipy.special import erf

BF16, F16 = np.dtype(np.uint16), np.dtype(np.float16)


class Fault:
    def __init__(self, mutant: str, length: int, key_length: int) -> None:
        rule, seed = mutant.split()
        self.rule = "none" if int(seed) % 2 and length != key_length else rule
        self.random = np.random.default_rng(int(seed))

    def __eq__(self, rule: object) -> bool:
        return self.rule == rule

    def pick(self, *choices: object) -> object:
        return choices[self.random.integers(len(choices))]

    def span(self, length: int, most: int = 8) -> slice:
        start = self.random.integers(length)
        return slice(start, start + self.pick(1, 1, 2, most))


def apply(x, other=None, scales=None, *, op, MUTANT, LENGTH, eps=0.0, form="erf", block=0):
    fault, wide = Fault(MUTANT, x.shape[-1], LENGTH), widened(x)
    with np.errstate(all="ignore"):
        if op == "matmul":
            y = matmul(fault, wide, other, scales, block)
        elif op in ("add", "concat"):
            y = pair(fault, op, wide, widened(other))
        elif op in ("silu", "gelu"):
            y = activation(fault, op, form, wide, x.dtype)
        else:
            y = softmax(fault, wide) if op == "softmax" else norm(fault, op, wide, F32(eps))
        return stored(fault, np.array(y, F32), x.dtype)


def stored(fault: Fault, y: np.ndarray, kind: np.dtype) -> np.ndarray:
    """The faults that any op can have."""
    if fault == "edge_tile_repeats_its_neighbour":
        y[:, -1, -1] = y[:, -1, -2 % y.shape[2]]
    if fault == "edge_tile_is_zero":
        y[-1, -1, -fault.pick(1, 3, 16) :] = 0
    if fault == "swallowed_nan":
        y[np.isnan(y)] = 0
    if fault == "saturation":
        largest = {F16: 65504, BF16: 3.3895314e38}.get(kind, np.finfo(F32).max)
        y = y.clip(-largest, largest)
    if fault == "result_through_bf16":
        y = rounded(y, BF16)
    return truncated(y, kind) if fault == "truncation" else narrowed(y, kind)


def matmul(fault, a, b, scales, block):
    k = a.shape[2]
    if fault == "scale_of_the_block_before":
        scales, at = scales.copy(), fault.random.integers(scales.shape[1])
        scales[:, at] = scales[:, at - 1]
    b, some = weights(b, scales, k, block), fault.span(k)
    if fault == "operands_in_tf32":
        a, b = (np.where(np.isfinite(x), (x.view(np.uint32) + 0x1000 & 0xFFFFE000).view(F32), x)
                for x in (a, b))  # fmt: skip
    if fault == "operand_through_f16":
        a = rounded(a, F16)
    if fault == "swapped_terms":
        b[:, [some.start, some.start - 1]] = b[:, [some.start - 1, some.start]]
    if fault == "narrow_accumulator":
        total, kind, step = F32(0), fault.pick(BF16, F16), min(fault.pick(16, 256, 4096), k // 2)
        for start in range(0, k, step):
            total = rounded(total + a[..., start : start + step] @ b[:, start : start + step], kind)
        return total
    y, terms = a @ b, np.nan_to_num(a[..., some] @ b[:, some], posinf=0, neginf=0)
    if fault == "dropped_terms":
        y -= terms
    if fault == "repeated_terms":
        y += terms
    if fault == "terms_dropped_from_one_output":
        y[-1, -1, -1] -= terms[-1, -1, -1]
    return y


def line_sum(fault: Fault, terms: np.ndarray) -> np.ndarray:
    total, some = terms.sum(-1, keepdims=True), fault.span(terms.shape[-1])
    part = np.nan_to_num(terms[..., some].sum(-1, keepdims=True), posinf=0, neginf=0)
    if fault == "narrow_accumulator":
        total, step = F32(0), max(terms.shape[-1] // 64, 1)
        for start in range(0, terms.shape[-1], step):
            total = rounded(total + terms[..., start : start + step].sum(-1, keepdims=True), BF16)
    return total + (fault == "repeated_terms") * part - (fault == "dropped_terms") * part


def softmax(fault, x):
    if fault == "clamped_input":
        x = np.where(np.isfinite(x), x.clip(-(limit := fault.pick(30, 88, 900)), limit), x)
    seen = x[..., : -fault.pick(1, 16)] if fault == "maximum_skips_the_tail" else x
    below = x - seen.max(-1, keepdims=True, initial=-np.inf)
    powers = np.exp(below)
    if fault == "hole_in_a_table":
        start = fault.random.uniform(-6, -1)
        powers[(start <= below) & (below < start + 1 / 32)] = 0
    return powers / line_sum(fault, powers)


def norm(fault, op, x, eps):
    n = x.shape[-1]
    centred = x
    if op == "layer_norm":
        in_mean = fault.pick(True, False) and fault != "narrow_accumulator"
        centred = x - (line_sum(fault, x) if in_mean else x.sum(-1, keepdims=True)) / F32(n)
        if in_mean and fault.rule in ("dropped_terms", "repeated_terms"):
            fault.rule = "none"
    squares = centred * centred
    if fault == "squares_in_f16":
        squares = rounded(squares, F16)
    variance = line_sum(fault, squares) / F32(n - (fault == "divides_by_one_less"))
    if fault == "variance_in_one_pass":
        variance = np.abs((x * x).mean(-1, keepdims=True) - x.mean(-1, keepdims=True) ** 2)
    if fault == "eps_outside_the_root":
        return centred / (np.sqrt(variance) + eps)
    return centred / np.sqrt(variance + (eps / 10 if fault == "another_eps" else eps))


def activation(fault, op, form, x, kind):
    given = x
    if fault == "clamped_input":
        x = np.where(np.isfinite(x), np.minimum(x, fault.pick(20, 88, 10_000)), x)
    if fault == "the_other_form":
        form = "erf" if form == "tanh" else "tanh"
    if op == "silu":
        y = x / (1 + np.exp(-x))
    elif form == "tanh":
        y = x / 2 * (1 + np.tanh(F32(0.7978845608) * (x + F32(0.044715) * x * x * x)))
    else:
        y = x / 2 * (1 + erf(x * F32(0.70710678)))
    if fault == "tail_cut_early":
        y[given < -fault.pick(3, 4)] = 0
    if fault == "hole_in_a_table":
        # One to eight entries of a table on the leading 16 bits, where the result is not near 0.
        leading = narrowed(given, kind).view(f"u{kind.itemsize}") >> 8 * kind.itemsize - 16
        where = np.array([fault.pick(-1, 1, 1) * 2.0 ** fault.random.uniform(-12, 1.5)], F32)
        where *= fault.pick(1, 2**12) if where[0] > 0 else 1
        first = narrowed(where, kind).view(f"u{kind.itemsize}")[0] >> 8 * kind.itemsize - 16
        y[(leading >= first) & (leading < first + fault.pick(1, 8))] = 0
    return y


def pair(fault, op, a, b):
    y = a + b if op == "add" else np.concatenate([a, b], -1)
    return y + F32(0) if fault == "lost_sign_of_zero" else y


def rules(op: str, dtype: str, quant: str) -> list[str]:
    """Those that change some output of this key."""
    found = ["edge_tile_repeats_its_neighbour", "edge_tile_is_zero", "swallowed_nan"]
    sums = ["dropped_terms", "repeated_terms", "narrow_accumulator"]
    found += ["truncation"] * (dtype != "f32" and op != "concat")
    found += ["result_through_bf16"] * (dtype != "bf16")
    if op == "matmul":
        found += [*sums, "terms_dropped_from_one_output", "swapped_terms", "saturation"]
        found += ["operands_in_tf32"] * (dtype == "f32") + ["operand_through_f16"] * (
            dtype != "f16"
        )
        return found + ["scale_of_the_block_before"] * (quant != "none")
    if op == "softmax":
        return [*found, *sums, "clamped_input", "maximum_skips_the_tail", "hole_in_a_table"]
    if op in ("layer_norm", "rms_norm"):
        found += [*sums, "squares_in_f16", "eps_outside_the_root", "another_eps"]
        found += ["divides_by_one_less"] * (dtype == "f32")
        return found + ["variance_in_one_pass"] * (op == "layer_norm" and dtype == "f32")
    if op in ("add", "concat"):
        return [*found, "saturation", "lost_sign_of_zero"]
    found += ["hole_in_a_table", "clamped_input", "tail_cut_early", "saturation"]
    return found + ["the_other_form"] * op.startswith("gelu")
