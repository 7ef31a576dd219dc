"""`history` and `status` compare only runs of one format, and kernels of one definition."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

import ulpmap
from made_up_runs import DEVICE, store
from support import rows
from ulpmap import InputError
from ulpmap.catalogue import Catalogue
from ulpmap.warehouse import Warehouse, index
from ulpmap.warehouse.failures import Failure


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def test_sql_names_each_variant_as_python_does():
    define = {"b": "x + 1", "a": "1 if x < 0 else 2", "a_2": "x"}
    runs = [
        store([("sin", 0, 0)]),
        store([("sin", 0, 0)], "bf16", computed_in="f32"),
        store([(name, 0, 0) for name in define], "e4m3", define),
    ]
    assert dict(rows("SELECT run_id, variant FROM appearances")) == {
        run.run_id: run.variant for run in runs
    }
    assert rows("SELECT dtype, computed_in, cardinality(definitions) FROM runs") == [
        ("f32", None, 0), ("bf16", "f32", 0), ("e4m3", None, 3),
    ]  # fmt: skip
    assert rows("SELECT dtype, definition FROM run_kernels WHERE kernel = 'b'") == [
        ("e4m3", "x + 1")
    ]


@pytest.mark.slow
def test_devices_are_compared_only_on_the_same_function():
    for device in "AB":
        store([("silu", 0x3C00, 0x39D9), ("sin", 0, 0)], "f16", device=device)
    other_type = store([("silu", 0x3C00, 0x3B80), ("sin", 0, 0)], "bf16", device="C")
    store([("silu", 0x3C00, 0x3C00), ("sin", 0, 0)], "f16", "silu=x", device="D")
    pairs = ulpmap.history("agreement").select("device", "other_device", "common", "agree")
    assert pairs.rows() == [("A", "B", 2, True), ("A", "D", 1, True), ("B", "D", 1, True)]
    assert ulpmap.history("odd_one_out").is_empty()
    groups = ulpmap.history("agreement_groups").select("devices", "differing_kernels")
    assert groups.rows() == [(["A", "B"], []), (["C"], []), (["D"], ["silu"])]
    ranked = ulpmap.history("across_devices", kernels=["silu"]).select("dtype", "definition")
    assert ranked.rows() == [("bf16", None), ("f16", None), ("f16", None), ("f16", "x")]

    with pytest.raises(InputError, match=r"expected runs of one dtype.*--dtype"):
        ulpmap.history("across_devices", baseline=other_type)
    assert len(ulpmap.history("across_devices", baseline=other_type, dtype="bf16")) == 2
    with pytest.raises(InputError, match="expected one definition of silu"):
        ulpmap.history("across_devices", baseline="latest", dtype="f16")
    assert len(ulpmap.history("across_devices", baseline="latest", dtype="f16", kernels="sin")) == 3
    with pytest.raises(InputError, match="another dtype or definition than the baseline"):
        ulpmap.sql(f"SET VARIABLE baseline = '{other_type.run_id}'; FROM across_devices")


def test_one_timeline_of_each_format_is_nothing_to_compare():
    store([("sin", 0, 0)], "f16"), store([("sin", 0, 0)], "bf16")
    with pytest.raises(InputError, match="only one host, device and variant of each dtype"):
        ulpmap.history("agreement")


@pytest.mark.slow
def test_one_change_of_bits_is_judged_in_each_format():
    # The square root of 0x4400 is 0x4000 in f16, and 0x41b5 in bf16.
    for dtype in ("f16", "bf16"):
        for number, out in enumerate((0x4000, 0x41B5), start=1):
            store([("sqrt", 0x4400, out)], dtype, host="h", captured_at=day(number))
    found = ulpmap.history("regressions").select("variant", "verdict").rows()
    assert found == [("cuda, bf16", "fix"), ("cuda, f16", "regression")]
    status = ulpmap.status(profile="exact").rows
    assert status["state"].to_list() == ["regressed", "ok"]
    assert "sqrt: worse since" in status.filter(variant="cuda, f16")["evidence"].item()
    for operand, variant in (("4", "cuda, f16"), ("512", "cuda, bf16")):
        changes = ulpmap.history("first_change", operands=[operand])
        assert changes["variant"].to_list() == [variant]


def test_a_failed_capture_is_of_its_own_format(warehouse):
    for dtype in ("f32", "bf16"):
        store([("sin", 0, 0)], dtype, host="h")
    stated = replace(DEVICE, host="h").with_catalogue(Catalogue.of("bf16"))
    failure = Failure("0" * 20, datetime.now(UTC), stated, "it crashed", is_sweep=False)
    index.publish(Warehouse(warehouse), [failure.to_fact()])
    states = ulpmap.status(profile="exact").rows.select("variant", "state").rows()
    assert states == [("cuda, bf16", "failing"), ("cuda", "ok")]
