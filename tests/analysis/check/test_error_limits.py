"""`--max-ulp` and `--max-error` pass exactly when the figures of `stats` are within them."""

import math
from pathlib import Path
from shutil import copytree

import numpy as np
import pytest

import ulpmap
from made_up_runs import noisy_lanes, store
from support import DATA
from ulpmap import oracle
from ulpmap.analysis.check import judge, load_profile
from ulpmap.analysis.check.judging.exact_value import bits_at
from ulpmap.analysis.error_limit import ErrorLimit
from ulpmap.catalogue import Catalogue
from ulpmap.lanes import Lanes, Provenance
from ulpmap.oracle import Sample
from ulpmap.sweeps.kernel_sweep import KernelSweeper
from ulpmap.sweeps.tally import SweepTally

DEFINED = {"cube": "x**3 / 3"}
KERNELS = [
    *(("f32", name) for name in ("exp", "powf", "add", "ldexp", "unpackhalf", "cube")),
    *((dtype, name) for dtype in ("f16", "e4m3", "e5m2") for name in ("exp", "mul", "cast")),
    ("bf16", "cube"),
    ("e4m3", "cast_sat"),
]
EXP = {"kernels": ["exp"], "range": "1:1.001"}


def rounded_exp(x):
    return np.exp(x.astype(np.float64)).astype(np.float32)


def shaken_exp(x):
    """Up to two steps too high."""
    return (rounded_exp(x).view(np.uint32) + x.view(np.uint32) % 3).view(np.float32)


def shaken_hypot(x, y):
    with np.errstate(all="ignore"):
        right = np.hypot(x.astype(np.float64), y.astype(np.float64)).astype(np.float32)
    return np.where((right > 1) & (right < 2), np.nextafter(right, np.float32(3)), right)


def assert_decided_at_the_maxima(run):
    (row,) = ulpmap.stats(run).rows.to_dicts()
    assert not row["incomparable"]
    assert ulpmap.check(run, max_ulp=row["max_ulp"], max_error=row["max_error"])
    below = {"max_ulp": row["max_ulp"] - 1, "max_error": math.nextafter(row["max_error"], -1)}
    for name, limit in below.items():
        assert ulpmap.check(run, **{name: row[name]})
        if limit >= 0:
            (failed,) = ulpmap.check(run, **{name: limit}).rows.to_dicts()
            assert (failed["verdict"], bool(failed["worst_inputs"])) == ("fail", True)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "name"), KERNELS)
def test_a_run_passes_up_to_its_maxima_unless_a_lane_is_incomparable(dtype, name):
    kernel = Catalogue.of(dtype, DEFINED).named(name)
    lanes = noisy_lanes(kernel)
    run = store(lanes, dtype, DEFINED)
    violations = ulpmap.check(run, max_ulp=2**32).rows["violations"].item()
    assert violations == ulpmap.stats(run).rows["incomparable"].item() > 0
    sample = Sample.of(kernel, lanes.operand_bits, lanes.out_bits)
    kept = sample[kernel.dtype.is_nan(sample.out_bits) == kernel.dtype.is_nan(sample.right.bits)]
    assert_decided_at_the_maxima(
        store(Lanes.of(name, kept.operand_bits, kept.out_bits), dtype, DEFINED)
    )


@pytest.mark.parametrize(("dtype", "name"), KERNELS)
@pytest.mark.parametrize(
    "limit",
    [ErrorLimit(2), ErrorLimit(1, 1.2), *(ErrorLimit(max_error=e) for e in (0.3, 0.5, 1, 3e7))],
    ids=str,
)
def test_the_allowed_range_is_just_what_passes(dtype, name, limit):
    catalogue = Catalogue.of(dtype, DEFINED)
    kernel, profile = (
        catalogue.named(name),
        load_profile(limit, Provenance().with_catalogue(catalogue)),
    )
    operands, dtype = noisy_lanes(kernel).operand_bits, kernel.dtype
    right = oracle.reference(kernel, operands)
    operands = operands[:, right.defined & ~dtype.is_nan(right.bits)]
    first = judge(profile, Sample.of(kernel, operands, np.zeros_like(operands[0])))
    low, high = dtype.ordinal(first.low_bits), dtype.ordinal(first.high_bits)
    for steps in np.clip([low - 1, low, high, high + 1], -dtype.top, dtype.top):
        found = judge(profile, Sample.of(kernel, operands, bits_at(dtype, steps)))
        assert (found.violates == ((steps < low) | (steps > high))).all()


@pytest.mark.parametrize(
    ("lane", "limit", "status"),
    [
        (("sin", -0.0, 0.0), "--max-ulp=0", 0),
        (("sin", -0.0, 0.0), "--max-error=0", 0),
        (("cos", 0.0, 0x3F7FFFFF), "--max-ulp=1", 0),
        (("absf", 5, 0), "--max-ulp=4", 1),
        (("sqrt", -1.0, 0xFFC00001), "--max-ulp=0", 0),
        (("sqrt", -1.0, 0.0), "--max-ulp=1e12", 1),
        (("sin", 0x7F800001, 0.0), "--max-error=1e300", 1),
        (("rcp", 3.0, 0x3EAAAAAB), "--max-error=0.34", 0),
        (("rcp", 3.0, 0x3EAAAAAB), "--max-error=0.33", 1),
        (("exp", 1000.0, 0x7F7FFFFF), "--max-ulp=1", 0),
        (("exp", 1000.0, 0x7F7FFFFF), "--max-error=0.99", 1),
        (("bitcount", 1, 1), "--max-ulp=1", 1),
    ],
)
def test_single_lanes(cli, corpus, lane, limit, status):
    assert cli("check", corpus([lane]), limit).status == status


def test_an_integer_kernel_is_unjudged_and_says_so(cli, corpus):
    path = corpus([("bitcount", 1, 7), ("absf", 1.0, 1.0)])
    result = cli("check", path, "--max-ulp=0", "--format=json")
    assert result.status == 0
    assert "--profile exact" in result.by_kernel["bitcount"]["note"]
    assert cli("check", path, "--max-ulp=0", "--kernel=absf", "--kernel=bitcount").status == 1


@pytest.mark.parametrize(
    "command", [["run"], ["sweep", "--device=numpy"], ["check", "latest"], ["status"]]
)
def test_a_bad_limit_is_refused_before_anything_runs(cli, warehouse, command):
    for option in ("--max-ulp=nan", "--max-ulp=-1", "--max-error=inf", "--max-error=-0.5"):
        result = cli(*command, option)
        assert (result.status, "a finite number from 0" in result.err) == (2, True)
    assert cli(*command, "--max-ulp=1", "--profile=exact").status == 2
    assert not warehouse.exists()


def test_a_fraction_of_a_step_is_pointed_out(cli, corpus):
    result = cli("check", corpus([("rcp", 3.0, 0x3EAAAAAA)]), "--max-ulp=0.9")
    assert (result.status, "give --max-error" in result.err) == (1, True)
    assert "no float is near" in cli("check", corpus([("rcp", 3.0, 0.3)]), "--max-error=0.1").out


@pytest.mark.slow
def test_run_gates_the_figures_that_it_prints(cli):
    def wrong_past_four(x):
        with np.errstate(all="ignore"):
            return np.where(x > 4, x, rounded_exp(x))

    chosen = {"device": wrong_past_four, "kernels": ["expf"], "lanes": 2000, "max_ulp": 1}
    assert not ulpmap.run(**chosen)
    within = ulpmap.run(**chosen, range="-4:4")
    assert within
    assert within.check.rows["judged"].item() == within.stats.rows["lanes"].item()
    assert not ulpmap.run(**chosen, range="1.2345678:1.2345678")
    line = "run", "--device=numpy", "--kernel=sqrt", "--lanes=500"
    assert "PASSED" in cli(*line, "--max-error=0.5").out
    failed = cli(*line, "--max-error=0.4", "--format=json")
    assert (failed.status, failed.rows[0]["verdict"]) == (1, "fail")
    assert cli("status", "--device=numpy", "--max-error=0.5").status == 0
    (row,) = cli("status", "--device=numpy", "--max-error=0.4", "--format=json").rows
    assert "--max-error=0.4" in row["command"]


@pytest.mark.parametrize("name", ["warehouse-1", "warehouse-1-judged"])
def test_a_sweep_of_the_first_release_gets_a_verdict(name, tmp_path):

    copytree(DATA / name, tmp_path / "warehouse")
    (run,) = (run for run in ulpmap.runs() if run.sweep)
    floats = ulpmap.stats(run).rows.drop_nulls("max_ulp")
    assert ulpmap.check(run, max_ulp=floats["max_ulp"].max())


def test_a_stored_sweep_is_decided_by_its_maxima():
    run = ulpmap.sweep(device=shaken_exp, **EXP).run
    assert_decided_at_the_maxima(run)
    lanes = ulpmap.capture(device=shaken_exp, kernels=["exp"], every=EXP["range"])
    for limit, is_counted in [
        ({"max_ulp": 0}, True),
        ({"max_error": 0.5}, True),
        ({"max_ulp": 1}, False),
        ({"max_error": 0.9}, False),
    ]:
        (row,), (truth,) = (ulpmap.check(each, **limit).rows.to_dicts() for each in (run, lanes))
        assert (row["coverage"], row["judged"]) == ("range", truth["judged"])
        assert 0 < row["violations"] <= truth["violations"]
        assert (row["violations"] == truth["violations"]) == (row["note"] is None) == is_counted


@pytest.mark.parametrize(
    ("entry", "verdict"),
    [
        ("", "known_failure"),
        ("max_error = 2.5", "known_failure"),
        ("max_error = 2.1", "fail"),
        ("most_violations = 5", "fail"),
        ('inputs = ["1:1.0001"]', "fail"),
    ],
)
def test_known_failures_never_excuse_more_than_the_maxima_show(entry, verdict):
    Path("known.toml").write_text(f'[[failure]]\ndevice = "*"\nkernels = ["exp"]\n{entry}\n')
    run = ulpmap.sweep(device=shaken_exp, **EXP).run
    result = ulpmap.check(run, max_ulp=1, known_failures="known.toml", junit="out.xml")
    assert result.rows["verdict"].item() == verdict
    assert "max-ulp=1" in Path("out.xml").read_text()


@pytest.mark.slow
def test_a_search_is_not_run_again_and_its_pass_is_a_lower_bound(monkeypatch):
    monkeypatch.delattr(KernelSweeper, "rerun")
    chosen = {"device": shaken_hypot, "kernels": ["hypot"], "lanes": 60_000}
    passed = ulpmap.sweep(**chosen, max_ulp=2)
    assert passed
    (row,) = passed.verdicts.to_pylist()
    assert "lower bounds" in row["note"]
    assert ulpmap.check(passed.run, max_ulp=2).rows.to_dicts() == [row]
    assert "lower bounds" in ulpmap.check(passed.run, max_ulp=3).rows["note"].item()
    assert not ulpmap.sweep(**chosen, max_error=1)
    assert_decided_at_the_maxima(passed.run)


@pytest.mark.parametrize(
    "chosen",
    [
        {"kernels": ["sqrt"], "range": "1:1.001"},
        {"kernels": ["sqrt"], "dtype": "f16"},
        {"kernels": ["cast"], "dtype": "f16", "range": "1:1.02"},
    ],
)
def test_a_sweep_can_be_held_to_less_than_half_a_gap(chosen):
    assert ulpmap.sweep(device="numpy", max_error=0.5, **chosen)
    assert not ulpmap.sweep(device="numpy", max_error=0.4, **chosen)
    assert not ulpmap.sweep(device="numpy", max_error=0.4, max_ulp=3, **chosen)


SHAKEN = "as_float(as_uint(min(exp(x), 0x1.fffff0p127f)) + (as_uint(x) * 2654435761u >> 29))"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chosen", "within"),
    [
        ({"kernels": ["exp"], "expr": SHAKEN}, "88.7:88.75"),
        ({"kernels": ["exp"], "expr": SHAKEN}, "200:200.1"),
        ({"kernels": ["exp"], "expr": SHAKEN}, "-104:-103.9"),
        ({"kernels": ["exp"], "expr": SHAKEN}, "0x7f7ff000:inf"),
        ({"kernels": ["ln"], "expr": "-log(x)"}, "-1e-41:1e-41"),
        ({"define": DEFINED, "expr": "x * x * x * 0.3333333f"}, "1.44:1.4425"),
    ],
)
def test_a_device_counts_what_the_host_would(pocl, monkeypatch, chosen, within):
    on_host, judge_pending = [], SweepTally.judge_pending
    monkeypatch.setattr(
        SweepTally,
        "judge_pending",
        lambda tally, *rest: on_host.append(len(tally.pending)) or judge_pending(tally, *rest),
    )
    lanes = ulpmap.capture(device=pocl, every=within, **chosen)
    for limit in ({"max_ulp": 2}, {"max_error": 0.5}, {"max_error": 2.25}):
        on_host.clear()
        swept = ulpmap.sweep(device=pocl, range=within, **chosen, **limit)
        (expected,) = ulpmap.check(lanes, **limit).rows.to_dicts()
        assert swept.verdicts.to_pylist() == [expected | {"coverage": "range"}]
        assert swept.rows["judged_on"].to_pylist() == ["device"]
        assert sum(on_host) < expected["lanes"] / 10


@pytest.mark.parametrize("command", [ulpmap.run, ulpmap.sweep])
def test_a_pass_that_rests_on_a_saturated_overflow_says_so(command):
    def saturating(x):
        with np.errstate(over="ignore"):
            return np.minimum(rounded_exp(x), np.finfo(np.float32).max)

    inputs = {"every" if command is ulpmap.run else "range": "0x447a0000:0x447a0002"}  # From 1000.
    run = command(device=saturating, kernels=["exp"], **inputs).run
    (row,) = ulpmap.check(run, max_ulp=1).rows.to_dicts()
    assert row["verdict"] == "pass"
    assert row["note"].startswith("in 3 lanes only the output or only the reference is infinite")
    assert ulpmap.check(run, max_ulp=0).rows["note"].item() is None


def test_a_right_overflow_needs_no_note():
    run = store([("exp", 0x447A0000, 0x7F800000)])
    assert ulpmap.check(run, max_ulp=1).rows["note"].item() is None
