"""Sweeps of a Python function whose outputs stay in tensors until a device has judged them."""

import numpy as np
import pytest

import ulpmap
from ulpmap import SystemFailure, backends
from ulpmap.backends import Variant
from ulpmap.backends.child_session import connect_in_child
from ulpmap.backends.python_function import open_function
from ulpmap.backends.tensor_sweeps import TensorSession, TensorSubject
from ulpmap.catalogue import Catalogue
from ulpmap.catalogue.inputs import blocks
from ulpmap.floats import BF16, E4M3, F16, F32
from ulpmap.sweeps.plan import Plan

FIGURES = ("lanes", "exact", "diverged", "max_ulp", "worst_inputs", "worst_output")


@pytest.fixture
def gpu_torch(torch, cuda):
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch


def swept(device, kernel, **keywords):
    (row,) = ulpmap.sweep(device=device, kernels=[kernel], **keywords).rows.to_pylist()
    return row


@pytest.mark.parametrize(
    ("dtype", "name"), [(F32, "absf"), (BF16, "divf"), (F16, "ldexp"), (E4M3, "fmaf")], ids=repr
)
def test_the_tensors_hold_the_operands_that_the_judge_expects(torch, dtype, name):
    kernel, seen = Catalogue(dtype).named(name), []

    def first(*operands):
        seen.append(operands)
        return operands[0]

    program = open_function(first).program([kernel], Variant(arrays="torch"))
    specs = Plan.of(kernel, None, 0, 1, 0).specs[[3, -2]]
    rows = TensorSubject(kernel, program).outputs(specs).numpy().view(np.uint32)

    offsets = np.arange(specs["last"][0] + 1, dtype=np.uint32)
    right = np.hstack([blocks.operands(specs[n : n + 1], offsets, kernel.arity) for n in (0, 1)])
    assert rows.shape == (2, blocks.BLOCK_LANES)
    assert np.array_equal(rows[:, offsets].ravel(), right[0])
    for tensor, expected in zip(seen[0], right, strict=True):
        width = 8 * tensor.element_size()
        bits = tensor.view(getattr(torch, f"int{width}")).numpy().view(f"uint{width}")
        assert np.array_equal(bits, expected)


def test_a_device_judges_what_tensors_give_as_the_host_does(torch, pocl, monkeypatch):
    """With CPU tensors, and OpenCL's judge in place of CUDA's."""
    from ulpmap.backends.opencl.sweeper import OpenCLDriver

    def start_subject(driver, entry, specs, groups, buffers):
        driver.write(buffers.outputs, subject.outputs(specs).numpy().view(np.uint32).ravel())

    def nearly(x):
        return torch.where(x == 1.125, x, x.floor())

    kernel = Catalogue().named("floor")
    subject = TensorSubject(
        kernel, open_function(nearly).program([kernel], Variant(arrays="torch"))
    )
    monkeypatch.setattr(OpenCLDriver, "start_subject", start_subject)
    on_device, on_host = (swept(each, "floor", range="1.12:1.13") for each in (pocl, nearly))
    assert (on_device["judged_on"], on_device["diverged"]) == ("device", 1)
    assert [on_device[name] for name in FIGURES] == [on_host[name] for name in FIGURES]


@pytest.mark.slow
def test_a_judge_works_through_a_child(pocl):
    with connect_in_child(pocl, 300) as session:
        through_child = swept(session, "exp2", range="1.12:1.13")
    assert through_child["judged_on"] == "device"
    assert through_child == swept(pocl, "exp2", range="1.12:1.13")


def test_without_cupy_the_host_judges_and_says_why(torch, monkeypatch, caplog):
    monkeypatch.setitem(backends.BACKENDS, "cuda", backends.Registration(".cuda", "no_such_cupy"))
    session = TensorSession(open_function(torch.floor).device, torch.floor)
    row = swept(session, "floor", range="1:1.001", arrays="torch")
    assert (row["judged_on"], row["diverged"]) == ("host", 0)
    assert "the cuda backend needs the package no_such_cupy" in caplog.text


def test_cuda_tensors_need_a_gpu(torch, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemFailure, match="--arrays cuda needs a GPU"):
        ulpmap.capture(device=torch.floor, kernels=["floor"], arrays="cuda")


def test_a_run_on_cuda_tensors_names_the_gpu(gpu_torch):
    run = ulpmap.capture(device=gpu_torch.floor, kernels=["floor"], dtype="bf16", arrays="cuda")
    stated = run.provenance
    assert stated.device == f"torch.floor on {gpu_torch.cuda.get_device_name()}"
    assert (stated.api, stated.device_type != "cpu") == ("cuda", True)
    assert backends.selector_for(stated.backend, stated.device) == "python:torch:floor"
    assert ulpmap.stats(run).rows["max_ulp"].to_list() == [0]


def test_one_wrong_input_in_one_layout_is_found_on_the_gpu(gpu_torch, caplog):
    def nearly(x):
        return x.abs() if x.is_contiguous() else gpu_torch.where(x == -1.125, x, x.abs())

    row = swept(nearly, "absf", arrays="cuda")
    assert (row["judged_on"], row["lanes"], row["max_ulp"] > 0) == ("device", 2**32, True)
    assert row["worst_inputs"] == F32.cast([-1.125]).tolist()
    assert "on strided arrays than on contiguous ones, in 1 of" in caplog.text


def test_every_pair_and_every_cast_is_judged_on_the_gpu(gpu_torch):
    for name, function in {"mul": gpu_torch.mul, "cast": lambda x: x.bfloat16()}.items():
        row = swept(function, name, dtype="bf16", arrays="cuda")
        assert (row["judged_on"], row["lanes"], row["max_ulp"]) == ("device", 2**32, 0)


def test_the_command_line_judges_cuda_tensors_on_the_gpu(gpu_torch, cli):
    asked = ("--device=python:torch:floor", "--kernel=floor", "--arrays=cuda", "--format=json")
    (row,) = cli("sweep", *asked).rows
    assert (row["judged_on"], row["lanes"], row["max_ulp"]) == ("device", 2**32, 0)
