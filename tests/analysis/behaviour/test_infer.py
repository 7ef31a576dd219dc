"""Devices that are made up to behave in each way, and real ones."""

import gmpy2
import numpy as np
import pytest

import ulpmap
from support import NAN, ONE, SAMPLES, SIGN, bits
from ulpmap import oracle
from ulpmap.analysis import behaviour
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import F32


def right(kernel, *operand_bits):
    return oracle.reference(CATALOGUE[kernel], np.array(operand_bits)).bits


def on_values(function):
    return lambda *operand_bits: F32.cast(function(*map(F32.values, operand_bits)))


def lanes_of(kernel, device):
    operands = np.hstack(list(sample(CATALOGUE[kernel], 16384, 0)))
    with np.errstate(all="ignore"):
        return oracle.Sample.of(CATALOGUE[kernel], operands, device(*operands))


def findings(kernel, device):
    rows = behaviour.infer([lanes_of(kernel, device)], [kernel]).to_pylist()
    return {row["trait"]: row["finding"] for row in rows}


def toward_zero(x):
    nearest = x.astype(np.float16)
    return np.where(np.abs(nearest) > np.abs(x), np.nextafter(nearest, np.float16(0)), nearest)


def packed(low, high):
    return low.view(np.uint16) | high.view(np.uint16).astype(np.uint32) << 16


@pytest.mark.parametrize(
    ("device", "accuracy", "operands", "results"),
    [
        (lambda a, b: right("mul", a, b), "exact", "kept", "kept"),
        (lambda *x: right("mul", *map(F32.flush, x)), "exact but for flushing", "flushed", "kept"),
        (lambda a, b: F32.flush(right("mul", a, b)), "exact but for flushing", "kept", "flushed"),
        (
            lambda a, b: F32.flush(right("mul", F32.flush(a), F32.flush(b))),
            "exact but for flushing", "flushed", "flushed",
        ),
        (on_values(lambda a, b: a * b * 1.0000002), "approximate", "kept", "kept"),
    ],
)  # fmt: skip
def test_operand_flushing_is_told_from_result_flushing(device, accuracy, operands, results):
    found = findings("mul", device)
    assert [found[trait] for trait in behaviour.TRAITS[:3]] == [accuracy, operands, results]


def test_where_the_two_cannot_be_told_apart_neither_is_claimed():
    lanes = lanes_of("sin", lambda a: F32.flush(right("sin", a)))
    operands, results = behaviour.infer([lanes], ["sin"]).to_pylist()[1:3]
    assert operands["finding"] == results["finding"] == "not determined"
    assert "kept, flushed; flushed, kept; flushed, flushed" in operands["note"]


@pytest.mark.parametrize(
    ("kernel", "device", "expected"),
    [
        ("fmaf", lambda *x: right("fmaf", *x), {"fma": "fused"}),
        ("fmaf", lambda a, b, c: right("add", right("mul", a, b), c), {"fma": "unfused"}),
        ("fmaf", lambda *x: right("fmaf", *x) ^ 1, {"fma": "other"}),
        ("minf", lambda *x: right("minf", *x),
         {"quiet_nan_operand": "first operand", "signed_zeros": "first operand"}),
        ("maxf", lambda a, b: right("maxf", b, a),
         {"signalling_nan_operand": "second operand", "accuracy": "exact but for special cases"}),
        ("minf", lambda *x: right("fmin", *x),
         {"quiet_nan_operand": "suppressed", "signed_zeros": "-0 is below +0"}),
        ("fmax", on_values(np.maximum), {"quiet_nan_operand": "propagated"}),
        ("round", on_values(np.rint), {"ties": "to even"}),
        ("round", lambda a: right("roundaway", a),
         {"ties": "away from zero", "accuracy": "exact but for special cases"}),
        ("round", on_values(lambda x: np.floor(x + 0.5)), {"ties": "up"}),
        ("cvti", lambda a: right("cvti", a), {"out_of_range": "saturates", "nan_to_integer": "0"}),
        ("cvtint", lambda a: right("cvtint", a), {"out_of_range": "saturates"}),
        ("cvtint", lambda a: np.where(a & 0x7FFFFFFF < 0x4F000000, right("cvtint", a), SIGN),
         {"out_of_range": "INT_MIN", "nan_to_integer": "INT_MIN"}),
        ("cvti", on_values(lambda x: np.where(np.abs(x) < 2**31, np.trunc(x) + 0, -(2.0**31))),
         {"out_of_range": "INT_MIN", "nan_to_integer": "INT_MIN"}),
        ("half", lambda a: right("half", a),
         {"float16_direction": "nearest", "float16_ties": "to even", "float16_subnormals": "kept"}),
        ("half", on_values(lambda x: x.astype(np.float16) * (np.abs(x) >= 2.0**-14)),
         {"float16_subnormals": "flushed"}),
        ("packhalf", lambda *x: packed(*(toward_zero(F32.values(a)) for a in x)),
         {"float16_direction": "toward zero", "float16_ties": "toward zero"}),
        ("sqrt", lambda a: right("sqrt", a) | (right("sqrt", a) == NAN) * np.uint32(0x3FFFFF),
         {"nan_made": "0x7fffffff", "nan_payload": "replaced", "accuracy": "exact"}),
        ("sqrt", lambda a: np.where(right("sqrt", a) == NAN, a | NAN, right("sqrt", a)),
         {"nan_made": "varies", "nan_payload": "kept"}),
        ("sin", lambda a: right("sin", a), {"collapse": "none"}),
        ("cos", on_values(lambda x: np.cos(x) * (np.abs(x) < 2.0**20)), {"collapse": "from 2^20"}),
        ("tan", on_values(lambda x: np.tan(x) + 9 * (np.abs(x) == 3)), {"collapse": "none"}),
    ],
)  # fmt: skip
def test_each_choice_is_found(kernel, device, expected):
    assert expected.items() <= findings(kernel, device).items()


def test_a_lane_that_fits_two_answers_determines_neither(corpus):
    found = ulpmap.behaviour(corpus([("round", 1.5, 2.0), ("sin", 2.0, 0.90929741)])).rows
    ties = found.filter(trait="ties").row(0, named=True)
    assert (ties["finding"], ties["note"]) == (
        "not determined",
        "one of: to even; away from zero; up",
    )
    assert set(found.filter(trait="collapse")["finding"]) == {"not determined"}
    assert found.filter(trait="fma")["finding", "lanes"].row(0) == ("not determined", 0)


def test_the_witnesses_rule_out_every_other_answer(corpus):
    lanes = [("minf", NAN, 1.0, 1.0), ("minf", 2.0, NAN, 2.0), ("minf", 0, SIGN, SIGN)]
    found = ulpmap.behaviour(corpus(lanes)).rows.filter(trait="quiet_nan_operand", kernel="minf")
    assert sorted(w["inputs"] for w in found["witnesses"][0]) == [
        [bits(2.0), NAN],
        [NAN, bits(1.0)],
    ]


def test_batches_change_nothing():
    lanes = lanes_of(
        "cos", on_values(lambda x: np.cos(x.astype(np.float32) * np.float32(1.0000001)))
    )
    parts = [lanes[np.arange(len(lanes)) % 7 == part] for part in range(7)]
    assert behaviour.infer(parts, ["cos"]) == behaviour.infer([lanes], ["cos"])


@pytest.mark.slow
def test_llvmpipe(cli):
    result = cli("behaviour", SAMPLES / "llvmpipe.obs", "--format=json")
    found = {(row["trait"], row["kernel"]): row for row in result.rows}
    assert found["fma", "fmaf"]["finding"] == "unfused"
    assert {found["quiet_nan_operand", k]["finding"] for k in ("minf", "maxf")} == {"suppressed"}
    assert all(found["collapse", k]["finding"].startswith("from 2^") for k in ("sin", "cos", "tan"))
    assert all(row["witnesses"] for row in result.rows if row["finding"] != "not determined")
    assert "unfused" in cli("behaviour", SAMPLES / "llvmpipe.obs").out


@pytest.mark.parametrize(
    ("sample", "kernel", "operands", "results"),
    [
        ("h200-cuda-fast-math.parquet", "exp", "not determined", "flushed"),
        ("h200-cuda.parquet", "exp", "not determined", "kept"),
        ("llvmpipe.obs", "ln", "other", "not determined"),  # ln(1e-45) is -88 there.
    ],
)
def test_flushing_in_approximate_kernels(sample, kernel, operands, results):
    found = ulpmap.behaviour(SAMPLES / sample, kernels=[kernel]).rows
    assert found["finding"][1:3].to_list() == [operands, results]


def test_the_table_only_counts_the_kernels_that_have_no_lanes(corpus, cli):
    *table, last = cli("behaviour", corpus([("round", 2.5, 2.0)])).out.splitlines()
    assert last == f"Nothing is determined of {len(CATALOGUE) - 1} kernels with no lanes here."
    assert not any(line.startswith("fma") for line in table)


def test_a_sweep_is_refused(cli):
    ulpmap.sweep(device="numpy", kernels=["sin"], range="1:1")
    assert cli("behaviour", "latest").status == 2


@pytest.mark.slow
def test_devices_are_compared_in_sql():
    assert ulpmap.ingest([SAMPLES / "llvmpipe.obs", SAMPLES / "h200-vulkan.obs"])
    query = "SELECT model, finding FROM behaviour JOIN runs USING (run_id) WHERE trait = 'fma'"
    assert sorted(ulpmap.sql(query).rows()) == [
        ("NVIDIA H200", "fused"),
        ("llvmpipe (256 bits)", "unfused"),
    ]


def found_in(path, kernel):
    return dict(ulpmap.behaviour(path, kernels=[kernel]).rows["trait", "finding"].rows())


def test_a_rule_for_nans_is_not_taken_for_flushing(corpus):
    small = 0x00400000
    lanes = [(small, 1.0, small), (1.0, small, small), (small, NAN, NAN), (NAN, small, small)]
    found = found_in(corpus([("minf", *lane) for lane in lanes]), "minf")
    assert (found["subnormal_operands"], found["quiet_nan_operand"]) == ("kept", "second operand")


def test_comparing_flushed_operands_and_copying_one_is_flushing():
    def device(a, b):
        return np.where(F32.values(F32.flush(b)) < F32.values(F32.flush(a)), b, a)

    assert findings("minf", device)["accuracy"] == "exact but for flushing"


@pytest.mark.parametrize(
    ("sum_bits", "finding"),
    [(None, "not determined"), (ONE, "not determined"), (ONE + 1, "saturates at 2^31 - 128")],
)
def test_the_lower_saturation_needs_the_arithmetic_to_show_its_rounding(corpus, sum_bits, finding):
    lanes = [("cvti", 1e10, 2.0**31 - 128), ("cvti", -1e10, -(2.0**31))]
    if sum_bits:
        lanes += [("add", 1.0, 1e-7, sum_bits), ("add", -1.0, -1e-7, sum_bits | SIGN)]
    assert found_in(corpus(lanes), "cvti")["out_of_range"] == finding


def test_a_truncated_product_is_unfused_however_the_sum_rounds():
    def device(a, b, c):
        product = F32.cast(F32.neighbours(F32.values(a) * F32.values(b))[0])
        return right("add", product, c)

    found = findings("fmaf", device)
    assert (found["fma"], found["rounding"]) == ("unfused", "other")


@pytest.mark.parametrize("kernel", ["half", "packhalf"])
def test_a_float16_conversion_toward_zero_is_exact(kernel):
    def device(*operands):
        halves = [toward_zero(F32.values(a)) for a in operands]
        return packed(*halves) if kernel == "packhalf" else F32.cast(halves[0])

    assert findings(kernel, device)["accuracy"].startswith("exact toward zero")


@pytest.mark.parametrize(
    ("mode", "rounding", "accuracy"),
    [
        (gmpy2.RoundToZero, "toward zero", "exact toward zero"),
        (gmpy2.RoundUp, "up", "exact upward"),
        (gmpy2.RoundDown, "down", "exact downward"),
    ],
)
@pytest.mark.parametrize("kernel", ["sin", "sinh", "log2", "sub"])
def test_what_mpfr_rounds_in_a_direction_is_exact_in_it(kernel, mode, rounding, accuracy):
    operands = np.hstack(list(sample(CATALOGUE[kernel], 2500, 0)))
    with gmpy2.context(gmpy2.ieee(32), round=mode):
        function, lanes = getattr(gmpy2, kernel), F32.values(operands).T.tolist()
        out = F32.cast([float(function(*map(gmpy2.mpfr, lane))) for lane in lanes])
    rows = behaviour.findings([oracle.Sample.of(CATALOGUE[kernel], operands, out)], [kernel])
    found = {row.trait: row.finding for row in rows}
    assert (found["rounding"], found["accuracy"]) == (rounding, accuracy)


def test_one_lane_that_rounds_the_other_way_is_not_exact():
    def device(a):
        out = F32.cast(F32.neighbours(np.sqrt(F32.values(a)))[0])
        return out + (a == bits(2.0))

    found = findings("sqrt", device)
    assert (found["accuracy"], found["rounding"]) == ("approximate", "other")
    assert (found["significant_bits"], found["accurate_bits"]) == ("24", "23")


def test_a_few_short_results_do_not_show_how_many_bits_are_kept(corpus):
    found = found_in(corpus([("rcp", 3.0, 0x3EAAA000), ("rcp", 2.0, 0.5)]), "rcp")
    assert (found["significant_bits"], found["accurate_bits"]) == ("not determined", "12")


def test_two_runs_are_compared_on_the_kernels_that_they_share(corpus, cli):
    left = corpus([("round", 2.5, 3.0), ("round", -2.5, -3.0), ("absf", -1.0, 1.0)])
    done = cli("behaviour", left, corpus([("round", 2.5, 2.0)]), "--format=csv")
    assert "ties,round,away from zero,not determined" in done.out
    assert "only one run has them: absf" in done.err
    assert "different operands for round" in done.err
    for other, message in ((corpus([("sin", 0, 0)]), "nothing was compared"), ("none", "none")):
        done = cli("behaviour", left, other)
        assert (done.status, message in done.err) == (2, True)
    assert "no lanes of absf" in cli("behaviour", left, corpus([("sin", 0, 0)]), "--kernel=abs").err
