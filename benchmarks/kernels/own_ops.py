"""Two ops as a user would declare them. Their limits and cases are all derived."""

import numpy as np

from ulpmap import ops


@ops.op(x="batch, m, n", residual="batch, m, n", weight="n", independent="m")
def add_rms_norm(x, residual, weight, eps=1e-5):
    h = x + residual
    return h / np.sqrt(np.mean(h * h, -1, keepdims=True) + eps) * (1 + weight)


@ops.op(x="m, k", weights="n, k", bias="n", out="m, n", shape="m, n, k", independent="m, n")
def linear_silu(x, weights, bias):
    h = x @ weights.T + bias
    return h * ops.sigmoid(h)
