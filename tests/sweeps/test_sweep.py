"""Whole sweeps on the embedded PoCL."""

import dataclasses
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import DATA, command
from ulpmap import corpus, oracle
from ulpmap.backends.opencl import sweeper
from ulpmap.backends.sweep_device import DeviceSweeper
from ulpmap.backends.sweep_protocol import Kind
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import blocks
from ulpmap.lanes import Lanes, Provenance
from ulpmap.sweeps import checkpoint, shards
from ulpmap.sweeps.tables.table import Table

FAST_MATH = "-cl-fast-relaxed-math -cl-denorms-are-zero"


def around(bits, steps_each_way=70_000):
    low, high = sorted([bits - steps_each_way, bits + steps_each_way], reverse=bits >= 2**31)
    return f"{low:#010x}:{high:#010x}"


def hard_case(kernel):
    rows = (line.split(",") for line in (DATA / "hard-to-round.csv").read_text().splitlines())
    return [int(operand, 16) for name, operand, _ in rows if name == kernel][2]


def captured(kernel, operands, **variant):
    """The same operands, lane by lane."""
    lanes = Lanes.of(kernel, operands, np.zeros_like(operands[0]))
    corpus.write(Path("in.parquet"), "in.parquet", Provenance(), [lanes])
    return ulpmap.capture(inputs="in.parquet", **variant)


def operands_of(chosen, arity):
    offsets = [np.arange(block["first"], block["last"] + 1, dtype=np.uint32) for block in chosen]
    return blocks.operands(np.repeat(chosen, blocks.sizes(chosen)), np.concatenate(offsets), arity)


def assert_same_statistics(swept, sampled):
    for by in (None, "binade"):
        expected = ulpmap.stats(sampled, by=by).rows.to_dicts()
        only_of_sweeps = "coverage", "judged_on", "backward_steps", "backward_inputs"
        assert ulpmap.stats(swept, by=by).rows.drop(only_of_sweeps).to_dicts() == expected
    found, expected = (ulpmap.stats(run, by="class").rows for run in (swept, sampled))
    assert sorted(found.rows()) == sorted(expected.select(found.columns).rows())


def judged_on():
    runs = ulpmap.sql("SELECT DISTINCT run_id FROM sweep_blocks")["run_id"]
    return [place for run in runs for place in ulpmap.stats(run).rows["judged_on"]]


def figures(swept):
    return swept.rows.drop_columns("judged_on")


def in_own_process(*arguments):
    """The rows that a command prints. Only a new process sees Rusticl."""
    return json.loads(subprocess.check_output(command(*arguments, "--format=json")))


HARD_RANGES = [
    ("sin", around(hard_case("sin")), ""),
    ("sin", around(0x7F000000), ""),
    ("sin", "-0x1p-133:0x1p-132", FAST_MATH),
    ("exp", around(hard_case("exp")), ""),
    ("exp", around(0x2B800000), ""),  # Every error is within a few float64 steps of the rest.
    ("exp", around(0x42B17218), ""),  # It overflows.
    ("exp", around(0xC2AEAC50), FAST_MATH),  # It turns subnormal.
    ("ln", around(hard_case("ln")), FAST_MATH),
    ("ln", around(0x3F800000), ""),
    ("ln", "-0x1p-133:0x1p-132", FAST_MATH),  # NaNs, infinities and flushed operands.
    ("tanh", around(0x41900000), ""),  # PoCL stays one step under 1, where the gap changes.
    ("tanh", "0x7f7f0000:inf", ""),
    ("ftz", around(0x01000000), ""),  # Exact ties.
    ("sin", around(0x40490FDB), ""),  # A zero of the function.
    ("cos", around(0x6F79BE45), ""),  # The float that is nearest to a multiple of pi / 2.
    ("tan", around(0x3FC90FDB), ""),  # A pole.
    ("tan", around(0xDF000000), FAST_MATH),
    ("floor", around(0x43800000), ""),
]


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "within", "options"), HARD_RANGES)
def test_a_sweep_equals_the_lane_by_lane_path(pocl, kernel, within, options):
    variant = {"device": pocl, "options": options}
    swept = ulpmap.sweep(kernels=[kernel], range=within, **variant).run
    assert_same_statistics(swept, ulpmap.capture(kernels=[kernel], every=within, **variant))
    assert judged_on() == ["device"]


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "within"), [case[:2] for case in HARD_RANGES])
def test_so_does_a_sweep_in_wgsl(llvmpipe, kernel, within):
    swept = ulpmap.sweep(device=llvmpipe, kernels=[kernel], range=within).run
    assert_same_statistics(swept, ulpmap.capture(device=llvmpipe, kernels=[kernel], every=within))
    assert judged_on() == ["device"]


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "within", "options"), HARD_RANGES)
def test_so_does_a_sweep_on_a_device_without_float64(rusticl, kernel, within, options):
    asked = f"--device={rusticl}", f"--kernel={kernel}", f"--options={options}"
    in_own_process("sweep", *asked, f"--range={within}")
    subprocess.run(command("capture", *asked, f"--every={within}"), check=True)
    swept, sampled = ulpmap.sql("SELECT run_id FROM runs ORDER BY captured_at")["run_id"]
    assert_same_statistics(swept, sampled)
    assert judged_on() == ["device"]


@pytest.mark.slow
@pytest.mark.parametrize("device", ["pocl", "llvmpipe"])
@pytest.mark.parametrize(("width", "order"), [(3, "adjacent"), (3, "mixed"), (8, "adjacent")])
def test_so_does_a_sweep_of_vectors(request, device, width, order):
    width = min(width, 4) if device == "llvmpipe" else width
    asked = {"device": request.getfixturevalue(device), "kernels": ["exp"], "width": width}
    swept = ulpmap.sweep(range=around(0x3F800000), order=order, **asked).run
    assert_same_statistics(swept, ulpmap.capture(every=around(0x3F800000), **asked))
    assert judged_on() == ["device"]


@pytest.mark.slow
@pytest.mark.parametrize(("device", "lanes"), [("pocl", 16_684), ("numpy", 16_684), ("pocl", 9)])
def test_so_does_a_search_which_is_a_lower_bound(request, cli, device, lanes):
    device = request.getfixturevalue(device) if device == "pocl" else device
    swept = ulpmap.sweep(device=device, kernels=["fmaf"], lanes=lanes, seed=5, search="random").run
    sample = ulpmap.capture(device=device, kernels=["fmaf"], seed=5)
    operands = np.hstack([batch.operand_bits for batch in sample.batches()])
    searched = operands_of(blocks.search(lanes, 5), 3)[:, sample.lanes :]
    assert_same_statistics(swept, captured("fmaf", np.hstack([operands, searched]), device=device))
    assert ulpmap.stats(swept).rows["lanes"].item() == max(lanes, 16_384)
    assert "lower bounds" in cli("stats", swept.run_id).out


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [100, 100_000])
def test_a_search_tries_the_special_operands(pocl, lanes):
    def search(at_origin):
        return ulpmap.sweep(
            device=pocl, kernels=["add"], lanes=lanes, profile="opencl-full", search="random",
            expr=f"x == 0 && y == 0 ? {at_origin} : x + y",
        )  # fmt: skip

    right, wrong = search("x + y"), search("NAN")
    assert (right.objections, wrong.objections) == ((), ("failing kernels: add",))
    (row,) = wrong.verdicts.to_pylist()
    assert (row["lanes"], row["violations"], row["worst_inputs"]) == (max(lanes, 16_384), 4, [0, 0])
    assert ulpmap.diff(right.run, wrong.run).differences == 1


@pytest.mark.parametrize(
    ("kernel", "right", "operand"),
    [("absf", "fabs(x)", 0x3F8ABCDE), ("exp", "(float)exp((double)x)", 0x3F812345)],
)
def test_one_wrong_input_is_caught_and_named(pocl, kernel, right, operand):
    planted = f"as_float(as_uint({right}) + (as_uint(x) == {operand}u))"
    (row,) = ulpmap.sweep(
        device=pocl, kernels=[kernel], expr=planted, range="1:1.3"
    ).rows.to_pylist()
    assert (row["diverged"], row["worst_inputs"]) == (1, [operand])
    assert ulpmap.diff("latest").rows["inputs"].to_list() == [[operand]]


@pytest.mark.slow
def test_so_it_is_in_wgsl(llvmpipe):
    planted = "bitcast<f32>(bitcast<u32>(abs(x)) + u32(bitcast<u32>(x) == 0x3f8abcdeu))"
    swept = ulpmap.sweep(device=llvmpipe, kernels=["absf"], expr=planted, range="1:1.3")
    (row,) = swept.rows.to_pylist()
    assert (row["diverged"], row["worst_inputs"], row["judged_on"]) == (1, [0x3F8ABCDE], "device")


@pytest.mark.slow
def test_so_it_is_without_float64(rusticl):
    planted = "as_float(as_uint(fabs(x)) + (as_uint(x) == 0x3f8abcdeu))"
    asked = f"--device={rusticl}", "--kernel=absf", f"--expr={planted}", "--range=1:1.3"
    (row,) = in_own_process("sweep", *asked)
    assert (row["diverged"], row["worst_inputs"], row["judged_on"]) == (1, ["0x3f8abcde"], "device")


@pytest.mark.slow
def test_an_integer_kernel_is_counted_but_has_no_distance(pocl, cli):
    planted = "popcount(x) + (x == 0x3f800007u)"
    result = cli(
        "sweep",
        f"--device={pocl}",
        "--kernel=bitcount",
        "--expr",
        planted,
        "--range=1:1.1",
        "--format=json",
    )
    (row,) = result.rows
    assert (row["diverged"], row["max_ulp"], row["worst_inputs"]) == (1, None, ["0x3f800007"])
    assert ulpmap.sql("FROM kernel_stats").is_empty()


@pytest.mark.slow
def test_the_cross_lane_sin_fault_needs_mixed_magnitudes(pocl):
    def max_ulp(order):
        swept = ulpmap.sweep(device=pocl, kernels=["sin"], width=4, range="1e-3:1e9", order=order)
        assert swept.run.sweep.order == order
        return swept.rows["max_ulp"][0].as_py()

    assert max_ulp("mixed") > 100_000
    assert max_ulp("adjacent") <= 2


@pytest.mark.parametrize("within", ["1:1.01", "1:2"])
def test_mixed_lanes_share_no_low_bits_even_in_one_block(pocl, within):
    leaking = "as_float4((as_uint4(x) & ~0xfffu) | (as_uint4(x).xxxx & 0xfffu))"
    swept = ulpmap.sweep(device=pocl, kernels=["absf"], expr=leaking, width=4, range=within)
    (row,) = swept.rows.to_pylist()
    assert row["diverged"] / row["lanes"] == pytest.approx(3 / 4, abs=0.05)


EXP = {"kernels": ["exp"], "range": "1:1.3"}


def assert_caught(device, plant, caught_by, caplog, **asked):
    honest = ulpmap.sweep(device=device, **asked)
    plant()
    fallen_back = ulpmap.sweep(device=device, **asked)
    assert caught_by in caplog.text
    assert sorted(judged_on()) == ["device", "host"]
    assert figures(fallen_back) == figures(honest)
    assert ulpmap.diff(honest.run, fallen_back.run).differences == 0


@pytest.mark.slow
@pytest.mark.parametrize("device", ["pocl", "llvmpipe"])
@pytest.mark.parametrize("error", [1 << 37, 1 << 17], ids=["a gap", "a millionth of a gap"])
def test_a_wrong_table_is_caught_and_the_host_judges(request, device, plant_table, caplog, error):
    def spoil(table):
        piece = table.pieces[np.searchsorted(table.pieces["last"], 0x3F900000)]
        terms = table.words[piece["record"] + 2]
        table.words[piece["record"] + 1 + 2 * terms :][:2].view(np.int64)[0] += error

    device, asked = request.getfixturevalue(device), EXP | {"range": "1.125:1.13"}
    assert_caught(device, lambda: plant_table(spoil), "failed its audit", caplog, **asked)


def test_so_is_a_table_with_one_wrong_entry(pocl, plant_one_wrong_reference, caplog):
    plant = partial(plant_one_wrong_reference, 0x3F812345)
    assert_caught(pocl, plant, "does not confirm", caplog, **EXP)


def test_so_is_a_wrong_formula(pocl, monkeypatch, caplog):
    plant = partial(monkeypatch.setitem, vars(CATALOGUE["exp"]), "formula", "exp2(x)")
    assert_caught(pocl, plant, "failed its audit", caplog, **EXP)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [
        "convert_doubleN(atan2(convert_floatN(a), convert_floatN(b)))",
        "atan2(a, b) * (1.0 + 0x1p-40)",
        "isnan(a) ? (doubleN)0.0 : atan2(a, b)",
    ],
)
def test_so_is_bad_float64_in_a_search(pocl, plant_code, caplog, fault):
    plant = partial(plant_code, "atan2", float64=fault)
    assert_caught(
        pocl, plant, "failed its audit", caplog, kernels=["atan2"], lanes=30_000, search="fresh"
    )


@pytest.mark.slow
def test_without_float64_only_a_search_is_judged_on_the_host(pocl, monkeypatch, caplog):
    asked = {"device": pocl, "kernels": ["hypot"], "lanes": 30_000, "width": 3}
    expected = figures(ulpmap.sweep(**asked))
    monkeypatch.setattr(sweeper, "has_float64", lambda device: False)
    assert ulpmap.sweep(device=pocl, **EXP)
    assert "on the host" not in caplog.text
    assert figures(ulpmap.sweep(**asked)) == expected
    assert "needs float64" in caplog.text


@pytest.mark.slow
def test_a_full_buffer_of_undecided_lanes_means_another_pass(pocl, plant_table, monkeypatch):
    expected = ulpmap.sweep(device=pocl, **EXP).rows
    outcomes = []
    deferred = DeviceSweeper._deferred

    def watched(*arguments):
        outcomes.append(deferred(*arguments))
        return outcomes[-1]

    def leave_all_to_the_host(table):
        table.pieces["kind"] = Kind.UNKNOWN

    monkeypatch.setattr(DeviceSweeper, "_deferred", watched)
    # Otherwise the host would take these blocks whole, and the device would defer no lane.
    monkeypatch.setattr(Table, "has_large_holes", lambda _, bases: np.zeros(len(bases), bool))
    plant_table(leave_all_to_the_host)
    assert ulpmap.sweep(device=pocl, **EXP).rows == expected
    assert any(outcome is None for outcome in outcomes)


@pytest.mark.slow
def test_an_interrupted_sweep_is_not_shown_and_resumes(pocl, cli, monkeypatch, warehouse):
    asked = (
        "sweep",
        f"--device={pocl}",
        "--kernel=ln",
        "--kernel=exp",
        "--range=1:16",
        "--format=json",
    )
    expected = cli(*asked, "--warehouse=elsewhere").rows
    steps = []

    @contextmanager
    def interrupting(total):
        def advance(label, lanes):
            steps.append(lanes)
            if sum(steps) > total * 0.8:
                raise KeyboardInterrupt

        yield advance

    with monkeypatch.context() as patched:
        patched.setattr(checkpoint, "_INTERVAL_S", 0)
        patched.setattr(shards, "progress", interrupting)
        assert cli(*asked).status == 130
    assert ulpmap.sql("FROM runs").is_empty()
    assert "resuming" not in cli(*asked, "--options=-cl-mad-enable").err

    resumed = cli(*asked)
    assert resumed.rows == expected
    assert "resuming ln: 33,554,433" in resumed.err
    assert "resuming exp" in resumed.err
    assert not list(warehouse.glob("unfinished/*"))


def test_a_checkpoint_depends_on_its_own_kernel_and_on_no_other(monkeypatch, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    def resumed(*kernels):
        """Sweep, and stop just before the run is stored. Return the kernels that resumed."""
        caplog.clear()
        with pytest.raises(KeyboardInterrupt):
            ulpmap.sweep(device="numpy", kernels=kernels, range="1:1.001")
        return [name for name in kernels if f"resuming {name}:" in caplog.text]

    caplog.set_level("INFO", "ulpmap")
    monkeypatch.setattr(checkpoint, "_INTERVAL_S", 0)
    monkeypatch.setattr("ulpmap.warehouse.RunWriter.commit", interrupt)
    assert resumed("exp", "ln") == []
    assert resumed("sin", "exp", "ln") == ["exp", "ln"]
    monkeypatch.setitem(vars(CATALOGUE["ln"]), "version", CATALOGUE["ln"].version + 1)
    assert resumed("sin", "exp", "ln") == ["sin", "exp"]


@pytest.mark.slow
def test_kernels_with_the_same_source_do_not_share_a_checkpoint(llvmpipe, monkeypatch):
    """In WGSL, the source of an expression does not name its kernel."""

    def interrupt(*_):
        raise KeyboardInterrupt

    asked = {"device": llvmpipe, "expr": "x", "range": "1:1.001"}
    expected = ulpmap.sweep(kernels=["tan"], **asked).rows
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(checkpoint, "_INTERVAL_S", 0)
        patched.setattr("ulpmap.warehouse.RunWriter.commit", interrupt)
        ulpmap.sweep(kernels=["sin"], **asked)
    assert ulpmap.sweep(kernels=["tan"], **asked).rows == expected


@pytest.mark.slow
def test_two_sweeps_are_compared_block_by_block(pocl, cli):
    def sweep(expr, within="1:2"):
        return ulpmap.sweep(device=pocl, kernels=["absf"], expr=expr, range=within).run.run_id

    golden = sweep("fabs(x)")
    assert cli("diff", golden, sweep("x")).status == 0
    for changed in ("x == 1.3f ? -x : x", "x >= 1.25f && x < 1.375f ? -x : x"):
        result = cli("diff", golden, sweep(changed), "--format=json")
        assert result.status == 1
        assert [(row["first_bits"], row["last_bits"]) for row in result.rows] == [
            ("0x3fa00000", "0x3fafffff")
        ]
    shorter = sweep("x", "1:0x3f9fffff")
    assert (
        cli("diff", golden, shorter).status,
        cli("diff", golden, shorter, "--common").status,
    ) == (1, 0)


@pytest.mark.slow
def test_sweeps_say_what_they_could_not_compare(pocl, cli):
    def sweep(kernel, **extent):
        return ulpmap.sweep(device=pocl, kernels=[kernel], **extent).run.run_id

    sides = sweep("absf", range="1:2"), sweep("absf", range="1:1.9")
    assert "not compared: 209,716 shared inputs" in cli("diff", *sides).out
    common = cli("diff", *sides, "--common")
    assert (common.status, "left out 209,716 shared inputs" in common.err) == (2, True)
    assert cli("diff", sweep("add", lanes=9), sweep("add", lanes=9, seed=1)).status == 2


def test_a_sweep_is_in_the_tables_with_its_coverage(pocl, cli, monkeypatch):
    swept = ulpmap.sweep(device=pocl, kernels=["exp"], range="1:3")
    (row,) = figures(swept).drop_columns(["backward_steps", "backward_inputs"]).to_pylist()
    in_sql = ulpmap.sql("SELECT * EXCLUDE run_id FROM kernel_stats").to_dicts()
    assert in_sql == [row | {"dtype": "f32", "definition": None}]
    assert ulpmap.sql("SELECT binade, coverage FROM binade_stats").rows() == [
        (0, "range"),
        (1, "range"),
    ]

    def total(source):
        return ulpmap.sql(f"SELECT sum(lanes) FROM {source}").item()

    assert (
        total("sweep_blocks") == total("sweep_classes") == total("sweep_histogram") == row["lanes"]
    )
    assert total("sweep_histogram WHERE error_up_to > 0.5") == row["diverged"]
    assert cli("stats", "latest", "--range=1:2").status == 2

    cli("export", "latest", "-o", "kept.obs")
    (kept,) = ulpmap.stats("kept.obs").rows.to_dicts()
    assert (kept["lanes"], kept["worst_inputs"]) == (2, row["worst_inputs"])

    monkeypatch.setattr(oracle, "VERSION", oracle.VERSION + 1)
    assert ulpmap.sql("SELECT older_oracle FROM runs").item()
    assert "sweep again" in cli("stats", "latest").err


def test_a_difference_that_no_kept_lane_shows_still_fails_a_diff(pocl, cli):
    ulpmap.sweep(device=pocl, kernels=["floor"], expr="x == 0.3f ? -0.0f : 0.0f", range="0.25:0.4")
    result = cli("diff", "latest")
    assert (result.status, "zero_sign" in result.out) == (1, True)


def test_a_device_that_loses_lanes_is_a_failure(pocl, cli, monkeypatch):
    launch = DeviceSweeper.launch

    def lossy(*arguments):
        found = launch(*arguments)()
        return lambda: dataclasses.replace(found, counts=found.counts // 2)

    monkeypatch.setattr(DeviceSweeper, "launch", lossy)
    result = cli("sweep", f"--device={pocl}", "--kernel=exp", "--range=1:1.3")
    assert (result.status, "every lane" in result.err) == (3, True)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kernel", ["sqrt", "add", "fmod"])
def test_numpy_has_nothing_to_warn_of(kernel):
    extent = {"range": "3.999:4.001"} if kernel == "sqrt" else {"lanes": 9}
    assert ulpmap.sweep(device="numpy", kernels=[kernel], **extent)


@pytest.mark.slow
def test_ctrl_c_in_a_sweep_of_the_users_code_says_how_to_carry_on(pocl, warehouse):
    asked = command("sweep", f"--device={pocl}", "--kernel=sin", "--expr=sin(x)")
    with subprocess.Popen(
        asked, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as sweep:
        while sweep.poll() is None and not list(warehouse.glob("unfinished/[!.]*")):
            time.sleep(0.05)
        os.killpg(sweep.pid, signal.SIGINT)
        printed = sweep.stderr.read()
    assert (sweep.returncode, "Traceback" in printed) == (130, False)
    assert "the same command will carry on" in printed
