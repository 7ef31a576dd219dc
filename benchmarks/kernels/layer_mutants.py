"""Mutants of the ops whose limits are derived from their references. See mutants.py."""

import numpy as np
from floats16 import F32, rounded, widened
from mutants import BF16, F16, Fault, activation, line_sum, matmul, norm, stored


def apply(
    x, *others, op, MUTANT, LENGTH, mask=None, eps=0.0, base=0.0, pairs="", causal=False
):  # fmt: skip
    length = others[0].shape[2] if op == "attention" else x.shape[-1]
    fault, kind, x = Fault(MUTANT, length, LENGTH), x.dtype, widened(x)
    rest = [each if each.dtype == np.int32 else widened(each) for each in others]
    with np.errstate(all="ignore"):
        if op == "log_softmax":
            y = log_softmax(fault, x)
        elif op in ("rms_norm", "layer_norm"):
            y = weighted(fault, norm(fault, op, x, F32(eps)), *rest)
        elif op == "add_rms_norm":
            h = rounded(x + rest[0], BF16) if fault == "sum_through_bf16" else x + rest[0]
            y = weighted(fault, norm(fault, "rms_norm", h, F32(eps)), 1 + rest[1])
        elif op == "swiglu":
            a, b = (rest[0], x) if fault == "swapped_operands" else (x, rest[0])
            y = activation(fault, "silu", "", a, kind) * b
        elif op == "linear_silu":
            y = linear_silu(fault, x, *rest, kind)
        elif op == "rope":
            y = rope(fault, x, rest[0], base, pairs)
        else:
            y = attention(fault, x, *rest, mask, causal)
        lines = np.array(y, F32).reshape(1, -1, y.shape[-1])
        return stored(fault, lines, kind).reshape(y.shape)


def log_softmax(fault, x):
    if fault == "clamped_input":
        x = np.where(np.isfinite(x), x.clip(-(limit := fault.pick(30, 88, 900)), limit), x)
    seen = x[..., : -fault.pick(1, 16)] if fault == "maximum_skips_the_tail" else x
    top = seen.max(-1, keepdims=True, initial=-np.inf)
    total = line_sum(fault, np.exp(x - top))
    if fault == "logarithm_of_softmax":
        return np.log(np.exp(x - top) / total)
    if fault == "logarithm_added_to_the_maximum":
        return x - (top + np.log(total))
    return x - top - np.log(total)


def weighted(fault, y, weight, bias=None):
    if fault == "weight_of_the_neighbour":
        weight, at = weight.copy(), fault.random.integers(len(weight))
        weight[at] = weight[at - 1]
    if fault == "weight_through_f16":
        weight = rounded(weight, F16)
    if bias is None:
        return y * weight
    return (y + bias) * weight if fault == "bias_before_the_weight" else y * weight + bias


def linear_silu(fault, x, weights, bias, kind):
    h = matmul(fault, x[None], np.ascontiguousarray(weights.T[None]), None, 0)[0]
    if fault == "last_bias_is_lost":
        bias = np.append(bias[:-1], F32(0))
    h = rounded(h + bias, BF16) if fault == "sum_through_bf16" else h + bias
    return activation(fault, "silu", "", h, kind)


def rope(fault, x, positions, base, pairs):
    d, places = x.shape[-1], positions.astype(F32)
    if fault == "position_in_16_bits":
        places = fault.pick(
            rounded(places, BF16), rounded(places, F16), F32(positions.astype("i2"))
        )
    if fault == "table_ends":
        places = np.minimum(places, F32(fault.pick(8191, 65535, 131071)))
    places = places + F32(fault == "position_off_by_one")
    base = F32(base * (1.01 if fault == "another_base" else 1))
    frequencies = base ** (-np.arange(0, d, 2, dtype=F32) / F32(d))
    if fault == "frequencies_in_16_bits":
        frequencies = rounded(frequencies, fault.pick(BF16, F16))
    angles = places[..., None, None] * frequencies
    if fault == "angle_in_f16":
        angles = rounded(angles, F16)
    cos, sin = np.cos(angles), np.sin(angles) * F32(-1 if fault == "turned_backward" else 1)
    if fault == "last_pair_is_not_turned":
        cos[..., -1], sin[..., -1] = 1, 0
    is_halves = (pairs == "halves") != (fault == "the_other_pairing")
    a, b = np.split(x, 2, -1) if is_halves else (x[..., ::2], x[..., 1::2])
    return np.stack([a * cos - b * sin, b * cos + a * sin], -2 if is_halves else -1).reshape(
        x.shape
    )


def attention(fault, query, key, value, mask, causal):
    (_, heads, m, d), (_, kv_heads, n, _) = query.shape, key.shape
    shared = np.arange(heads) // (heads // kv_heads)
    shared = np.arange(heads) % kv_heads if fault == "heads_grouped_in_turn" else shared
    key, value = key[:, shared], value[:, shared]
    if fault == "keys_through_bf16":
        key = rounded(key, BF16)
    terms = np.ones(d, F32)
    terms[fault.span(d, 2)] = fault != "term_of_a_score_is_lost"
    scores = (query * terms) @ key.mT * F32(d**-0.5 * (1.02 if fault == "another_scale" else 1))
    if fault == "scores_in_16_bits":
        scores = rounded(scores, fault.pick(BF16, F16))
    newest = np.arange(m)[:, None] + (n - m if causal else n)
    if fault == "causal_mask_off_by_one":
        newest = newest + fault.pick(1, -1) * (np.arange(m)[:, None] >= fault.pick(0, m // 2))
    if fault == "causal_mask_from_the_first_key":
        newest = newest - (n - m)
    is_visible = (np.arange(n) <= newest) & (True if mask is None else mask[:, None])
    scores = np.where(is_visible, scores, F32(-1e4 if fault == "finite_mask" else -np.inf))
    powers = np.exp(scores - (0 if fault == "no_maximum" else scores.max(-1, keepdims=True)))
    total = line_sum(fault, powers)
    if fault == "weights_in_fp8":
        powers = (powers.view(np.uint32) + 0x80000 & 0xFFF00000).view(F32)
    if fault == "value_is_lost":
        powers[..., fault.span(n)] = 0
    if fault == "sums_in_16_bits":
        sums = F32(0)
        for start in range(0, n, 4):
            sums = rounded(
                sums + powers[..., start : start + 4] @ value[:, :, start : start + 4], BF16
            )
        return sums / total
    return powers @ value / total


def rules(op: str, dtype: str) -> list[str]:
    """Those that change some output of this key. The op is given with its settings."""
    name = op.rpartition(".py:")[2].partition("(")[0]
    found = ["edge_tile_repeats_its_neighbour", "edge_tile_is_zero", "swallowed_nan"]
    found += ["truncation"] * (dtype != "f32") + ["result_through_bf16"] * (dtype != "bf16")
    sums = ["dropped_terms", "repeated_terms", "narrow_accumulator"]
    norms = [*sums, "squares_in_f16", "eps_outside_the_root", "another_eps"]
    norms += ["weight_of_the_neighbour"] + ["weight_through_f16"] * (dtype != "f16")
    norms += ["divides_by_one_less"] * (dtype == "f32")
    return found + {
        "log_softmax": [
            *sums, "clamped_input", "maximum_skips_the_tail", "logarithm_of_softmax",
            *["logarithm_added_to_the_maximum"] * (dtype != "f16"),
        ],
        "rms_norm": norms,
        "layer_norm": [
            *norms, "bias_before_the_weight", *["variance_in_one_pass"] * (dtype == "f32"),
        ],
        "add_rms_norm": [*norms, "sum_through_bf16"],
        "swiglu": [
            "swapped_operands", "hole_in_a_table", "clamped_input", "tail_cut_early", "saturation",
        ],
        "linear_silu": [
            *sums, "swapped_terms", "terms_dropped_from_one_output", "last_bias_is_lost",
            "sum_through_bf16", "clamped_input", "tail_cut_early",
            *["operands_in_tf32"] * (dtype == "f32"), *["operand_through_f16"] * (dtype != "f16"),
        ],
        "rope": [
            "position_in_16_bits", "table_ends", "position_off_by_one", "another_base",
            "frequencies_in_16_bits", "angle_in_f16", "turned_backward", "last_pair_is_not_turned",
            "the_other_pairing",
        ],
        "attention": [
            *sums, "heads_grouped_in_turn", "term_of_a_score_is_lost", "another_scale",
            "no_maximum", "scores_in_16_bits", "finite_mask", "weights_in_fp8", "value_is_lost",
            "sums_in_16_bits", *["keys_through_bf16"] * (dtype != "bf16"),
            *["causal_mask_off_by_one", "causal_mask_from_the_first_key"] * ("causal" in op),
        ],
    }[name]  # fmt: skip
