from pathlib import Path

import numpy as np
import pytest

from made_up_candidates import describe, python
from ulpmap import InputError
from ulpmap.ml.candidates import discovery
from ulpmap.ml.candidates.description import read_candidate
from ulpmap.ml.ops.key import Key
from ulpmap.ml.ops.whole_numbers import evaluate

KERNEL = {
    "op": "silu", "source": "k.cl", "entry": "k", "arguments": ["x", "out", "m * n"],
    "grid": ["cdiv(m * n, G)"], "block": ["G"], "parameters": {"G": [8, 16, 32]},
}  # fmt: skip
KEY = Key.of("opencl", "silu", "f32", "2x24", 1, None)


def kernel(text="// One.\n", **fields):
    Path("k.cl").write_bytes(text.encode())
    return read_candidate(describe("k", **KERNEL | fields))


def test_constraints_see_the_key_and_the_config():
    candidate = kernel(constraints=["G <= n and DTYPE_F32", "n % G != 4"])
    assert candidate.configs(KEY) == [{"G": 8}, {"G": 16}]
    assert evaluate("max(1, -n) if 1 < n < 3 else cdiv(n, 2)", {"n": 5}) == 3
    with pytest.raises(InputError, match="cannot work out"):
        kernel(constraints=["n // (G - 8)"]).configs(KEY)


def test_the_id_follows_what_is_computed_and_not_the_space():
    first = kernel().bundle.id
    assert kernel(parameters={"G": [64]}, name="other").bundle.id == first
    assert kernel("\ufeff// One.\r\n").bundle.id == first
    changed = [kernel("// Two.\n"), kernel(options="-O0"), kernel(grid=["n"])]
    assert len({first, *(each.bundle.id for each in changed)}) == 4


def test_a_callable_has_its_files_and_libraries_and_no_variables_value(monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    Path("helper.py").write_text("import mpmath")
    bundle = read_candidate(python("mine", "import helper, os", files=["helper.py"])).bundle
    assert [name for name, _ in bundle.files] == ["helper.py", "mine.py"]
    assert list(bundle.libraries) == ["mpmath", "numpy"]
    assert bundle.libraries["numpy"] == np.__version__
    assert "NVIDIA_TF32_OVERRIDE" not in bundle.text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"entri": "k"}, "found 'entri'"),
        ({"source": "absent.cl"}, "absent.cl"),
        ({"op": "2 + 2"}, "one of matmul"),
        ({"backend": "numpy"}, "a kernel's backend"),
        ({"arguments": ["x"]}, "`out`"),
        ({"grid": ["rows"]}, "names rows"),
        ({"grid": ["n / 2"]}, "expected whole numbers"),
        ({"grid": ["open(n)"]}, "expected whole numbers"),
        ({"grid": [1, 1, 1, 1]}, "1 to 3 sizes"),
        ({"block": []}, "`block`"),
        ({"grid": []}, "in grid, expected a list of length >= 1"),
        ({"grid": [1.5]}, r"in grid\[1\], expected .*text.*; found 1.5"),
        ({"entry": " "}, "expected text for `entry`"),
        ({"source": "k.toml"}, "expected `backend`"),
        ({"layouts": ["sparse"]}, "found 'sparse'"),
        ({"parameters": {"G": []}}, "numbers or words"),
        ({"parameters": {"n": [1]}}, "cannot be named 'n'"),
        ({"parameters": {"G": [1], "constraints": ["G > 1"]}}, "above"),
    ],
)
def test_a_mistake_is_named(fields, message):
    with pytest.raises(InputError, match=f"k.toml cannot be used: .*{message}"):
        kernel(**fields)


def test_a_folder_may_hold_other_keys_but_a_named_file_must_fit():
    kernel(), python("other")
    assert [candidate.name for candidate in discovery.named(".", [KEY])[KEY]] == ["k"]
    with pytest.raises(InputError, match="its backend is numpy, not opencl"):
        discovery.named("other.toml", [KEY])
    with pytest.raises(InputError, match="none of the 2"):
        discovery.named(".", [KEY._replace(dtype="f16")])


def test_an_unknown_op_is_taken_for_a_users_and_named_when_it_fits_no_key():
    with pytest.raises(InputError, match="its op is sliu, not silu"):
        discovery.named(kernel(op="sliu").path, [KEY])
