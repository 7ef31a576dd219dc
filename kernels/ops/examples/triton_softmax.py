"""A softmax in Triton, a row to a program, in float32 or float64."""

import triton
import triton.language as tl


@triton.jit
def _row(x, out, n, BLOCK: tl.constexpr, WIDE: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * n + columns
    scores = tl.load(x + places, mask=columns < n, other=-float("inf"))
    if WIDE:
        scores = scores.to(tl.float64)
    powers = tl.exp(scores - tl.max(scores, 0))
    tl.store(out + places, (powers / tl.sum(powers, 0)).to(tl.float32), mask=columns < n)


def softmax(x, out, WIDE, WARPS):
    batch, m, n = x.shape
    _row[(batch * m,)](x, out, n, triton.next_power_of_2(n), WIDE, num_warps=WARPS)
