"""The functions and assertions that take plain arrays."""

import inspect
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import mpmath
import numpy as np
import pytest

import ulpmap
from ulpmap import InputError, SystemFailure
from ulpmap.testing import assert_accurate, assert_ulp

X = np.linspace(0.5, 3, 60, dtype=np.float32).reshape(3, 20)
LARGEST = float(np.finfo(np.float32).max)


def stepped(array, steps, where=(1, 2)):
    moved = array.copy()
    moved.view(f"u{array.itemsize}")[where] += steps
    return moved


def test_reference():
    assert ulpmap.reference("sin", 1e20).view(np.uint32) == 0x3F281569
    assert ulpmap.reference("pow", [[2], [3]], [1, 2]).tolist() == [[2, 4], [3, 9]]
    assert ulpmap.reference("bitcount", [7, 255]).tolist() == [3, 8]
    with pytest.raises(InputError, match="takes 2"):
        ulpmap.reference("pow", 1)


def test_a_narrow_reference_is_rounded_once():
    x = np.arange(1, 0x4900, dtype=np.uint16).view(np.float16)
    with mpmath.workdps(40):
        exact = np.array([float(mpmath.exp(float(each))) for each in x])
    found = ulpmap.reference("exp", x, dtype="f16")
    assert (found == exact.astype(np.float16)).all()
    assert (found != ulpmap.reference("exp", x).astype(np.float16)).any()


def test_ulp_distance():
    found = ulpmap.ulp_distance(
        [1, 0.0, np.nan, np.nan, -1e-45], [1 + 2**-22, -0.0, np.nan, 1, 1e-45]
    )
    assert found.tolist() == [2, 0, 0, np.inf, 2]
    assert ulpmap.ulp_distance(np.float16(1), 1 + 2**-9) == 2
    assert ulpmap.ulp_distance(X.astype(">f4"), X).max() == 0
    assert ulpmap.ulp_distance(1, 1 + 2**-6, dtype="bf16") == 2
    for a, b in ((X.astype(float), X.astype(float)), (X, X.astype(np.float16)), (X, X.T), (X, "1")):
        with pytest.raises(InputError):
            ulpmap.ulp_distance(a, b)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_assert_ulp_at_its_edge(dtype):
    x = X.astype(dtype)
    assert_ulp(stepped(x, 2), x, max_ulp=2)
    with pytest.raises(AssertionError, match=r"1 of 60 .* over 2 ulp: 1 value\n.*\[1, 2\]: 3 ulp"):
        assert_ulp(stepped(x, 3), x.astype(float), max_ulp=2)


def test_a_failure_names_the_classes_and_the_worst():
    with pytest.raises(AssertionError) as failure:
        assert_ulp([0.0, np.inf, np.nan, 1.5, 2], [1e-40, 3, 1, 1, 2], max_ulp=10)
    assert str(failure.value).splitlines() == [
        "4 of 5 f32 elements are over 10 ulp: 1 flushed, 1 nan_vs_number, 1 infinite, 1 value",
        "the worst is at [2]: a NaN against a number",
        "  actual:   nan (0x7fc00000)",
        "  expected: 1 (0x3f800000)",
    ]


@pytest.mark.parametrize(
    ("actual", "expected"),
    [([np.nan], [1]), ([1], [np.nan]), ([1, 1], [1]), ([[1]], [1]), ([], [])],
)
def test_what_is_no_evidence_fails(actual, expected):
    with pytest.raises(AssertionError):
        assert_ulp(actual, expected, max_ulp=2**40)
    with pytest.raises(AssertionError):
        assert_accurate("abs", expected, actual, max_ulp=2**40)


@pytest.mark.parametrize("limit", [np.nan, np.inf, -1, None, "2"])
def test_a_limit_must_be_one(limit):
    with pytest.raises(InputError):
        assert_ulp(X, X, max_ulp=limit)


@pytest.mark.parametrize(
    "measure", [{"max_ulp": 2}, {"max_error": 2.5}, {"profile": "cuda"}], ids=str
)
def test_assert_accurate_by_each_measure(measure):
    right = ulpmap.reference("tanh", X)
    assert_accurate("tanh", X, stepped(right, 2), **measure)
    with pytest.raises(
        AssertionError, match=r"(?s)1 of 60.*\[1, 2\].*tanh\(1.43220341 \(0x3fb75271\)\)"
    ):
        assert_accurate("tanh", X, stepped(right, 4), **measure)


def test_assert_accurate_of_other_kernels():
    assert_accurate("fma", (X, X, 1), ulpmap.reference("fma", X, X, 1), max_ulp=0)
    assert_accurate("bitcount", [7], [3], profile="exact")
    with pytest.raises(AssertionError, match="promises nothing"):
        assert_accurate("sin", [100.0], [5.0], profile="vulkan")
    for measure in ({}, {"max_ulp": 1, "profile": "cuda"}, {"profile": "cuda"}):
        with pytest.raises(InputError):
            assert_accurate("sin", X, X.astype(np.float16), **measure)


@pytest.mark.parametrize("output", [5.0, np.nan])
def test_what_a_profile_leaves_unjudged_is_counted_as_check_counts_it(corpus, output):
    with pytest.warns(UserWarning, match="nothing of 1 of 2 elements") as caught:
        assert_accurate("sin", [0.0, 100.0], [0.0, output], profile="vulkan")
    assert caught[0].filename == __file__
    checked = ulpmap.check(corpus([("sin", 0.0, 0.0), ("sin", 100.0, output)]), profile="vulkan")
    assert (checked.passed, checked.rows["unjudged"].item()) == (True, 1)


@pytest.mark.parametrize("measure", [{"max_ulp": 0}, {"max_error": 0}], ids=str)
def test_elements_with_no_reference_are_counted_and_are_no_evidence(measure):
    with pytest.warns(UserWarning, match="no reference for 1 of 2 elements"):
        assert_accurate("frexpmant", [8.0, np.inf], [0.5, 42], **measure)
    with pytest.raises(AssertionError, match="1 of 2 f32 elements are over 0"):
        assert_accurate("frexpmant", [8.0, np.inf], [0.25, 42], **measure)
    with pytest.raises(AssertionError, match="nothing was judged"):
        assert_accurate("frexpmant", [np.inf], [42], **measure)


@pytest.mark.parametrize(("limit", "key"), [("max_error", "ulp"), ("max_ulp", "steps")])
@pytest.mark.parametrize(
    ("kernel", "x", "y", "passes"),
    [
        ("exp", 1000, LARGEST, False),
        ("exp", 1000, np.inf, True),
        ("ln", 0, -LARGEST, False),
        ("sinh", -1000, -LARGEST, False),
        ("double", 2.0**127, LARGEST, True),  # 2^128 is one gap away.
        ("double", LARGEST / 2, np.inf, True),
    ],
)
def test_a_limit_and_a_profile_agree_past_the_largest_float(limit, key, kernel, x, y, passes):
    Path("one.toml").write_text(
        f'format = 1\nname = "one"\nversion = 1\nsource = "a test"\nkernels.{kernel}.{key} = 1'
    )
    for measure in ({limit: 1}, {"profile": "one.toml"}):
        with nullcontext() if passes else pytest.raises(AssertionError, match="1 of 1"):
            assert_accurate(kernel, [x], [y], **measure)


def test_the_largest_float16_is_not_near_a_far_larger_value():
    largest = np.float16([65504])
    assert_ulp(largest, [66000.0], max_ulp=1)
    assert_ulp(np.float16([np.inf]), [1e9])
    with pytest.raises(AssertionError, match="far out of range"):
        assert_ulp(largest, [1e9], max_ulp=1)
    with pytest.raises(AssertionError, match="far out of range"):
        assert_accurate("exp", [20], largest, max_ulp=1)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_tensors(torch, dtype):
    x = torch.tensor(X, dtype=getattr(torch, dtype), requires_grad=True).T
    assert_accurate("tanh", x, torch.tanh(x), max_ulp=1)
    above = torch.nextafter(x, x + 1).detach()
    assert set(ulpmap.ulp_distance(x, above).ravel()) == {1}
    with pytest.raises(AssertionError, match="60 of 60"):
        assert_ulp(above, x)


def pade(x):
    return x * (27 + x * x) / (27 + 9 * x * x)


def test_a_function_gets_the_same_map_as_a_device():
    for job, scope in ((ulpmap.capture, {"lanes": 3000}), (ulpmap.sweep, {"range": "1:1.01"})):
        runs = [job(device=device, kernels=["tanh"], **scope) for device in (np.tanh, "numpy")]
        ours, theirs = (ulpmap.stats(getattr(run, "run", run)).rows for run in runs)
        assert ours.equals(theirs)
    outcome = ulpmap.run(device=pade, kernels=["tanh"], range="-3:3")
    assert outcome.run.provenance.device.endswith(".pade")
    assert outcome.stats.rows["max_ulp"].item() > 100_000


def test_a_function_that_changed_after_an_interrupt_is_swept_afresh(monkeypatch, warehouse):
    monkeypatch.setattr("ulpmap.sweeps.checkpoint._INTERVAL_S", 0)
    is_mended, lanes = False, 0

    def halved(x):
        nonlocal lanes
        lanes += len(x)
        if lanes > 6_000_000 and not is_mended:
            raise KeyboardInterrupt
        return np.sqrt(x) if is_mended else x / 2

    with pytest.raises(KeyboardInterrupt):
        ulpmap.sweep(device=halved, kernels=["sqrt"], range="1:2")
    assert not list(warehouse.glob("unfinished/*"))
    is_mended = True
    assert (
        ulpmap.sweep(device=halved, kernels=["sqrt"], range="1:2").rows["max_ulp"][0].as_py() == 0
    )


def test_explain_holds_a_function_to_every_profile():
    live = ulpmap.explain("tanh", 1.005, device=pade).rows.row(-1, named=True)
    assert {"opencl-full", "cuda"} <= set(live["violates"])


def test_a_function_cannot_spoil_its_operands():
    run = ulpmap.capture(device=lambda x: np.negative(x, out=x), kernels=["abs"], lanes=100)
    assert ulpmap.diff(run).differences > 40


@pytest.mark.parametrize("function", [lambda x: x[1:], lambda x: 1 / 0, lambda x: None])
def test_a_function_that_fails_stores_nothing(function, warehouse):
    with pytest.raises(SystemFailure):
        ulpmap.capture(device=function, kernels=["tanh"], lanes=10)
    assert not list(warehouse.glob("facts/*/*"))


@pytest.mark.slow
def test_a_function_is_named_on_the_command_line(cli):
    assert cli("run", "--device=python:numpy:tanh", "--kernel=tanh", "--lanes=99").status == 0
    assert cli("run", "--device=python:numpy:tanh").status == 2
    shared = cli("sweep", "--device=python:numpy:tanh", "--cluster=tcp://127.0.0.1:1")
    assert (shared.status, "no Python function" in shared.err) == (2, True)
    assert cli("run", "--device=python:numpy:nope", "--kernel=tanh").status == 2


def test_a_torch_function(torch):
    assert ulpmap.run(device=torch.tanh, kernels=["tanh"]).stats.rows["max_ulp"].item() <= 2


def test_the_public_api_is_typed():
    for name in ulpmap.__all__:
        if inspect.isfunction(function := getattr(ulpmap, name)):
            parameters = inspect.signature(function).parameters
            assert function.__annotations__.keys() == {*parameters, "return"}, name


def test_the_assertions_need_no_query_engine():
    code = "import sys, ulpmap.testing; print({'duckdb', 'polars', 'pyopencl'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
