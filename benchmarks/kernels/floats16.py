"""Between float32 and the arrays that a NumPy candidate is given. bf16 comes as uint16 bits."""

import numpy as np

F32 = np.float32


def widened(x: np.ndarray) -> np.ndarray:
    return (x.astype(np.uint32) << 16).view(F32) if x.dtype == np.uint16 else x.astype(F32)


def narrowed(y: np.ndarray, kind: np.dtype) -> np.ndarray:
    """Rounded to nearest, ties to even."""
    y = np.ascontiguousarray(y, F32)
    if kind != np.uint16:
        return y.astype(kind)
    bits = y.view(np.uint32)
    return np.where(np.isnan(y), 0x7FC0, bits + 0x7FFF + (bits >> 16 & 1) >> 16).astype(np.uint16)


def rounded(y: np.ndarray, kind: np.dtype) -> np.ndarray:
    """The float32 that is left after a trip through this type."""
    return widened(narrowed(y, kind))


def truncated(y: np.ndarray, kind: np.dtype) -> np.ndarray:
    """Rounded toward zero, but for what overflows."""
    nearest = narrowed(y, kind)
    went_out = (np.abs(widened(nearest)) > np.abs(y)) & np.isfinite(widened(nearest))
    return (nearest.view(f"u{nearest.itemsize}") - went_out).view(kind)


def weights(b: np.ndarray, scales: np.ndarray | None, k: int, block: int) -> np.ndarray:
    """matmul's second operand as float32, which holds a quantised weight exactly."""
    if scales is None:
        return widened(b)
    if b.dtype == np.uint8:
        b = np.stack([b & 15, b >> 4], 2).reshape(len(b), -1, b.shape[2])[:, :k].astype(F32) - 8
    return b * scales.astype(F32)[:, np.arange(k) // block]
