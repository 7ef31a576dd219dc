"""Attention in Triton. A program takes one tile of queries through the keys, a tile at a time."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["m", "n", "heads", "group"])
def _attend(
    query, key, value, mask, out, m, n, heads, group, scale,
    D: tl.constexpr, CAUSAL: tl.constexpr, MASKED: tl.constexpr, ROWS: tl.constexpr,
    KEYS: tl.constexpr,
):  # fmt: skip
    head = tl.program_id(1)  # It counts through the batch too.
    rows, columns = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, D)
    places = (head * m + rows)[:, None] * D + columns[None, :]
    queries = tl.load(query + places, mask=rows[:, None] < m, other=0)
    newest, end = tl.full([ROWS], 0, tl.int32) + n - 1, n
    if CAUSAL:
        newest = rows + n - m
        end = tl.minimum(n, (tl.program_id(0) + 1) * ROWS + n - m)
    top = tl.full([ROWS], -float("inf"), tl.float32)
    total, sums = tl.zeros([ROWS], tl.float32), tl.zeros([ROWS, D], tl.float32)
    for start in range(0, end, KEYS):
        keys = start + tl.arange(0, KEYS)
        tile = (head // group * n + keys)[:, None] * D + columns[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(key + tile, mask=keys[:, None] < n, other=0)))
        is_visible = (keys[None, :] <= newest[:, None]) & (keys[None, :] < n)
        if MASKED:
            at = (head // heads * m + rows)[:, None] * n + keys[None, :]
            is_visible &= tl.load(mask + at, mask=is_visible & (rows[:, None] < m), other=0) != 0
        scores = tl.where(is_visible, scores * scale, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        origin = tl.where(higher == -float("inf"), 0, higher)
        weights, rescale = tl.exp(scores - origin[:, None]), tl.exp(top - origin)
        values = tl.load(value + tile, mask=keys[:, None] < n, other=0)
        sums = tl.dot(weights.to(values.dtype), values, sums * rescale[:, None])
        total, top = total * rescale + tl.sum(weights, 1), higher
    result = sums / tl.where(total == 0, 1, total)[:, None]
    tl.store(out + places, result, mask=rows[:, None] < m)


def attention(query, key, value, mask=None, *, out, causal, ROWS, KEYS):
    (batch, heads, m, d), (_, kv_heads, n, _) = query.shape, key.shape
    _attend[triton.cdiv(m, ROWS), batch * heads](
        query, key, value, query if mask is None else mask, out, m, n, heads, heads // kv_heads,
        d**-0.5, d, causal, mask is not None, ROWS, KEYS,
    )  # fmt: skip
