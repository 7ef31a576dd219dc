"""A loaded kernel takes the arrays that a model has."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ulpmap
from made_up_candidates import describe
from ulpmap import InputError

pytestmark = pytest.mark.slow


def loaded(candidates=(), backend="numpy", **key):
    key = {"backend": backend, "op": "add", "dtype": "bf16", "shape": "1..4x6", **key}
    assert ulpmap.admit(candidates, **key, oracle=4).admitted
    return ulpmap.cache_lookup(**key).load()


@pytest.mark.parametrize("backend", ["numpy", "opencl"])
def test_bf16_and_leading_dimensions_of_1_come_back_as_they_were_given(backend):
    add = loaded(backend=backend)
    values = np.arange(18).astype(ml_dtypes.bfloat16)
    for shape in ((3, 6), (1, 3, 6), (1, 1, 1, 3, 6), (6,), (1, 6)):
        x = values[: np.prod(shape)].reshape(shape)
        for given in (x, x[..., ::-1], x):
            total = add(given, given)
            assert (total.dtype, total.tolist()) == (x.dtype, (given + given).tolist())
    bits = x.view(np.uint16)
    assert add(bits, bits).dtype == np.uint16
    for wrong in (values.reshape(3, 1, 6), values.reshape(6, 3), x.astype(np.float16), [1.0] * 6):
        with pytest.raises(InputError, match="expected"):
            add(wrong, wrong)


def test_an_opencl_kernel_takes_pytorchs_tensors(torch):
    x = torch.arange(18, dtype=torch.bfloat16).reshape(6, 3).T
    assert torch.equal(loaded(backend="opencl")(x, x), x + x)


def test_a_callable_gets_the_users_own_tensor_unless_its_layout_was_not_certified(torch):
    source = "def f(a, b):\n    out = a + b\n    f.given = a.data_ptr()\n    return out"
    Path("k.py").write_text(source)
    fields = {"op": "add", "dtype": "bf16", "arrays": "torch", "layouts": "transposed"}
    add = loaded(describe("k", callable="k:f", **fields))
    x = torch.arange(36, dtype=torch.bfloat16)
    for given, is_copied in (
        (x[:18].reshape(3, 6), False),
        (x[:18].reshape(6, 3).T, False),
        (x[::2].reshape(3, 6), True),
    ):
        assert torch.equal(add(given, given), given + given)
        assert (add._runner.function.func.given != given.data_ptr()) == is_copied
    with pytest.raises(InputError, match="expected torch's arrays"):
        add(*np.zeros((2, 3, 6), np.uint16))
