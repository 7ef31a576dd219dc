"""PyTorch's own ops, with TF32 and reduced-precision reductions off."""

import torch
from stock_torch import apply

__all__ = ["apply"]

torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
