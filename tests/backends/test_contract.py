"""What every device must do: the four CPU devices, and a GPU through each backend that has one."""

from pathlib import Path

import numpy as np
import pytest

import ulpmap
from released_kernels import RELEASED
from support import column
from ulpmap import InputError, oracle
from ulpmap.backends import UserSource, Variant
from ulpmap.backends.sweep_protocol import BLOCK_SPEC
from ulpmap.backends.sweep_streamed import StreamedSweeper
from ulpmap.catalogue import CATALOGUE, Kind
from ulpmap.catalogue.inputs import blocks, sample
from ulpmap.catalogue.inputs.blocks import BLOCK_LANES
from ulpmap.catalogue.kernel import AS_DEFINED
from ulpmap.floats import F32

WIDTHS = {"opencl": (1, 2, 3, 4, 8, 16), "webgpu": (1, 2, 3, 4)}
WIDTHS |= dict.fromkeys(("cuda", "numpy", "c"), (1,))
UNSUPPORTED = {
    "webgpu": {
        "rcprelaxed", "sqrtrelaxed", "divrelaxed", "roundaway", "fmin", "fmax", "cbrt", "hypot",
        "sinpi", "cospi", "tanpi", "exp10", "expm1", "log10", "log1p", "erf", "erfc",
    },
    "cuda": {"tanpi"},
    "c": {
        "double", "ftz", "add", "sub", "mul", "divf", "rcp", "rcprelaxed", "sqrtrelaxed",
        "divrelaxed", "fract", "signf", "minf", "maxf", "half", "unpackhalf", "unpackunorm",
        "unpacksnorm", "cvti", "cvtint", "bitcount", "bitreverse", "findmsb", "findlsb", "bfe",
        "bfi", "packunorm", "packsnorm", "packhalf",
    },
}  # fmt: skip
#: Only a recent C library has these.
NEW_IN_C23 = {"rsq", "sinpi", "cospi", "tanpi"}
#: C has no function for these, so its compiler gets code that does as well for the test.
IN_C = {
    "bitreverse": UserSource("x"),
    "bfi": UserSource("(x & 0xffff00ff) | (y & 0xff) << 8"),
}
# Exact in the catalogue, but WGSL lets them round more than once, or in either direction.
LOOSE_IN_WGSL = {"divf", "fmaf", "fmod", "half", "unpackunorm", "unpacksnorm"}
DIFFERENCE = {
    "opencl-c": "float minus(float x, float y) { return x - y; }",
    "cuda-c": "__device__ float minus(float x, float y) { return x - y; }",
    "c": "float minus(float x, float y) { return x - y; }",
    "wgsl": "fn minus(x: f32, y: f32) -> f32 { return x - y; }",
}


def compiled(session, name, **variant):
    (program,) = session.compile([CATALOGUE[name]], Variant(**variant)).values()
    return program


def own_code(session, name):
    return IN_C[name] if session.device.backend == "c" else None


def catalogue_of(session, variant):
    kernels = [kernel for kernel in CATALOGUE.values() if session.supports(kernel, variant)]
    return session.compile(kernels, variant).items()


def as_specs(chosen):
    specs = np.zeros(len(chosen), BLOCK_SPEC)
    specs[list(blocks.BLOCK.names)] = chosen
    return specs


def assert_as_accurate_as_c(kernel, out, right):
    if not kernel.is_float:
        assert out.tolist() == right.tolist(), kernel.name
        return
    steps = F32.ulp(out, right)
    assert 0 <= steps.min() <= np.median(steps) <= 2, kernel.name
    if kernel.kind is Kind.APPROXIMATE:
        assert np.quantile(steps, 0.9) <= 16, kernel.name
    else:
        assert steps.max() <= 2 * kernel.name.startswith(("divf", "unpack")), kernel.name


def assert_as_accurate_as_wgsl(kernel, out, right):
    """Its bounds are as wide as 2^-11 absolute, which still tells one function from another."""
    if kernel.name.startswith("pack"):
        assert np.abs(out.view(np.int16) - right.view(np.int16)).max() <= 1, kernel.name
    elif kernel.kind is Kind.APPROXIMATE or kernel.name in LOOSE_IN_WGSL:
        near = np.isclose(F32.values(out), F32.values(right), 2**-10, 2**-11, equal_nan=True)
        assert near.mean() >= 0.9, kernel.name
    else:
        assert_as_accurate_as_c(kernel, out, right)


def assert_computes_the_catalogue(session, variant):
    """On ordinary operands, where no device has licence to differ by more than its accuracy."""
    # A new kernel must not change the operands of the released ones.
    streams = {True: np.random.default_rng(0), False: np.random.default_rng(1)}
    is_wgsl = session.device.language == "wgsl"
    assert_accurate = assert_as_accurate_as_wgsl if is_wgsl else assert_as_accurate_as_c
    for kernel, program in catalogue_of(session, variant):
        random = streams[kernel.name in RELEASED]
        domains = [kernel.domain_of(row) for row in range(kernel.arity)]
        if kernel.code.opencl == AS_DEFINED:  # As written, each loses digits in its far tail.
            domains = [(-2, 8)]
        operands = F32.cast([random.uniform(*domain, 1001) for domain in domains])
        if kernel.ends_with_integer:
            operands[-1] = random.integers(-40, 40, 1001).astype(np.uint32)
        assert_accurate(kernel, program.run(operands), oracle.reference(kernel, operands).bits)


@pytest.mark.slow
def test_only_what_its_language_lacks_is_unsupported(session):
    lacking = {name for name, k in CATALOGUE.items() if not session.supports(k, Variant())}
    lacking -= NEW_IN_C23 if session.device.backend == "c" else set()
    assert lacking & RELEASED == UNSUPPORTED.get(session.device.backend, set())


@pytest.mark.slow
def test_every_kernel_computes_what_the_catalogue_says(session):
    assert_computes_the_catalogue(session, Variant())


@pytest.mark.slow
@pytest.mark.parametrize("width", [2, 3, 4, 5, 8, 16])
def test_every_width_does_too_or_is_refused(session, width):
    if width in WIDTHS[session.device.backend]:
        assert_computes_the_catalogue(session, Variant(width=width))
    else:
        with pytest.raises(InputError, match="width"):
            session.supports(CATALOGUE["sin"], Variant(width=width))


@pytest.mark.slow
def test_special_values_give_repeatable_bits(session):
    for kernel, program in catalogue_of(session, Variant()):
        operands = next(sample(kernel, 2000, seed=0))
        first = program.run(operands)
        assert first.dtype == np.uint32
        assert first.tolist() == program.run(operands).tolist(), kernel.name


@pytest.mark.slow
def test_one_lane_is_enough(session):
    assert compiled(session, "floor").run(column(-1.5)[None]).tolist() == column(-2.0).tolist()


def test_any_bits_pass_unchanged_even_those_of_the_poison(compiling):
    program = compiled(compiling, "bitreverse", user=own_code(compiling, "bitreverse"))
    awkward = column(0x7FA5_C3E1, 0xFF9A_3C1E, 0x7F80_0001, 0x8000_0000, 1)
    assert F32.is_nan(awkward[:3]).all()
    assert program.run(program.run(awkward[None])[None]).tolist() == awkward.tolist()


def test_a_run_records_what_can_change_its_bits(session):
    device = session.device
    stated = ulpmap.capture(device=device.selector, kernels=["sin"], lanes=8).provenance
    assert (stated.device, stated.driver, stated.api) == (device.name, device.driver, device.api)
    assert all((stated.driver, stated.api, stated.language, stated.source_hash))
    if device.backend != "c":  # A library may or may not have kept its compiler's note.
        assert bool(stated.compiler) == (device.backend in ("webgpu", "cuda"))
    assert bool(stated.launch_size) == (device.backend not in ("numpy", "c"))


@pytest.mark.slow
def test_a_users_code_runs_in_place_of_the_kernel(compiling):
    session = compiling
    if session.device.backend == "numpy":
        with pytest.raises(InputError, match="one variant"):
            session.supports(CATALOGUE["add"], Variant(user=UserSource("x - y")))
        return
    operands = np.array([column(5.0, 1.0, 0.5, 9.0, 2.0), column(3.0, 4.0, 0.25, 1.0, 1.0)])
    for width in {1, 3} & set(WIDTHS[session.device.backend]):
        for user in (UserSource("x - y"), UserSource(DIFFERENCE[session.device.language], "minus")):
            out = compiled(session, "add", width=width, user=user).run(operands)
            assert F32.values(out).tolist() == [2, -3, 0.25, 8, 1]
    Path("broken").write_text(DIFFERENCE[session.device.language].replace("x - y", "oops"))
    with pytest.raises(InputError, match=r"(?s)does not compile.*oops"):
        ulpmap.capture(
            device=session.device.selector, kernels=["add"], source="broken", entry="minus"
        )


@pytest.mark.slow
def test_a_sweep_finds_what_a_run_of_the_same_inputs_finds(session):
    asked = {"device": session.device.selector, "kernels": ["exp2"]}
    within = "1.12:1.13"  # It spans the end of a block.
    (swept,) = ulpmap.sweep(**asked, range=within).rows.to_pylist()
    (ran,) = ulpmap.run(**asked, every=within).stats.rows.to_dicts()
    for name in ("lanes", "exact", "diverged", "max_ulp", "worst_inputs", "worst_output"):
        assert swept[name] == ran[name], name


@pytest.mark.slow
def test_a_search_evaluates_the_operands_that_the_host_expects(compiling):
    kernel, specs = CATALOGUE["bfi"], as_specs(blocks.search(1 << 20, seed=1)[:1])
    variant = Variant(user=own_code(compiling, "bfi"))
    (sweeper,) = compiling.compile_sweeps([kernel], variant, 1, has_verdicts=False).values()
    offsets = np.arange(specs["last"][0] + 1, dtype=np.uint32)
    right = oracle.reference(kernel, blocks.operands(specs, offsets, 2))
    assert np.array_equal(sweeper.outputs(specs)[0, offsets], right.bits)


@pytest.mark.slow
@pytest.mark.parametrize("blocks_per_vector", [1, 3], ids=["adjacent", "mixed"])
def test_every_backend_fills_a_sweeps_vectors_alike(session, blocks_per_vector):
    """The expression gives each lane its neighbour's operand."""
    if 3 not in WIDTHS[session.device.backend]:
        pytest.skip("this backend has no vectors")
    kernel, variant = CATALOGUE["bitreverse"], Variant(width=3, user=UserSource("x.yzx"))
    specs = as_specs(blocks.every_pattern()[[7, 2050, 1016][:blocks_per_vector]])
    (sweeper,) = session.compile_sweeps([kernel], variant, blocks_per_vector, False).values()
    (program,) = session.compile([kernel], variant).values()
    neighbours = sweeper.outputs(specs)

    assert np.array_equal(neighbours, StreamedSweeper(program, 1, 3, "").outputs(specs))
    own = specs["base"][:, None] + np.arange(BLOCK_LANES)
    if blocks_per_vector == 1:
        assert np.isin(neighbours - own, (1, -2)).all()
    else:
        assert (neighbours // BLOCK_LANES != own // BLOCK_LANES).all()
        assert np.array_equal(np.sort(neighbours, axis=None), np.sort(own, axis=None))
