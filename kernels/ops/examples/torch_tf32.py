"""PyTorch's matmul with TF32 on. Both tolerance matrices reject it."""

import torch

torch.backends.cuda.matmul.allow_tf32 = True


def matmul(a, b):
    return a @ b
