"""A sweep's list of its worst inputs, and its count of backward steps, beside brute force."""

import numpy as np
import pytest

import ulpmap
from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE, Catalogue
from ulpmap.catalogue.directions import directions
from ulpmap.floats import BF16, F32
from ulpmap.oracle.grading import grades

NOISE = "as_float(as_uint(exp(x)) + (as_uint(x) * 0x9e3779b9u >> 18 == 0u ? as_uint(x) % 7u : 0u))"
ACROSS_BLOCKS = "0x3f7ffe10:0x3f900123"


def captured(run):
    """A unary run's operands and outputs, in order of their bits."""
    lanes = np.hstack([[batch.operand_bits[0], batch.out_bits] for batch in run.batches()])
    return lanes[:, np.argsort(lanes[0])]


@pytest.fixture
def device(request):
    return request.getfixturevalue(request.param)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "width", "within"),
    [
        ("opencl", 1, ACROSS_BLOCKS),
        pytest.param("opencl", 4, "0xbf900123:0xbf7ffe10", marks=pytest.mark.slow),
    ],
    indirect=["device"],
)
def test_the_list_and_the_count_are_those_of_every_lane(device, width, within):
    options = {"device": device, "kernels": ["exp"], "expr": NOISE}
    if width > 1:
        options["expr"] = NOISE.replace("as_float", "as_floatN").replace("as_uint", "as_uintN")
    swept = ulpmap.sweep(**options, width=width, range=within, worst=30)
    operands, outputs = captured(ulpmap.capture(**options, width=width, every=within))
    found = grades(oracle.Sample.of(CATALOGUE["exp"], operands[None], outputs))
    worst = np.lexsort([-found.error, -found.ulp])[:30]
    assert swept.worst["inputs"].to_pylist() == operands[worst, None].tolist()
    assert set(operands[worst]) <= set(captured(swept.run)[0])
    first = swept.worst.to_pylist()[0]
    assert float.fromhex(first["hex_inputs"][0]) == F32.values(operands[worst[0]])

    steps = np.diff(outputs.astype(np.int64)) * np.sign(F32.values(operands[0]))
    (row,), backward = swept.rows.to_pylist(), np.flatnonzero(steps < 0)
    assert row["backward_steps"] == len(backward) > 20
    assert row["backward_inputs"] == operands[backward[0] : backward[0] + 2].tolist()
    by_binade = ulpmap.stats(swept.run, by="binade").rows
    assert by_binade["backward_steps"].sum() == len(backward)


@pytest.mark.parametrize(
    ("within", "operand", "result", "expected"),
    [
        ("0x3f8ffff0:0x3f90000f", 0x3F900000, 0, [0x3F8FFFFF, 0x3F900000]),  # Between blocks.
        # The host takes a block's lanes in chunks of 0x10000.
        ("0x3f800000:0x3f820000", 0x3F810000, 0, [0x3F80FFFF, 0x3F810000]),
        ("0x3f800000:0x3f820000", 0x3F810001, 0, [0x3F810000, 0x3F810001]),
        ("0x3f800000:0x3f820000", 0x3F820000, 0, [0x3F81FFFF, 0x3F820000]),
        ("0x3f8001f0:0x3f80020f", 0x3F800200, 0x80000001, [0x3F8001FF, 0x3F800200]),
        ("0x3f8001f0:0x3f80020f", 0x3F8001EF, 0x7F000000, None),  # Outside the range.
        ("0x3f8001f0:0x3f80020f", 0x3F800200, 0x7FC00000, None),  # A NaN has no order.
        ("0x7f7ffff0:inf", 0x7F800000, 0x7F7FFFFF, [0x7F7FFFFF, 0x7F800000]),
        ("0x80000004:0x00000004", 0x80000000, 1, [0, 0x80000000]),
    ],
)
def test_one_backward_step_is_found_wherever_it_is(within, operand, result, expected):
    def double(x):
        return np.where(x.view(np.uint32) == operand, np.uint32(result).view(np.float32), x * 2)

    (row,) = ulpmap.sweep(device=double, kernels=["double"], range=within).rows.to_pylist()
    assert (row["backward_steps"], row["backward_inputs"]) == (int(bool(expected)), expected)
    stored = ulpmap.sql("SELECT backward_steps, backward_inputs FROM sweep_kernels")
    assert stored.rows() == [(int(bool(expected)), expected)]


def test_a_device_finds_the_steps_at_the_ends_of_its_blocks_and_stretches(opencl):
    faulty = "(as_uint(x) & 0x1ffu) == 0u && x > 0.0f ? -x : x * 2.0f"
    for within, count in (("0x3f8ffd00:0x3f900300", 3), ("0x7f7ffe10:inf", 1)):
        swept = ulpmap.sweep(device=opencl, kernels=["double"], expr=faulty, range=within)
        assert swept.rows["backward_steps"].to_pylist() == [count]


def test_only_monotonic_functions_have_a_count_and_a_pole_is_no_step(cli):
    options = "--device=numpy", "--dtype=f16", "--kernel=rcp", "--kernel=sin", "--kernel=sqrt"
    rows = cli("sweep", *options, "--format=json").by_kernel
    assert [rows[name]["backward_steps"] for name in ("rcp", "sin", "sqrt")] == [0, None, 0]


@pytest.mark.slow
def test_the_command_prints_lanes_that_can_be_pasted(cli, opencl):
    options = "--device=opencl", "--kernel=exp", "--range=1:1.001", "--worst=2"
    faulty = "--expr=x == 0x1.0002p0f ? 2.5f : exp(x)"
    result = cli("sweep", *options, faulty)
    assert "  exp(0x1.0002p+0) = 0x1.4p+1  // reference 0x1.5bf" in result.out
    assert "exp steps backwards in 1 place, first from 0x1.0001fep+0 to 0x1.0002p+0." in result.out
    rows = cli("sweep", *options, faulty, "--format=json").rows
    assert [(row["rank"], row["hex_inputs"]) for row in rows][:1] == [(1, ["0x1.0002p+0"])]
    assert len(rows) == 2
    assert cli("sweep", *options[:-1], "--worst=0").status == 2


@pytest.mark.slow
def test_a_search_and_a_narrow_sweep_list_their_worst_lanes():
    for options in ({"kernels": ["powf"], "lanes": 40_000}, {"kernels": ["exp"], "dtype": "f16"}):
        swept = ulpmap.sweep(device="numpy", worst=5, **options)
        listed, (row,) = swept.worst.to_pylist(), swept.rows.to_pylist()
        sizes = [(lane["ulp"], lane["error"]) for lane in listed]
        assert sizes == sorted(sizes, reverse=True)
        assert (len(listed), listed[0]["inputs"]) == (5, row["worst_inputs"])


DEFINITIONS = {
    "1 / (1 + exp(-x))": (1, 1),
    "x * tanh(log1p(exp(x)))": (0, 1),
    "x * x": (-1, 1),
    "1 - erf(x / sqrt(2))": (-1, -1),
    "max(x, 0) + 2 * x": (1, 1),
    "sqrt(x) ** 0.3": (0, 1),
    "1 / (x - 1)": (-1, 0),
    "sin(x) + x": (0, 0),
    "ln(x - 1)": (0, 0),
    "x if x < 1 else -x": (0, 0),
}


@pytest.mark.parametrize(("text", "expected"), DEFINITIONS.items())
def test_a_definition_is_monotonic_only_if_its_form_shows_that(text, expected):
    assert directions(Catalogue.of(define={"mine": text}).named("mine")) == expected


def test_no_reference_steps_against_its_kernels_direction():
    magnitudes = np.arange(BF16.infinity + 1, dtype=np.uint32)
    defined = Catalogue.of(define={f"f{n}": text for n, text in enumerate(DEFINITIONS)}).kernels
    for kernel in defined.values():
        for sign, direction in zip((-1, 1), directions(kernel), strict=True):
            if direction:
                right = oracle.reference(kernel, F32.cast(sign * BF16.values(magnitudes))[None])
                numbers = F32.ordinal(right.bits[right.defined & ~F32.is_nan(right.bits)])
                assert (np.diff(numbers) * sign * direction >= 0).all(), kernel.definition
