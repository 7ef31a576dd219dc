"""`stats`, `diff`, `behaviour` and the views, for narrow formats, casts and users' kernels."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import ulpmap
from made_up_runs import DEVICE, noisy_lanes, store
from support import ONE, bits, rows
from ulpmap import InputError
from ulpmap.analysis.coverage import coverages
from ulpmap.catalogue import Catalogue
from ulpmap.floats import FORMATS, INCOMPARABLE
from ulpmap.floats.distance import Class
from ulpmap.lanes import Lanes
from ulpmap.oracle import Sample, grading
from ulpmap.warehouse import RunWriter, Warehouse, sweep_facts
from ulpmap.warehouse.run import SweepSettings
from ulpmap.warehouse.run_batches import RunBatch

BF16_ONE, BF16_TWO = 0x3F80, 0x4000
SINC = "sinc=sin(x)/x"


def graded(kernel, lanes):
    sample = Sample.of(kernel, lanes.operand_bits, lanes.out_bits)
    sample = sample[sample.right.defined]
    return sample, grading.grades(sample)


@pytest.mark.slow
def test_every_table_has_what_numpy_gives_when_formats_and_definitions_are_mixed():
    made = []
    for number, dtype in enumerate([*FORMATS, "bf16"]):
        define = f"own=x * y + {number}"
        names = ("exp", "ldexp", "own", *["cast", "cast_sat"] * (dtype != "f32"))
        kernels = [Catalogue.of(dtype, define).named(name) for name in names]
        lanes = {kernel: noisy_lanes(kernel, number) for kernel in kernels}
        made.append((store(Lanes.concat([*lanes.values()]), dtype, define), lanes))
    with ulpmap.connect() as connection:
        views = ("kernel_stats", "binade_stats", "kernel_classes", "errors")
        tables = {view: connection.sql(f"FROM {view}").pl() for view in views}
    for run, lanes in made:
        stats = ulpmap.stats(run).rows
        by_class = ulpmap.stats(run, by="class").rows
        by_binade = ulpmap.stats(run, by="binade").rows
        assert tables["kernel_stats"].filter(run_id=run.run_id)[stats.columns].equals(stats)
        assert tables["binade_stats"].filter(run_id=run.run_id)[by_binade.columns].equals(by_binade)
        for kernel, its_lanes in lanes.items():
            found = {v: t.filter(run_id=run.run_id, kernel=kernel.name) for v, t in tables.items()}
            sample, grades = graded(kernel, its_lanes)
            comparable = grades.ulp != INCOMPARABLE
            row = found["kernel_stats"].row(0, named=True)
            assert (row["dtype"], row["definition"]) == (
                kernel.dtype.name, kernel.definition if kernel.is_users else None,
            )  # fmt: skip
            assert [row[name] for name in ("exact", "incomparable", "max_ulp", "max_error")] == [
                (grades.ulp == 0).sum(), (~comparable).sum(), grades.ulp.max(),
                grades.error[comparable].max(),
            ]  # fmt: skip
            errors = found["errors"].drop_nulls("ref_bits").sort("lane")
            np.testing.assert_equal(errors["error"].to_numpy(), grades.error)
            classes = Counter(list(Class)[place] for place in grades.classes)
            assert Counter(errors["class"]) == classes
            for table in (found["kernel_classes"], by_class.filter(kernel=kernel.name)):
                assert dict(table.select("class", "lanes").rows()) == classes
            operand, first = kernel.operand_dtype, sample.operand_bits[0]
            binades = operand.binade(first & operand.magnitude_mask) - operand.bias
            expected = Counter(zip(np.where(first & operand.sign, "-", "+"), binades, strict=True))
            parts = found["binade_stats"].select("sign", "binade", "lanes").rows()
            assert {(sign, binade): count for sign, binade, count in parts} == expected


def test_an_overflow_in_e4m3_has_two_right_results_but_a_casts_has_one(tmp_path):
    big, nan, largest = 0x60, 0x7F, 0x7E  # 32, NaN and 448.
    casts = [(name, bits(1e3), out) for name in ("cast", "cast_sat") for out in (nan, largest)]
    run = store([("exp", big, nan), ("exp", big + 1, largest), *casts], "e4m3")
    found = ulpmap.stats(run).rows.select("kernel", "exact", "incomparable", "max_error")
    assert sorted(found.rows()) == [("cast", 1, 1, 0), ("cast_sat", 1, 1, 0), ("exp", 2, 0, 0)]
    assert ulpmap.diff(run).rows["kernel"].to_list() == ["cast", "cast_sat"]
    assert rows("SELECT class, ulp, error FROM errors WHERE kernel = 'exp'") == [("same", 0, 0)] * 2
    assert rows("SELECT max(grade) FROM graded_lanes WHERE kernel = 'exp'") == [(0,)]
    ulpmap.ref(run, tmp_path / "right.parquet")
    against = ulpmap.stats(run, tmp_path / "right.parquet", kernels=["exp"]).rows
    assert against.select("exact", "max_error").rows() == [(2, 0)]


@pytest.mark.slow
def test_a_reference_file_takes_either_right_overflow_but_a_device_does_not(tmp_path):
    big, nan, largest = 0x60, 0x7F, 0x7E
    outputs = [nan, largest, largest - 1]
    lanes = [("exp", big + n, out) for n, out in enumerate(outputs)]
    run = store([*lanes, ("exp", 0, nan), ("cast_sat", bits(1e3), nan)], "e4m3")
    ulpmap.ref(run, tmp_path / "right.parquet")
    right = ulpmap.ingest(tmp_path / "right.parquet")[0].run
    wrong = [("cast_sat", [bits(1e3)]), ("exp", [0]), ("exp", [big + 2])]
    for a, b in ((run, right), (right, run)):
        assert ulpmap.diff(a, b).rows.select("kernel", "inputs").rows() == wrong
        assert rows(f"SELECT kernel, inputs FROM diff('{a.run_id}', '{b.run_id}')") == wrong
    one, other = (store([("exp", big, out)], "e4m3") for out in (nan, largest))
    assert ulpmap.diff(one, other).differences == 1
    assert len(rows(f"FROM diff('{one.run_id}', '{other.run_id}')")) == 1


def test_a_run_is_exhaustive_only_if_it_has_every_input():
    every = [("absf", x, x & 0x7F) for x in range(256)]
    repeated = [("sqrt", min(x, 254), 0) for x in range(256)]
    run = store([*every, *repeated], "e5m2")
    expected = [("absf", "exhaustive"), ("sqrt", "sample")]
    checked = ulpmap.check(run, max_ulp=0).rows
    assert sorted(checked.select("kernel", "coverage").rows()) == expected
    for view in ("kernel_stats", "binade_stats", "verdicts"):
        assert rows(f"SELECT DISTINCT kernel, coverage FROM {view} ORDER BY ALL") == expected


@pytest.mark.parametrize(("last", "coverage"), [(2**32 - 1, "exhaustive"), (255, "sample")])
def test_every_input_of_ldexp_has_each_exponent_of_8_bits(last, coverage):
    x, n = np.indices((256, 256)).reshape(2, -1)
    operand_bits = np.stack([x, n.astype(np.int8)]).astype(np.uint32)
    operand_bits[1, -1] = last
    run = store(Lanes.of("ldexp", operand_bits, operand_bits[0]), "e5m2")
    assert coverages(RunBatch([run])) == [{"ldexp": coverage}]


def test_a_sweep_that_kept_every_lane_can_be_measured_over_a_range():
    options = {"device": "numpy", "kernels": ["sqrt"], "dtype": "f16"}
    swept, sampled = ulpmap.sweep(**options).run, ulpmap.capture(**options)
    found = ulpmap.stats(swept, range="1:2").rows
    assert found["lanes"].item() == 1025
    assert found.equals(ulpmap.stats(sampled, range="1:2").rows)
    assert ulpmap.stats(sampled, swept).rows["exact"].item() == 2**16


def test_a_range_is_in_each_operands_own_format_and_ignores_an_integer():
    inside = [("ldexp", BF16_ONE, 2**32 - 1, 0x3F00), ("cast", bits(1.001), BF16_ONE)]
    outside = [("ldexp", BF16_TWO, 1, 0x4080), ("cast", bits(1.003), BF16_ONE)]
    pairs = [("add", BF16_ONE, BF16_ONE, BF16_TWO), ("add", BF16_ONE, BF16_ONE + 1, BF16_TWO)]
    result = ulpmap.stats(store([*inside, *outside, *pairs], "bf16"), range="0.999:1.002")
    assert result.rows.select("lanes", "exact", "dtype").rows() == [(1, 1, "bf16")] * 3


def test_the_table_shows_each_value_in_its_own_format(cli):
    lanes = [("ldexp", 0x3E00, 2**32 - 1, 0x3A01), ("cast", bits(2.5), 0x4101), ("own", 0x3C00, 0)]
    shown = cli("stats", store(lanes, "f16", "own=3*x").run_id).out
    for text in ("f16", "0x3e00 1.5", "0xffffffff -1", "0x3a00 0.75", "0x40200000 2.5", "0x4200 3"):
        assert text in shown


def test_lanes_with_no_reference_are_counted():
    run = store([("sinc", 0, BF16_ONE), ("sinc", 1, BF16_ONE)], "bf16", SINC)
    assert ulpmap.stats(run).skipped == {"with no reference": {"sinc": 1}}
    assert ulpmap.diff(run).skipped == ("1 lane with no reference (sinc)",)


def test_a_sweeps_lanes_with_no_reference_are_counted(warehouse):
    measures = {"lanes": 250, "exact": 250, "diverged": 0, "incomparable": 0, "max_ulp": 0}
    totals = {"kernel": "sinc", "classes": [250, 0, 0, 0, 0, 0, 0], **measures}
    block = {"kernel": "sinc", "lanes": 256, "checksum": 0}
    with RunWriter(Warehouse(warehouse)) as writer:
        writer.add(Lanes.of("sinc", np.array([[0, 1]], np.uint32), np.full(2, 0x3C, np.uint32)))
        writer.attach("sweep_stats", pa.Table.from_pylist([totals], sweep_facts.STATS))
        writer.attach("sweep_blocks", pa.Table.from_pylist([block], sweep_facts.BLOCKS))
        stated = DEVICE.with_catalogue(Catalogue.of("e5m2", SINC))
        run = writer.commit(stated, SweepSettings(None, "adjacent", 0, None, 1))
    assert ulpmap.stats(run).skipped == {"with no reference": {"sinc": 6}}
    assert ulpmap.diff(run).skipped == ("6 lanes with no reference (sinc)",)


def sql_diff(left, right):
    return ulpmap.sql(f"FROM diff('{left.run_id}', '{right.run_id}')")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f16", "e4m3"])
def test_two_runs_differ_alike_in_python_and_in_sql(dtype):
    kernels = [Catalogue.of(dtype, "own=x*x").named(name) for name in ("mul", "own")]
    lanes = Lanes.concat([noisy_lanes(kernel) for kernel in kernels])
    other = Lanes(**vars(lanes) | {"out_bits": np.roll(lanes.out_bits, 1)})
    left, right = (store(each, dtype, "own=x*x") for each in (lanes, other))
    assert ulpmap.diff(left, right).rows.rows() == sql_diff(left, right).rows()


@pytest.mark.slow
@pytest.mark.parametrize("compare", [ulpmap.stats, ulpmap.diff, sql_diff])
def test_equal_bits_of_other_functions_are_not_compared(compare):
    lanes = [("silu", 0, 0), ("sin", 0, 0)]
    f16, bf16 = store(lanes, "f16"), store(lanes, "bf16")
    first, second = (store(lanes, "f16", f"silu={text}") for text in ("x", "2*x"))
    with pytest.raises(InputError, match=r"expected runs of one dtype; found b?f16 and b?f16"):
        compare(f16, bf16)
    for pair in ((first, second), (f16, first)):
        with pytest.raises(InputError, match="expected one definition of silu in both runs"):
            compare(*pair)
    if compare is not sql_diff:
        compare(first, second, kernels=["sin"])


def test_only_shipped_float32_kernels_have_traits():
    narrow = store([("sin", 1, 0)], "bf16")
    defined = store([("silu", 1, 0), ("sin", 1, 1)], define="silu=x")
    with pytest.raises(InputError, match="expected a run of f32"):
        ulpmap.behaviour(narrow)
    with pytest.raises(InputError, match="only shipped kernels have traits"):
        ulpmap.behaviour(defined, kernels=["silu"])
    assert "silu" not in ulpmap.behaviour(defined).rows["kernel"]
    found = rows("SELECT DISTINCT run_id, kernel FROM behaviour WHERE lanes > 0")
    assert found == [(defined.run_id, "sin")]


def test_the_integer_of_ldexp_is_neither_a_subnormal_nor_a_nan():
    run = store([("ldexp", ONE, 3, ONE), ("ldexp", ONE, 2**32 - 2, 0x7FC00000)])
    found = dict(ulpmap.behaviour(run, kernels=["ldexp"]).rows.select("trait", "finding").rows())
    assert found["subnormal_operands"] == found["nan_payload"] == "not determined"
    assert (found["accuracy"], found["nan_made"]) == ("approximate", "0x7fc00000")


@pytest.mark.parametrize(
    "call",
    [
        "ulp(0, 128, 'e5m2')",
        "if('--' = '', 1, ulp(0, 128, 'e5m2'))",
        "(FROM query('SELECT u' || 'lp(0, 128, ''e5m2'')'))",
    ],
)
def test_a_query_may_name_a_format_that_no_run_has(call):
    store([("sin", 0, 0)])
    assert rows(f"SELECT {call}\nFROM errors") == [(0,)]
