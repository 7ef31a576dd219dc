"""The ops in Triton. Each loads its dtype, computes in float32, and rounds as it stores."""

import triton
import triton.language as tl

_TILE, _ELEMENTS = 32, 1024


@triton.jit
def _matmul(a, b, out, m, n, k, TILE: tl.constexpr, PRECISION: tl.constexpr):
    z, steps = tl.program_id(2), tl.arange(0, TILE)
    i, j = (tl.program_id(0) * TILE + steps)[:, None], (tl.program_id(1) * TILE + steps)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        across, down = (start + steps)[None, :], (start + steps)[:, None]
        left = tl.load(a + (z * m + i) * k + across, mask=(i < m) & (across < k), other=0)
        right = tl.load(b + (z * k + down) * n + j, mask=(down < k) & (j < n), other=0)
        total = tl.dot(left, right, total, input_precision=PRECISION)
    tl.store(out + (z * m + i) * n + j, total, mask=(i < m) & (j < n))


@triton.jit
def _row(x, out, n, eps, OP: tl.constexpr, BLOCK: tl.constexpr):
    inside, places = tl.arange(0, BLOCK) < n, tl.program_id(0) * n + tl.arange(0, BLOCK)
    row = tl.load(x + places, mask=inside, other=0).to(tl.float32)
    if OP == "softmax":
        row = tl.where(inside, row, -float("inf"))
        powers = tl.exp(row - tl.max(row, 0))
        row = powers / tl.sum(powers, 0)
    else:
        if OP == "layer_norm":
            row = tl.where(inside, row - tl.sum(row, 0) / n, 0)
        row *= tl.rsqrt(tl.sum(row * row, 0) / n + eps)
    tl.store(out + places, row, mask=inside)


@triton.jit
def _each(x, other, out, count, OP: tl.constexpr, FORM: tl.constexpr, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + places, mask=places < count).to(tl.float32)
    if OP == "add":
        value += tl.load(other + places, mask=places < count).to(tl.float32)
    elif OP == "silu":
        value *= tl.sigmoid(value)
    elif FORM == "tanh":
        value *= tl.sigmoid(1.5957691216 * (value + 0.044715 * value * value * value))
    else:
        value *= 0.5 * (1 + tl.erf(value * 0.7071067812))
    tl.store(out + places, value, mask=places < count)


def apply(x, other=None, *, out, op, PRECISION, eps=0.0, form="erf"):
    batch, m, n = out.shape
    if op == "matmul":
        grid = triton.cdiv(m, _TILE), triton.cdiv(n, _TILE), batch
        _matmul[grid](x, other, out, m, n, x.shape[2], _TILE, PRECISION)
    elif op in ("softmax", "layer_norm", "rms_norm"):
        _row[(batch * m,)](x, out, n, eps, op, triton.next_power_of_2(n))
    else:
        grid = (triton.cdiv(x.numel(), _ELEMENTS),)
        _each[grid](x, x if other is None else other, out, x.numel(), op, form, _ELEMENTS)
