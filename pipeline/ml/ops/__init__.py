"""The routines of machine learning: their keys, references, cases and tolerances."""

#: Raise an op's version when its reference, a bound, a case or a gate changes. Its older
#: certificates then miss, and those of the other ops stay valid.
VERSIONS = {
    "matmul": 2,
    "softmax": 2,
    "layer_norm": 2,
    "rms_norm": 2,
    "silu": 2,
    "gelu": 2,
    "add": 2,
    "concat": 2,
}
