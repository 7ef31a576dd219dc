from fractions import Fraction

import mpmath
import numpy as np
import pytest

import ulpmap
from made_up_runs import store
from support import SAMPLES
from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample

TIE = "the exact value is the midpoint, so it goes to the even float"


def told(*question, **keywords):
    rows = ulpmap.explain(*question, **keywords).rows.to_dicts()
    return {row["name"] or row["what"]: row for row in rows if row["name"] != "exact"}


@pytest.mark.parametrize("operand", ["1e20", "0x60ad78ec", "0x1.5af1d8p66", 1e20])
def test_the_exact_value_and_the_floats_around_it(operand, warehouse):
    found = told("sin", operand)
    with mpmath.workdps(60):
        exact = mpmath.sin(float(np.float32(1e20)))
        midpoint = (
            sum(mpmath.mpf(float(np.float32(found[end]["value"]))) for end in ("below", "above"))
            / 2
        )
        assert str(exact).startswith(found["exact"]["value"].removesuffix("..."))
        assert f"{float(abs(exact - midpoint)) * 2**24:.5f} of a gap" in found["reference"]["note"]
    assert [found[w]["bits"] for w in ("below", "above", "reference")] == [
        0x3F281568,
        *[0x3F281569] * 2,
    ]
    assert (found["cuda"]["allowed_low"], found["cuda"]["allowed_high"]) == (0x3F281567, 0x3F28156B)
    assert found["vulkan"]["note"] == "nothing is promised"
    assert not warehouse.exists()


@pytest.mark.parametrize(
    ("question", "what", "column", "expected"),
    [
        (("add", "-1", "1e-30"), "exact", "value", "-0.999999999999999999999999..."),
        (("add", "1", "0x1p-24"), "reference", "note", TIE),
        (("sqrt", "4"), "exact", "value", "2.0"),
        (("tanh", "1000"), "below", "value", "0.99999994"),
        (("exp", "100"), "reference", "note", "it overflows"),
        (("exp", "-100"), "opencl-full", "note", "or what flushing gives"),
        (("sqrt", "nan"), "opencl-full", "value", "nan"),
        (("bitcount", "0xff"), "exact", "value", "8"),
        (("sin", "0x1.8p-40"), "opencl-full", "allowed_high", 0x2BC00003),
    ],
)  # fmt: skip
def test_edges(question, what, column, expected):
    rows = ulpmap.explain(*question).rows.to_dicts()
    assert next(r[column] for r in rows if what in (r["what"], r["name"])) == expected


@pytest.mark.parametrize("name", [name for name, kernel in CATALOGUE.items() if kernel.is_float])
def test_the_digits_round_to_the_reference(name):
    kernel = CATALOGUE[name]
    operands = np.hstack(list(sample(kernel, 4000, 0)))[:, -12:]
    right = oracle.reference(kernel, operands).bits.view(np.float32)
    for lane in np.flatnonzero(np.isfinite(right) & (np.abs(right) > 1e-37)):
        digits = Fraction(oracle.digits(kernel, operands[:, lane], 24).replace("...", ""))
        assert abs(digits / Fraction(float(right[lane])) - 1) <= 2**-24


@pytest.mark.slow
def test_stored_and_live_devices(cli, pocl):
    ulpmap.ingest([SAMPLES / "h200-relaxed.obs", SAMPLES / "h200-opencl.obs"])
    rows = cli("explain", "sin", "1e20", "--device", pocl, "--expr=x", "--format=json").rows
    assert [(row["what"], row["value"], row["violates"][:1]) for row in rows[-3:]] == [
        ("stored", "0.6565767", []), ("stored", "0.0", ["opencl-full"]),
        ("live", "1e+20", ["opencl-full"]),
    ]  # fmt: skip
    assert "violates" in cli("explain", "sin", "-1").out


@pytest.mark.parametrize(
    "words", ["sine 1", "sin 1 2", "sin one", "sin 1 --nope", "bitcount -1", "frexpexp inf"]
)
def test_a_slip_is_refused(cli, words):
    assert cli("explain", *words.split()).status == 2


def outputs(*question, **keywords):
    rows = ulpmap.explain(*question, **keywords).rows
    return rows.filter(rows["what"].is_in(["stored", "live"])).select("what", "bits").rows()


def test_a_named_run_gives_its_own_outputs_format_and_definition():
    store([("f", 0x4000, 0x4402)], "f16", "f=x*x", device="Another GPU")
    lanes = [("f", 0x4000, 0x4401), ("f", 0x3C00, 0x3C00), ("f", 0x4000, 0x4400)]
    run = store(lanes, "f16", "f=x*x")
    assert outputs("f", 2, run=run.run_id) == [("stored", 0x4400), ("stored", 0x4401)]
    with pytest.raises(ulpmap.InputError, match="no lane of f with that input"):
        outputs("f", 3, run=run)


def test_an_absent_device_is_an_error_unless_a_run_answers(cli):
    run = store([("sqrt", 0x41100000, 0x40400009)])
    asked = ("explain", "sqrt", "9", "--device=numpy:absent")
    assert cli(*asked).status == 2
    result = cli(*asked, "--run", run.run_id)
    assert (result.status, "0x40400009" in result.out) == (0, True)
    assert "only the stored output is shown" in result.err


def test_a_lane_of_a_vector_is_run_again_beside_the_same_operands(pocl):
    variant = {"device": pocl, "width": 4, "expr": "x.wzyx"}
    run = ulpmap.capture(kernels=["absf"], lanes=128, **variant)
    (lanes,) = run.batches()
    operand, output = int(lanes.operand_bits[0, -3]), int(lanes.out_bits[-3])
    assert operand != output != 0
    found = outputs("absf", f"{operand:#010x}", run=run, **variant)
    assert found == [("stored", output), ("live", output)]
