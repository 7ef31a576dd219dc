"""`reference`, `explain`, `check` and the assertions, in narrow formats and for definitions."""

import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ulpmap
from ulpmap import InputError
from ulpmap.testing import assert_accurate, assert_exhaustive, assert_ulp

TYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
E4M3, SINC = TYPES["e4m3"], "sinc=sin(x)/x"


def stepped(y, steps):
    return (y.view(f"u{y.itemsize}") + steps).astype(f"u{y.itemsize}").view(y.dtype)


def own_profile(rows):
    Path("own.toml").write_text(f'format = 1\nname = "own"\nversion = 1\nsource = "us"\n{rows}')
    return "own.toml"


@pytest.mark.parametrize("dtype", TYPES)
def test_each_kind_of_limit_works_in_each_format(dtype):
    x = np.array([0.5, 1, -2, 4], TYPES[dtype])
    y = ulpmap.reference("cube=x**3", x, dtype=dtype).astype(x.dtype)
    assert y.tolist() == [0.125, 1, -8, 64]
    assert ulpmap.ulp_distance(y, stepped(y, 2)).tolist() == [2] * 4
    limits = {"max_ulp": 1}, {"max_error": 2}, {"profile": own_profile("kernels.cube.steps = 1")}
    for limit in limits:
        assert_accurate("cube", x, stepped(y, 1), define={"cube": "x**3"}, **limit)
        with pytest.raises(AssertionError, match=rf"4 of 4 {dtype} elements(.|\n)*cube\(0.5 "):
            assert_accurate("cube=x**3", x, stepped(y, 2), **limit)


def test_wider_operands_are_not_rounded_to_the_outputs_format():
    x = np.float32([1 + 2**-11])
    assert ulpmap.reference("add", x, 2**-40, dtype="f16") == 1 + 2**-10
    assert ulpmap.reference("half", x, dtype="bf16") == 1
    assert_accurate("mul", (x, x), np.float16([1 + 2**-10]), max_error=0.5)
    with pytest.raises(InputError, match="on f16 operands"):
        assert_accurate("mul", (x, x), np.float16([1]), profile="exact")
    assert_accurate("mul", (np.float16([3]), 2), np.float16([6]), profile="exact")


def test_an_overflow_in_e4m3_is_a_nan_or_the_largest_float():
    x = np.array([10, 10], E4M3)
    assert ulpmap.reference("exp", x, dtype="e4m3").tolist() == [448, 448]
    assert_ulp(np.array([np.nan, 448, -448], E4M3), [1e4, 1e4, -np.inf])
    for limit in ({"max_ulp": 1}, {"max_error": 1}):
        assert_accurate("exp", x, np.array([np.nan, 448], E4M3), **limit)
        with pytest.raises(AssertionError, match="1 of 2 e4m3"):
            assert_accurate("exp", x, np.array([np.nan, 416], E4M3), **limit)
    with pytest.raises(AssertionError, match="a NaN against a number"):
        assert_accurate("cast", [1e4], np.array([448], E4M3), max_ulp=1)


def test_ldexp_takes_integers():
    assert ulpmap.reference("ldexp", [3.0, 3.0], [-1, 20], dtype="f16").tolist() == [1.5, math.inf]
    with pytest.raises(AssertionError, match=r"ldexp\(3 \(0x40400000\), -1\)"):
        assert_accurate("ldexp", ([3.0], [-1]), [6.0], max_ulp=0)
    for exponent in (np.float32(2), 2**31):
        with pytest.raises(InputError, match="integers that fit int32"):
            ulpmap.reference("ldexp", 1.0, exponent)


def test_an_element_with_no_reference_is_never_guessed():
    with pytest.raises(InputError, match=r"no reference for 1 of 2 elements, such as sinc\(0.0\)"):
        ulpmap.reference(SINC, [1.0, 0.0])
    with pytest.raises(AssertionError, match="no reference for 1 of 1"):
        assert_accurate(SINC, [0.0], [1.0], max_ulp=1)
    for limit in ({"max_ulp": 1}, {"profile": own_profile("kernels.sinc.ulp = 1")}):
        with pytest.warns(UserWarning, match="1 of 2 elements: not judged") as caught:
            assert_accurate(SINC, [0.0, 1e-9], [42.0, 1.0], **limit)
        assert caught[0].filename == __file__


def doubling_except_at(bad, result):
    return lambda x: np.where(x == bad, x.dtype.type(result), x + x).astype(x.dtype)


@pytest.mark.parametrize("limit", [{"max_ulp": 0}, {"max_error": 0.5}, {"profile": "exact"}])
@pytest.mark.parametrize("dtype", TYPES)
def test_one_wrong_input_among_all_is_named(dtype, limit, warehouse):
    where = {"dtype": TYPES[dtype], "range": "2.999:3.001" if dtype == "f32" else None}
    assert_exhaustive("double", lambda x: x + x, **where, **limit)
    with pytest.raises(AssertionError, match=r"of: +double\(3 \(0x\w+\)\)\n +actual: +7 "):
        assert_exhaustive("double", doubling_except_at(3, 7), **where, **limit)
    assert not warehouse.exists()


def test_a_pytorch_function_is_judged_in_one_line():
    torch = pytest.importorskip("torch")
    assert_exhaustive("tanh", torch.tanh, dtype=torch.bfloat16, max_ulp=1)
    with pytest.raises(AssertionError, match="of 65,536 bf16 elements are over 1 ulp"):
        assert_exhaustive("silu", torch.sigmoid, dtype=torch.bfloat16, max_ulp=1)


@pytest.mark.parametrize("limit", [{"max_ulp": 1}, {"max_error": 1.5}])
@pytest.mark.parametrize(("dtype", "within"), [("f16", "1:"), ("f32", "3e38:3.0001e38")])
def test_the_largest_float_does_not_pass_for_a_result_far_beyond_it(dtype, within, limit):
    def clamped(x):
        return np.minimum(x * x, np.finfo(x.dtype).max)

    with pytest.raises(AssertionError, match="elements are over"):
        assert_exhaustive("square=x*x", clamped, dtype=dtype, range=within, **limit)


@pytest.mark.parametrize(("dtype", "within"), [("f16", "-1:1"), ("f32", "0:1e-42")])
def test_inputs_with_no_reference_are_counted_in_a_warning(dtype, within):
    def sinc(x):
        return np.sinc(x.astype(np.float64) / np.pi).astype(x.dtype)

    with pytest.warns(UserWarning, match="sinc has no reference for 2 of") as caught:
        assert_exhaustive(SINC, sinc, dtype=dtype, range=within, max_ulp=1)
    assert caught[0].filename == __file__
    with pytest.raises((AssertionError, InputError), match="reference"):
        assert_exhaustive(SINC, sinc, dtype=dtype, range="0:0", max_ulp=1)


def test_a_cast_is_swept():
    assert_exhaustive("cast", np.float16, dtype="f16", range="1:1.002", profile="exact")
    with pytest.raises(AssertionError, match=r"some of 16,778 f16 elements(.|\n)*cast\(1"):
        assert_exhaustive("cast", lambda x: np.float16(-x), dtype="f16", range="1:1.002", max_ulp=4)


@pytest.mark.slow
def test_several_operands_are_swept():
    def fma(x, y, z):
        return np.where((x == 2) & (y == 3) & (z == 1), x, x.astype(float) * y.astype(float) + z)

    with pytest.raises(AssertionError, match=r"16,777,216 e5m2 elements(.|\n)*fmaf\(2 .*3 .*1 "):
        assert_exhaustive("fma", lambda *x: fma(*x).astype(x[0].dtype), dtype="e5m2", max_ulp=1)


@pytest.mark.parametrize(
    ("arguments", "keywords", "complaint"),
    [
        (("sin", np.sin), {}, "give one of"),
        (("sin", np.sin), {"max_ulp": math.nan}, "finite number"),
        ((np.sin, "sin"), {"max_ulp": 1}, "a kernel's name"),
        (("sin", "numpy"), {"max_ulp": 1}, "expected a function"),
        (("add", np.add), {"max_ulp": 1}, r"2\^64 inputs"),
        (("sin", np.sin), {"max_ulp": 1, "dtype": "e5m2", "range": "1.1:1.2"}, "no e5m2 lies"),
    ],
)
def test_a_mistake_is_refused(arguments, keywords, complaint):
    with pytest.raises(InputError, match=complaint):
        assert_exhaustive(*arguments, **keywords)


def test_a_profile_with_no_row_does_not_pass():
    with pytest.raises(AssertionError, match="has no bound for sin in bf16"):
        assert_exhaustive("sin", np.sin, dtype="bf16", profile="opencl-full")


def test_explain_shows_only_the_runs_of_the_same_format_and_definition(cli):
    runs = {
        (dtype, text): ulpmap.capture(device="numpy", dtype=dtype, define=f"f={text}").run_id
        for dtype in ("e4m3", "e5m2")
        for text in ("x*x", "x+x")
    }
    for (dtype, text), run_id in runs.items():
        rows = ulpmap.explain("f", 0, dtype=dtype, define=f"f={text}").rows
        assert rows.filter(what="stored")["run_id"].to_list() == [run_id]
    rows = ulpmap.explain("exp", "0x3c00", dtype="f16", device="numpy", via_f32=True).rows
    assert rows.filter(what="live")["bits", "ulp", "violates"].row(0) == (0x4170, 0, [])
    assert rows.filter(name="metal")["allowed_low", "allowed_high"].row(0) == (0x416F, 0x4170)
    assert "a NaN is right too" in cli("explain", "exp", "10", "--dtype", "e4m3").out
    assert "0.375" in cli("explain", "ldexp", "3", "-3", "--dtype", "bf16").out


def test_check_shows_a_violation_in_the_runs_format(cli):
    run = ulpmap.capture(device=doubling_except_at(3, 7), dtype="f16", define="twice=2*x")
    shown = cli("check", run.run_id, "--profile", own_profile('kernels.twice = "rounded"'))
    assert "twice(0x4200 3.0) = 0x4700 7.0; allowed: 0x4600 6.0" in shown.out


def test_a_sweep_of_few_inputs_has_a_full_verdict_under_any_profile():
    run = ulpmap.sweep(device="numpy", kernels=["tan"], dtype="f16").run
    (row,) = ulpmap.check(run, profile="vulkan").rows.to_dicts()
    assert (row["verdict"], row["coverage"], row["lanes"]) == ("pass", "exhaustive", 2**16)


@pytest.mark.parametrize(("dtype", "within"), [("f16", "-1:1"), ("f32", "0:1e-42")])
def test_a_sweeps_lanes_with_no_reference_are_counted_as_left_out(dtype, within):
    run = ulpmap.sweep(device="numpy", define=SINC, dtype=dtype, range=within).run
    checked = ulpmap.check(run, profile=own_profile("kernels.sinc.ulp = 4"))
    assert (checked.passed, checked.rows["unjudged"].to_list()) == (True, [2])


@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_a_limit_under_half_a_gap_fails_correctly_rounded_results(dtype):
    with pytest.raises(AssertionError, match=r"are over 0\.3 gaps(.|\n)*the worst input: 0\.[45]"):
        assert_exhaustive("sqrt", np.sqrt, dtype=dtype, range="1:1.1", max_error=0.3)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_a_wrong_loop_tail_fails(dtype):
    def tanh(x):
        result, tail = np.tanh(x.astype(np.float64)).astype(x.dtype), len(x) % 8
        result[len(x) - tail :] = x[len(x) - tail :]
        return result

    with pytest.raises(AssertionError, match="over 1 ulp"):
        assert_exhaustive("tanh", tanh, dtype=dtype, max_ulp=1)


def test_a_dropped_element_or_a_shared_stride_fails_and_a_refused_layout_warns():
    with pytest.raises(ulpmap.SystemFailure, match="shape"):
        assert_exhaustive("absf", lambda x: np.abs(x[: len(x) // 2 * 2]), dtype="f16", max_ulp=0)
    with pytest.raises(AssertionError, match="over 0 ulp"):
        assert_exhaustive(
            "add", lambda x, y: x + y if x.strides == y.strides else x, dtype="e5m2", max_ulp=0
        )

    def fussy(x):
        assert x.flags.c_contiguous
        return np.abs(x)

    with pytest.warns(UserWarning, match="absf is not tried on (strided|reversed) arrays"):
        assert_exhaustive("absf", fussy, dtype="f16", max_ulp=0)


@pytest.mark.parametrize("limit", [{"max_ulp": 0}, {"profile": "mine.toml"}])
def test_a_definition_with_references_only_for_nans_passes_no_gate(limit):
    Path("mine.toml").write_text(
        'format = 1\nname = "mine"\nversion = 1\nsource = "a test"\nkernels = { f = { ulp = 1 } }\n'
    )
    options = {"define": "f=(x - x) / (x - x)", "dtype": "e4m3"}
    with pytest.raises(AssertionError, match="nearly all the lanes of f have no reference"):
        assert_exhaustive("f", lambda x: x, **options, **limit)
    assert not ulpmap.sweep(device=lambda x: x, **options, profile="mine.toml")
    assert not ulpmap.check(ulpmap.capture(device=lambda x: x, **options), profile="mine.toml")


def test_a_nan_does_not_hide_the_worst_number():
    def faulty(x):
        return np.where(x == 2, np.nan, np.where(x == 4, 5, np.abs(x))).astype(x.dtype)

    with pytest.raises(AssertionError, match=r"(?s)absf\(2 .*with a distance.*256 ulp.*absf\(4 "):
        assert_exhaustive("absf", faulty, dtype="f16", max_ulp=1)


def test_check_does_not_expect_the_lanes_of_another_format():
    runs = [ulpmap.capture(device="numpy", kernels=["absf"], dtype=d) for d in ("f16", "bf16")]
    with pytest.raises(ulpmap.InputError, match="bf16"):
        ulpmap.check(runs[0], profile="exact", expect=runs[1])
