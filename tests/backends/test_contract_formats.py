"""What every device must do with narrow formats, casts, `ldexp` and definitions."""

import numpy as np
import pytest

import ulpmap
from ulpmap import InputError, oracle
from ulpmap.backends import UserSource, Variant
from ulpmap.backends.build import build
from ulpmap.catalogue import Catalogue, Kind
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import BF16, E4M3, E5M2, F16, F32

NARROW = pytest.mark.parametrize("dtype", [F16, BF16, E4M3, E5M2], ids=lambda dtype: dtype.name)
VIA_F32 = Variant(via_f32=True)
WIDER = {"opencl": (3, 16), "webgpu": (3,)}
#: Each uses only operations that are exact on small numbers, and has every kind of step in it.
PIECEWISE = {
    "steps": "-y if x < y and not x == 0 else abs(x) * 0.5 if x <= -2 or x > 2 else floor(y)",
    "kinds": "1 if isnan(x) else 2 if isinf(x) else 3 if signbit(x) else inf if x > 1 else pi",
    "third": "z",
}
#: What each language calls each format.
TYPES = {
    "opencl-c": {F16: "half", F32: "float"},
    "c": {F32: "float"},
    "wgsl": {F16: "f16", F32: "f32"},
    "cuda-c": {F16: "__half", BF16: "__nv_bfloat16", F32: "float"},
}
MINUS = {
    "opencl-c": "T minus(T x, T y) { return x - y; }",
    "cuda-c": "__device__ T minus(T x, T y) { return x - y; }",
    "c": "T minus(T x, T y) { return x - y; }",
    "wgsl": "fn minus(x: T, y: T) -> T { return x - y; }",
}
HIGH_HALF = {
    "opencl-c": ("as_uintN(x) >> 16", "ushort high(float x) { return as_uint(x) >> 16; }"),
    "cuda-c": ("__float_as_uint(x) >> 16",
               "short high(float x) { return __float_as_int(x) >> 16; }"),
    "c": ("(union { float value; uint32_t bits; }){x}.bits >> 16",
          "short high(float x) { return (union { float value; int bits; }){x}.bits >> 16; }"),
    "wgsl": ("bitcast<u32N>(x) >> u32N(16)",
             "fn high(x: f32) -> u32 { return bitcast<u32>(x) >> 16; }"),
}  # fmt: skip


def widths(session):
    return (1, *WIDER.get(session.device.backend, ()))


def outputs(session, kernel, operands, **variant):
    return build(session, [kernel], Variant(**variant)).programs[kernel].run(operands)


def around_every_tie(dtype):
    """Each of a format's values and midpoints as a float32, with its neighbours, and others."""
    values = dtype.values(np.arange(dtype.largest_bits + 1))
    exact = F32.cast(np.concatenate([values, values + dtype.gap(values) / 2, [np.inf]]))
    near = np.concatenate([exact, exact + 1, exact[1:] - 1])
    others = np.random.default_rng(0).integers(2**32, size=5000, dtype=np.uint32)
    return np.concatenate([near, near | F32.sign, others])[None]


def assert_same_values(dtype, out, right, name=""):
    assert out.dtype == np.uint32
    assert out.max() < 2 * dtype.sign, name
    wrong = (out != right) & ~(dtype.is_nan(out) & dtype.is_nan(right))
    assert np.flatnonzero(wrong)[:5].tolist() == [], name


def require_type(session, dtype):
    if not session.device.has_type(dtype):
        pytest.skip(f"this device has no type for {dtype.name}")


def require_operators(session):
    if session.device.backend == "c":
        pytest.skip("a C library has only functions, and no casts or definitions")


def require_compiler(session):
    if session.device.backend == "numpy":
        pytest.skip("the numpy device compiles nothing")


@pytest.mark.slow
@NARROW
def test_via_f32_widens_exactly_and_rounds_to_nearest_even(compiling, dtype):
    catalogue = Catalogue.of(dtype, "same=x")
    kernels = catalogue.select(["cast", "cast_sat"])
    for width in widths(compiling):
        variant = Variant(width=width, via_f32=True)
        if compiling.device.backend == "c":  # Both are the identity in float32.
            own = Variant(user=UserSource("x"), via_f32=True)
            names = ("cast", "same")
            programs = {
                k: build(compiling, [k], own).programs[k] for k in map(catalogue.named, names)
            }
        else:
            programs = build(compiling, kernels, variant).programs
            assert list(programs) == kernels
        for kernel, program in programs.items():
            is_cast = kernel.operand_dtype == F32
            operands = around_every_tie(dtype) if is_cast else next(sample(kernel, 1, 0))
            right = oracle.reference(kernel, operands).bits if is_cast else operands[0]
            assert_same_values(dtype, program.run(operands), right, kernel.name)


@pytest.mark.slow
@NARROW
def test_via_f32_is_the_float32_form_rounded(session, dtype):
    others = ("powf",) if session.device.backend == "c" else ("divf", "sigmoid")
    for name in ("exp", "ldexp", *others):
        kernel, wide = Catalogue(dtype).named(name), Catalogue().named(name)
        operands = next(sample(kernel, 3000, 0))
        widened = operands.copy()
        widened[: kernel.float_operands] = F32.cast(dtype.values(operands[: kernel.float_operands]))
        right = dtype.round(F32.values(outputs(session, wide, widened)))
        assert_same_values(dtype, outputs(session, kernel, operands, via_f32=True), right, name)


@pytest.mark.slow
@NARROW
def test_a_devices_own_casts_round_to_nearest_even(session, dtype):
    if (session.device.backend, dtype) != ("opencl", F16):
        require_type(session, dtype)
    operands = around_every_tie(dtype)
    for kernel in Catalogue(dtype).select(["cast", "cast_sat"]):
        right = oracle.reference(kernel, operands).bits
        for width in widths(session):
            out = outputs(session, kernel, operands, width=width)
            if session.device.language == "wgsl":  # It may round either way, and flush.
                is_normal = dtype.is_finite(right) & ~dtype.is_subnormal(right)
                assert dtype.ulp(out, right)[is_normal].max() <= 1
            else:
                assert_same_values(dtype, out, right, kernel.name)


@pytest.mark.slow
@NARROW
def test_every_kernel_in_a_devices_own_type_computes_what_the_catalogue_says(session, dtype):
    require_type(session, dtype)
    kernels = [k for k in Catalogue(dtype).select() if session.supports(k, Variant())]
    if session.device.backend == "cuda" and dtype.width == 8:
        assert kernels == []
        return
    assert {"add", "divf", "exp", "sin", "tanh", "sigmoid"} <= {kernel.name for kernel in kernels}
    random = np.random.default_rng(0)
    for width in widths(session)[:2]:
        built = build(session, kernels, Variant(width=width))
        assert built.failures == {}
        for kernel, program in built.programs.items():
            domains = [np.clip(kernel.domain_of(row), -3, 3) for row in range(kernel.arity)]
            operands = dtype.round([random.uniform(*domain, 501) for domain in domains])
            if kernel.ends_with_integer:
                operands[-1] = random.integers(-3, 3, 501).astype(np.uint32)
            out, right = program.run(operands), oracle.reference(kernel, operands)
            steps = dtype.ulp(out, right.beside(dtype, out).bits)[right.defined]
            assert out.max() < 2 * dtype.sign, kernel.name
            is_loose = kernel.kind is Kind.APPROXIMATE or session.device.language == "wgsl"
            allowed = 3 if is_loose else kernel.name == "divf"
            assert ((steps >= 0) & (steps <= allowed)).mean() >= (0.7 if is_loose else 1), (
                kernel.name
            )


@pytest.mark.slow
@NARROW
def test_a_device_that_lacks_a_type_or_a_function_names_via_f32(session, dtype):
    asked = {"device": session.device.selector, "dtype": dtype.name, "kernels": ["sinpi"]}
    if session.supports(Catalogue(dtype).named("sinpi"), Variant()):
        pytest.skip("this device has sinpi in that type")
    lacking = "standard form in" if session.device.has_type(dtype) else "type for"
    with pytest.raises(InputError, match=f"no {lacking} {dtype.name} .*: sinpi. --via-f32"):
        ulpmap.capture(**asked)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=lambda dtype: dtype.name)
def test_a_definition_is_computed_as_it_is_written(session, dtype):
    require_operators(session)
    kernels = Catalogue.of(dtype, PIECEWISE).select()
    values = [-3, -2, -1, -0.0, 0, 0.5, 1, 2, 2.5, np.inf, -np.inf, np.nan]
    x, y = (grid.ravel() for grid in np.meshgrid(values, values[:9]))
    with np.errstate(invalid="ignore"):
        inner = np.where((x <= -2) | (x > 2), np.abs(x) * 0.5, np.floor(y))
    tests = [np.isnan(x), np.isinf(x), np.signbit(x), x > 1]
    right = [np.where((x < y) & (x != 0), -y, inner), np.select(tests, [1, 2, 3, np.inf], np.pi), y]
    for width in widths(session)[:2]:
        variant = Variant(width=width, via_f32=not session.device.has_type(dtype))
        programs = build(session, kernels, variant).programs
        for kernel, expected in zip(kernels, right, strict=True):
            out = programs[kernel].run(dtype.round([x, y, y][: kernel.arity]))
            judged = ~np.isnan(x) if session.device.language == "wgsl" else slice(None)
            assert dtype.ulp(out, dtype.round(expected))[judged].tolist() == [0] * len(x[judged])


def test_a_definition_is_not_rearranged_into_a_better_one(session):
    require_operators(session)
    (kernel,) = Catalogue.of(define="lost=sqrt(x + 1) - sqrt(x)").select()
    assert outputs(session, kernel, F32.cast([[2.0**40]])).tolist() == [0]


def test_a_definition_is_unsupported_if_one_of_its_functions_is(session):
    (kernel,) = Catalogue.of(define="mine=1 + tanpi(x)").select()
    assert session.supports(kernel, Variant()) == (session.device.backend in ("opencl", "numpy"))


@pytest.mark.slow
@pytest.mark.parametrize("via_f32", [False, True], ids=["own type", "via f32"])
@pytest.mark.parametrize("dtype", [F16, BF16], ids=lambda dtype: dtype.name)
def test_a_users_code_takes_and_returns_the_type_that_it_computes_in(compiling, dtype, via_f32):
    session = compiling
    require_compiler(session)
    if not via_f32:
        require_type(session, dtype)
    language, kernel = session.device.language, Catalogue(dtype).named("add")
    text = MINUS[language].replace("T", TYPES[language][F32 if via_f32 else dtype])
    operands = dtype.round([[5, 1, 0.5, 9, 2], [3, 4, 0.25, 1, 1]])
    for width in widths(session):
        for user in (UserSource("x - y"), UserSource(text, "minus")):
            out = outputs(session, kernel, operands, width=width, user=user, via_f32=via_f32)
            assert out.tolist() == dtype.round([2, -3, 0.25, 8, 1]).tolist()


@pytest.mark.slow
def test_a_users_wider_result_is_refused(session):
    require_compiler(session)
    require_type(session, F16)
    language, kernel = session.device.language, Catalogue(F16).named("add")
    wider = "f32(x) + f32(y)" if language == "wgsl" else "(float)x + (float)y"
    for user in (
        UserSource(wider),
        UserSource(MINUS[language].replace("T", TYPES[language][F32]), "minus"),
    ):
        with pytest.raises(InputError, match="--via-f32"):
            build(session, [kernel], Variant(user=user))


@pytest.mark.slow
def test_a_users_cast_returns_bits_and_never_a_float32(compiling):
    session = compiling
    require_compiler(session)
    expression, text = HIGH_HALF[session.device.language]
    operands = F32.cast([[1.5, -2.7, 1e30, 0.1, -0.0]])
    for dtype in (BF16, F16):
        kernel = Catalogue(dtype).named("cast")
        for width in widths(session)[:2]:
            for user in (UserSource(expression), UserSource(text, "high")):
                out = outputs(session, kernel, operands, width=width, user=user)
                assert out.tolist() == (operands[0] >> 16).tolist()
        with pytest.raises(InputError, match="or its bits"):
            build(session, [kernel], Variant(user=UserSource("x")))


def test_a_users_cast_may_return_the_devices_own_type(session):
    require_compiler(session)
    require_type(session, F16)
    user = UserSource(f"({TYPES[session.device.language][F16]})(x)".replace("(f16)", "f16"))
    out = outputs(session, Catalogue(F16).named("cast"), F32.cast([[1.5, -2]]), user=user)
    assert out.tolist() == F16.round([1.5, -2]).tolist()


@pytest.mark.slow
def test_ldexp_takes_an_int32(session, compiling):
    operands = np.array([F32.cast([1.5, -3, 1]), np.array([4, -2, 0]).astype(np.uint32)])
    code = "ldexpf(x, y)" if session.device.backend == "c" else "ldexp(x, y)"
    users = [] if session.device.backend == "numpy" else [UserSource(code)]
    for width in widths(session):
        for user in (None, *users):
            device = compiling if user else session
            out = outputs(device, Catalogue().named("ldexp"), operands, width=width, user=user)
            assert F32.values(out).tolist() == [24, -0.75, 1]
