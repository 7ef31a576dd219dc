"""`run`, `capture` and `kernels` with --dtype, --define and --via-f32."""

import pytest

import ulpmap
from ulpmap import InputError, backends
from ulpmap.backends import Variant, sources
from ulpmap.backends.opencl import source
from ulpmap.catalogue import Catalogue
from ulpmap.floats import BF16, F32
from ulpmap.warehouse import Facts, Warehouse, failures

CUBE = "cube=x*x*x"


def test_a_narrow_run_has_every_input_of_a_unary_kernel(cli):
    asked = ("--dtype=f16", "--kernel=floor", "--kernel=add", "--kernel=cast", "--lanes=999")
    rows = cli("run", "--device=numpy", *asked, "--format=json").by_kernel
    lanes = {name: (row["lanes"], row["max_ulp"]) for name, row in rows.items()}
    assert lanes == {"floor": (2**16, 0), "add": (999, 0), "cast": (999, 0)}


def test_every_takes_the_values_of_each_kernels_operands():
    asked = {"device": "numpy", "dtype": "f16", "kernels": ["floor", "cast"]}
    run = ulpmap.capture(**asked, every="1:1.001")
    assert {kernel.name: lanes for kernel, lanes in run.kernels.items()} == {
        "floor": 2,
        "cast": 8390,
    }
    assert ulpmap.capture(**asked | {"kernels": ["floor"]}, every="-inf:inf").lanes == 2 * 0x7C01
    with pytest.raises(InputError, match="no f16 value"):
        ulpmap.capture(**asked, every="1.0001:1.0002")


def test_a_replay_has_the_runs_format_and_definitions(pocl):
    first = ulpmap.capture(device="numpy", dtype="e5m2", define=CUBE, kernels=["floor"])
    again = ulpmap.capture(device=pocl, inputs=first.run_id, via_f32=True)
    assert (again.kernels, again.catalogue) == (first.kernels, first.catalogue)
    assert again.provenance.computed_in == "f32"
    only = ulpmap.capture(device="numpy", inputs=first.run_id, define=CUBE)
    assert list(only.arities) == ["cube"]


@pytest.mark.parametrize("option", ["--dtype=bf16", "--define=cube=x*x"])
def test_a_replay_cannot_change_what_the_lanes_mean(cli, option):
    ulpmap.capture(device="numpy", dtype="f16", define=CUBE)
    assert cli("capture", "--device=numpy", "--inputs=latest", option).status == 2


def test_via_f32_needs_a_narrow_format(cli):
    result = cli("capture", "--device=numpy", "--kernel=sin", "--via-f32")
    assert (result.status, "such as --dtype bf16" in result.err) == (2, True)


@pytest.mark.slow
def test_the_default_device_is_one_that_has_the_type(pocl):
    assert backends.connect(None, Variant(), BF16).device.has_type(BF16)
    assert backends.connect(None, Variant(via_f32=True), BF16).device == backends.connect().device


@pytest.mark.slow
def test_all_devices_skip_those_that_lack_the_type(cli, pocl):
    result = cli("capture", "--device=all", "--dtype=bf16", f"--define={CUBE}", "--format=json")
    assert result.status == 0
    assert {row["backend"] for row in result.rows} - {"cuda"} == {"numpy"}
    assert "no type for bf16 on this device: cube. --via-f32" in result.err


def test_a_failed_capture_records_its_format_and_definitions(pocl, plant, warehouse):
    ulpmap.capture(device="numpy", kernels=["floor"], lanes=8)
    plant("capture.cl", "no_such_name")
    with pytest.raises(ulpmap.SystemFailure):
        ulpmap.capture(device=pocl, dtype="bf16", define=CUBE, via_f32=True)
    (fact,) = Facts.of(Warehouse.at(warehouse)).of_kind(failures.KIND)
    stated = failures.Failure.from_fact(fact).provenance
    assert (stated.catalogue, stated.computed_in) == (Catalogue.of("bf16", CUBE), "f32")


def test_no_text_of_a_definition_reaches_its_source():
    (kernel,) = Catalogue.of(define="my_own_name=x * 1.25000e-1 + 0.1").select()
    text = source.program(
        [kernel], Variant(), source.Harness("", sources.read("opencl", "capture.cl"))
    )
    assert ("my_own_name" in text, "1.25" in text) == (False, False)
    assert all(f"{int(F32.round(number)):#x}u" in text for number in (0.125, 0.1))


def test_kernels_lists_one_formats_kernels(cli):
    usual = cli("kernels", "--format=json").by_kernel
    assert {"gelu", "ldexp", "tgamma", "bitcount"} <= usual.keys()
    narrow = cli("kernels", "--dtype=e4m3", f"--define={CUBE}", "--format=json").by_kernel
    assert narrow.keys() - usual.keys() == {"cast", "cast_sat", "cube"}
    assert ("bitcount" in narrow, narrow["cube"]["definition"]) == (False, "x * x * x")
