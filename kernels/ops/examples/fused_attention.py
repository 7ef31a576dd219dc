"""PyTorch's fused attention kernels, with no fallback to its unfused one."""

from stock_torch import attention
from torch.nn.attention import SDPBackend, sdpa_kernel


def apply(query, key, value, mask=None, *, causal, FLASH):
    if not FLASH:  # The other kernel does not group heads.
        key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], 1) for x in (key, value))
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION if FLASH else SDPBackend.EFFICIENT_ATTENTION):
        return attention(query, key, value, mask, causal)
