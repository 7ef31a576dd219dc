"""The judge on the device, beside the oracle on the host, on the very same outputs."""

from dataclasses import replace

import numpy as np
import pytest

import ulpmap
from two_judges import assert_device_equals_host
from ulpmap import backends
from ulpmap.backends import UserSource, Variant, sources
from ulpmap.backends.opencl import sweeper as opencl_sweeper
from ulpmap.backends.sweep_device import DeviceSweeper
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import blocks
from ulpmap.sweeps.checkpoint import Checkpoint
from ulpmap.sweeps.kernel_sweep import KernelSweeper
from ulpmap.sweeps.plan import Plan
from ulpmap.sweeps.tables import tables_for
from ulpmap.sweeps.tally import checksum

pytestmark = pytest.mark.slow

EXPONENTS = [
    0,
    1,
    2,
    60,
    75,
    100,
    102,
    111,
    114,
    *range(125, 136),
    142,
    149,
    150,
    158,
    252,
    254,
    255,
]
QUICK = ["sin", "exp", "powf", "cvti"]
FLUSHING = {"opencl": "-cl-denorms-are-zero", "cuda": "--ftz=true", "webgpu": ""}


@pytest.fixture
def opencl_fused(opencl, monkeypatch):
    """The judge as a GPU runs it: in scalars, in work-groups, and fused with the function."""
    usual = opencl_sweeper.geometry_of
    monkeypatch.setattr(
        opencl_sweeper,
        "geometry_of",
        lambda *given: replace(usual(*given), judge_width=1, group=4, turns=32),
    )
    return opencl


@pytest.fixture
def webgpu(request, devices):
    gpus = [d for d in devices if d.backend == "webgpu" and d.type != "cpu"]
    return backends.connect(gpus[0].selector if gpus else request.getfixturevalue("llvmpipe"))


@pytest.fixture
def session(request):
    return request.getfixturevalue(request.param)


def sparse_plan(kernel):
    """Some lanes from both ends of many binades, and whole slices where results vary."""
    plan = Plan.of(kernel, None, 1 << 20, 1, 0)
    if kernel.arity > 1:
        chosen, specs = blocks.search(96, 0), plan.specs[:96]
        chosen[:4] = blocks.search(1 << 26, 1)[[14, 18, 1, 3]]
        specs[list(chosen.dtype.names)] = blocks.for_kernel(kernel, chosen)
        specs["binade"] = chosen["base"] >> 23
        return replace(plan, specs=specs, block_sets=blocks.block_sets(len(specs), 1, 0))
    at_an_end = np.isin(plan.specs["base"] >> 20 & 7, (0, 7))
    specs = plan.specs[at_an_end & np.isin(plan.specs["base"] >> 23 & 255, EXPONENTS)]
    specs["last"][::2] = 1100
    specs["first"][1::2] = blocks.BLOCK_LANES - 1050
    bases = [0, 0x33000000, 0x3F000000, 0xBF800000, 0x41000000, 0x4A800000, 0x7E000000, 0xFE000000]
    specs["last"][np.isin(specs["base"], bases)] = 70_000
    return replace(plan, specs=specs, block_sets=blocks.block_sets(len(specs), 1, 0))


def slow_unless_quick(names):
    return [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("session", ["opencl", "cuda", "webgpu"], indirect=True)
@pytest.mark.parametrize("name", slow_unless_quick(CATALOGUE))
def test_the_device_counts_and_measures_as_the_host_does(session, name, tmp_path):
    kernel, backend = CATALOGUE[name], session.device.backend
    variant = Variant(options=FLUSHING[backend])
    if not session.supports(kernel, variant) or (backend == "webgpu" and kernel.arity > 1):
        pytest.skip(f"{session.device.language} does not judge {name}")
    assert_device_equals_host(session, sparse_plan(kernel), variant, tmp_path)


@pytest.mark.parametrize("name", [n for n, kernel in CATALOGUE.items() if kernel.arity > 1])
def test_so_does_a_search_in_scalars_as_cuda_compiles_it(opencl_fused, name, tmp_path):
    assert_device_equals_host(opencl_fused, sparse_plan(CATALOGUE[name]), Variant(), tmp_path)


def spoiled(kernel):
    """The kernel in OpenCL C, with most outputs wrong in one of many ways."""
    right = (
        f"as_uint({sources.expression(kernel, 'opencl').splitlines()[-1].replace('(a)', '(x)')})"
    )
    random = "((as_uint(x) * 0x9e3779b9u ^ as_uint(x) >> 13) * 0x85ebca6bu)"
    faults = [
        f"{right} + ({random} >> 8 & 7u) - 3u", f"{right} + ({random} >> 8 & 3u) - 1u",
        f"{right} + ({random} >> 4 & 0xffffu)", f"{right} ^ 0x80000000u", f"{right} & 0x80000000u",
        f"{right} ^ ({random} >> 2 & 0x3ffffffu)", "0x7f800000u", "0xffc00001u",
    ]  # fmt: skip
    cases = "".join(f"{random} >> 28 == {n}u ? {fault} : " for n, fault in enumerate(faults))
    return UserSource(f"as_float({cases}{right})")


@pytest.mark.parametrize("session", ["opencl", "opencl_fused"], indirect=True)
@pytest.mark.parametrize(
    "name", slow_unless_quick(["sin", "cos", "tan", "exp", "ln", "tanh", "sqrt", "tanpi", "floor"])
)
def test_so_it_does_with_every_kind_of_wrong_output(session, name, tmp_path):
    kernel = CATALOGUE[name]
    variant = Variant(user=spoiled(kernel))
    rows, expected_rows = assert_device_equals_host(session, sparse_plan(kernel), variant, tmp_path)
    assert sum(count > 0 for count in rows[0]["classes"]) >= 5
    # Around 1, a result is hardly ever so near a float that its error could fall in either bin.
    histograms = (
        [r["histogram"] for r in each if r["binade"] == -1] for each in (rows, expected_rows)
    )
    assert np.abs(np.subtract(*histograms)).sum() <= 4


@pytest.mark.parametrize("session", ["opencl", "opencl_fused"], indirect=True)
@pytest.mark.parametrize("profile", ["opencl-full", "vulkan"])
@pytest.mark.parametrize(
    ("kernel", "within", "expr"),
    [
        ("tanh", "0x7f7f0123:inf", "0x1.fffffep-1f"),
        ("exp", "0x00ff0123:0x0100ffff", "as_uint(x) % 4099u == 0u ? 1.0f : -3e38f"),
        ("exp", "0x7e7f0123:0x7e80ffff", "as_uint(x) % 4099u == 0u ? 2.0f : NAN"),
        ("ln", "0xc0010000:0xbfff0123", "0.0f"),
    ],
)
def test_one_wrong_output_for_a_constant_result_counts_in_every_lane(
    session, profile, kernel, within, expr
):
    asked = {"device": session, "kernels": [kernel], "expr": expr}
    swept = ulpmap.sweep(range=within, profile=profile, **asked)
    lanes = ulpmap.capture(every=within, **asked)
    own_columns = ["coverage", "judged_on", "backward_steps", "backward_inputs"]
    assert swept.rows.drop_columns(own_columns).to_pylist() == ulpmap.stats(lanes).rows.to_dicts()
    (verdict,) = ulpmap.check(lanes, profile=profile).rows.to_dicts()
    assert swept.verdicts.to_pylist() == [verdict | {"coverage": "range"}]
    assert swept.rows["judged_on"].to_pylist() == ["device"]


FAST_MATH = {"opencl": "-cl-fast-relaxed-math -cl-denorms-are-zero", "cuda": "--use_fast_math"}


@pytest.fixture
def fusing(request, monkeypatch):
    """A session whose sweeps are fused, and a list of the kernels that it has fused."""
    fused, init = [], DeviceSweeper.__init__

    def recorded(self, shared, kernel, entry, *rest):
        fused.extend([kernel.name] * (entry is not None))
        init(self, shared, kernel, entry, *rest)

    monkeypatch.setattr(DeviceSweeper, "__init__", recorded)
    return request.getfixturevalue(request.param), fused


@pytest.mark.parametrize("fusing", ["opencl_fused", "cuda"], indirect=True)
@pytest.mark.parametrize("name", slow_unless_quick(["exp", "ln", "tan", "fract", "rcp", "cvti"]))
def test_fusing_does_not_change_a_functions_bits_under_fast_math(fusing, name, tmp_path):
    """The checksums come from the fused program, and from the one that a capture runs."""
    (session, fused), kernel = fusing, CATALOGUE[name]
    variant, plan = Variant(options=FAST_MATH[session.device.backend]), sparse_plan(kernel)
    (sweeper,) = session.compile_sweeps([kernel], variant, 1, has_verdicts=False).values()
    (program,) = session.compile([kernel], variant).values()
    table = tables_for({kernel: np.unique(plan.binades)})[kernel]
    result = KernelSweeper(sweeper, plan, table).sweep(
        lambda lanes: None, checkpoint=Checkpoint(tmp_path / "checkpoint")
    )
    assert (fused, result.judged_on) == ([name], "device")
    for spec, found in zip(plan.specs, result.tally.checksums, strict=True):
        operands = spec["base"] + np.arange(spec["first"], spec["last"] + 1, dtype=np.uint32)
        assert checksum(operands, program.run(operands[None])) == found


@pytest.mark.parametrize("fusing", ["opencl_fused", "cuda"], indirect=True)
@pytest.mark.parametrize(
    "within", ["-0x1p-133:0x1p-133", "0x42b10000:0x42b20000", "0x7f7f0000:inf"]
)
def test_fast_math_cannot_change_a_count_or_a_verdict(fusing, within):
    """No option changes these outputs: NaNs, infinities, subnormals, zeros and other floats."""
    session, fused = fusing
    backend = session.device.backend
    as_bits, as_float = {
        "opencl": ("as_uint", "as_float"),
        "cuda": ("__float_as_uint", "__uint_as_float"),
    }[backend]
    random = f"({as_bits}(x) * 0x9e3779b9u)"
    masks = f"({random} >> 30 == 0u ? 0x80000003u : {random} >> 30 == 1u ? 0x7f800001u : ~0u)"
    expr = (
        f"{as_float}(({random} ^ {random} >> 15 | ({random} >> 29 == 2u) * 0x7f800000u) & {masks})"
    )
    plain, fast = (
        ulpmap.sweep(
            device=session,
            kernels=["exp"],
            expr=expr,
            range=within,
            options=options,
            profile="vulkan",
        )
        for options in ("", FAST_MATH[backend])
    )
    assert fused == ["exp", "exp"]
    assert plain.rows == fast.rows
    # The note suggests a profile, which depends on the options.
    assert plain.verdicts.drop_columns("note") == fast.verdicts.drop_columns("note")
    assert plain.rows["incomparable"][0].as_py() > 1000
    assert fast.rows["judged_on"].to_pylist() == ["device"]
    assert ulpmap.diff(plain.run, fast.run).differences == 0


@pytest.mark.parametrize("fusing", ["opencl_fused"], indirect=True)
@pytest.mark.parametrize(
    "asked",
    [
        {"options": "-Dlimit=0 -Dchecksum=1"},
        {"expr": "exp(x)\n#define count_lane(...) count_lane_(__VA_ARGS__)\n"},
        {"source": "mine.cl", "entry": "better"},
    ],
    ids=["options", "expression", "source"],
)
def test_names_that_a_user_defines_never_meet_the_judges(fusing, asked, tmp_path):
    session, fused = fusing
    (tmp_path / "mine.cl").write_text(
        "#define better better_\nfloat better(float x) { return exp(x); }"
    )
    swept = ulpmap.sweep(device=session, kernels=["exp"], range="1:1.01", **asked)
    assert (fused, swept.rows["judged_on"].to_pylist()) == ([], ["device"])
    assert swept.rows == ulpmap.sweep(device=session, kernels=["exp"], range="1:1.01").rows
