"""`ulpmap model`: what it writes, what it refuses, and that its checks can fail."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import made_up_units as units
import ulpmap
from support import SAMPLES
from ulpmap.emulation.model.structure import Structure
from ulpmap.floats import F16

pytestmark = pytest.mark.usefixtures("cc")

BINADE = np.arange(0x3C00, 0x4000)
#: One block, which is an eighth of a binade. No sample has the input in its middle.
RANGE, FIRST, HIDDEN = "1:0x3f8fffff", 0x3F800000, 0x3F881234


def f16_run(kernel="rcp", inputs=BINADE, change=0, **stated):
    values = F16.values(inputs)
    outputs = F16.round(1 / values if kernel == "rcp" else np.sqrt(values)) + change
    return units.store_outputs(kernel, inputs, outputs, dtype="f16", **stated)


def estimate(x):
    return (0x7EF311C7 - (x.view(np.uint32) >> 12 << 12)).view(np.float32)


def with_a_hidden_quirk(x):
    return np.where(x.view(np.uint32) == HIDDEN, np.float32(3), estimate(x))


@pytest.mark.slow
def test_the_c_is_written_and_summed_up(cli, tmp_path):
    result = cli("model", f16_run().run_id, "-o", "rcp.c", "--format", "json")
    (row,) = json.loads(result.out)
    assert (result.status, row["function"], row["checked_inputs"]) == (0, "model_rcp", 1024)
    assert "NEVER SEEN" in result.err
    source = Path("rcp.c").read_text()
    assert "Example GPU (cuda, f16)" in source
    assert units.built(source, "model_rcp", tmp_path)([0x3E00]).tolist() == [0x3955]
    assert not re.search(r"float|double|\d\.\d", re.sub(r"(?s)/\*.*?\*/", "", source))
    assert cli("model", "latest").out.endswith(source[source.index("#include") :])


def test_two_models_can_be_included_in_one_file():
    for kernel in ("rcp", "sqrt"):
        ulpmap.model(f16_run(kernel, np.arange(0x3C00, 0x4400)), f"{kernel}.c")
    Path("both.c").write_text('#include "rcp.c"\n#include "sqrt.c"\n')
    done = subprocess.run(["cc", "-c", *units.WARNINGS.split(), "both.c"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_devices_name_stays_in_the_comment(tmp_path):
    name = "GPU */ #error broken /* ??/ \\ \u202e é $table"
    model = ulpmap.model(f16_run(device=name))
    assert units.built(model.source, "model_rcp", tmp_path)([0x3C00]).tolist() == [0x3C00]
    assert "GPU * / #error broken / * ? ?/ <U+005C>" in model.source
    assert "$table" in model.source


@pytest.mark.slow
def test_an_exception_that_no_sample_shows_is_found_by_the_checksums(tmp_path):
    model = ulpmap.model(device=with_a_hidden_quirk, kernel="rcp", range=RANGE)
    inputs = np.arange(FIRST, FIRST + 2**20, dtype=np.uint32)
    expected = with_a_hidden_quirk(inputs.view(np.float32)).view(np.uint32)
    assert np.array_equal(units.built(model.source, "model_rcp", tmp_path)(inputs), expected)
    assert model.checked_inputs == 2**20


def test_a_quirk_in_a_binade_that_was_only_sampled_is_found_too(tmp_path):
    def identity_but_for_one(x):
        return np.where(x.view(np.uint32) == HIDDEN, np.float32(3), x)

    model = ulpmap.model(device=identity_but_for_one, kernel="absf", range=RANGE)
    function = units.built(model.source, "model_absf", tmp_path)
    assert function([HIDDEN - 1, HIDDEN]).tolist() == [HIDDEN - 1, 0x40400000]


@pytest.mark.slow
def test_a_device_that_judges_its_own_sweep_gives_the_checksums(pocl):
    expr = "as_float(0x7ef311c7 - (as_uint(x) >> 12 << 12))"
    model = ulpmap.model(device=pocl, kernel="rcp", expr=expr, range=RANGE)
    (sweep,) = ulpmap.runs()
    assert f"those of sweep {sweep.run_id}" in model.source
    assert model.checked_inputs == 2**20


def test_a_narrow_device_is_checked_on_every_input(cli):
    arguments = ["--device", "numpy", "--dtype", "f16", "--kernel", "sqrt", "-o", "sqrt.c"]
    result = cli("model", *arguments)
    assert (result.status, "on all 65,536 inputs" in result.out) == (0, True)


def test_a_device_that_does_not_repeat_itself_gets_no_model():
    calls = []

    def drifting(x):
        calls.append(len(x))
        return np.where(x.view(np.uint32) == HIDDEN, np.float32(len(calls)), x)

    with pytest.raises(ulpmap.GateFailure, match="may depend on more than its input"):
        ulpmap.model(output="absf.c", device=drifting, kernel="absf", range=RANGE)
    assert not list(Path().glob("*absf.c*"))


@pytest.mark.slow
@pytest.mark.parametrize("source", [["latest"], ["--device", "numpy", "--dtype", "f16"]])
def test_c_that_is_wrong_on_one_input_is_not_written(source, cli, monkeypatch):
    code, last = Structure.code, "return model_rcp_by_rule(bits)"
    wrong = "if (bits == 0x3d01u) return 0;" + last
    monkeypatch.setattr(Structure, "code", lambda self: code(self).replace(last, wrong))
    f16_run()
    Path("rcp.c").write_text("the earlier model")
    result = cli("model", *source, "--kernel", "rcp", "-o", "rcp.c")
    assert (result.status, "is not written" in result.err) == (1, True)
    assert Path("rcp.c").read_text() == "the earlier model"


@pytest.mark.slow
def test_a_stored_sweep_checks_inputs_that_the_run_lacks(pocl):
    asked = {"device": pocl, "kernels": ["absf"]}
    run = ulpmap.capture(**asked, every="1:1.02")
    sweep = ulpmap.sweep(**asked, range=RANGE).run
    assert ulpmap.model([run, sweep]).checked_inputs == 2**20
    quirky = ulpmap.sweep(**asked, range=RANGE, expr="x > 1.1f && x < 1.11f ? 0.0f : x").run
    with pytest.raises(ulpmap.GateFailure, match=r"Capture --every=1\.0:1\.1249999"):
        ulpmap.model([run, quirky])


def test_a_guess_that_the_sample_contradicts_is_declared(cli):
    dense, sampled = f16_run(), np.arange(0xC001, 0xC400, 100)
    agrees = cli("model", dense.run_id, f16_run(inputs=sampled).run_id)
    assert (agrees.status, "WRONG" in agrees.out + agrees.err) == (0, False)

    quirk = (sampled % 3 == 0).astype(np.uint32)
    differs = cli("model", dense.run_id, f16_run(inputs=sampled, change=quirk).run_id)
    for text in (differs.err, " ".join(differs.out.replace(" * ", " ").split())):
        assert "WRONG for unseen inputs in 1 binade, where the rules miss 3 sampled lanes" in text
        assert "capture --every=-3.9980469:-2.0," in text


@pytest.mark.parametrize("sampled", [0xBC00, 0xC400])
def test_a_table_is_shared_with_sampled_binades_on_either_side(sampled, tmp_path):
    def coarse(inputs):
        return F16.round(1 / F16.values(inputs | 31))

    def negative(inputs):
        return units.store_outputs("rcp", inputs, coarse(inputs), dtype="f16")

    binade = np.arange(sampled + 1, sampled + 0x400)
    model = ulpmap.model([f16_run(), negative(np.arange(0xC000, 0xC400)), negative(binade[::51])])
    assert "WRONG" not in model.source
    assert np.array_equal(units.built(model.source, "model_rcp", tmp_path)(binade), coarse(binade))


def test_a_damaged_capture_is_modelled_only_on_request(cli):
    ulpmap.export(f16_run(), "whole.obs")
    Path("noisy.obs").write_text(Path("whole.obs").read_text() + "OBS|gpu|rcp|7|0x40\n")
    refused = cli("model", "noisy.obs", "-o", "rcp.c")
    assert (refused.status, "give --allow-rejects" in refused.err) == (2, True)
    assert not Path("rcp.c").exists()
    assert cli("model", "noisy.obs", "-o", "rcp.c", "--allow-rejects").status == 0
    assert "1 line of the captures could not be read" in Path("rcp.c").read_text()


def test_a_model_over_the_limit_is_refused(cli):
    f16_run(change=np.random.default_rng(0).integers(0, 16, len(BINADE)).astype(np.uint32))
    result = cli("model", "latest", "--max-bytes", "100", "-o", "rcp.c")
    assert (result.status, "at most 100 bytes" in result.err) == (1, True)
    assert not Path("rcp.c").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "advice"),
    [("rcp", "1:2"), ("rsq", "1:4"), ("exp2", "1:2"), ("log2", "0.5:2"), ("tanh", "LO:HI")],
)
def test_a_sparse_sample_is_refused_with_what_to_capture(kernel, advice, cli):
    ulpmap.capture(device="numpy", kernels=[kernel], lanes=2000)
    result = cli("model", "latest")
    assert result.status == 2
    assert f"ulpmap capture --kernel {kernel} --every {advice}`" in result.err


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({"change": 1}, r"found 0x3c00 and 0x3c01 for rcp\(1 \(0x3c00\)\)"),
        ({"device": "Other GPU"}, "one device; found Example GPU and Other GPU"),
        ({"kernel": "sqrt"}, "lanes of rcp in every run"),
    ],
)
def test_runs_that_do_not_belong_together_are_refused(others, message):
    with pytest.raises(ulpmap.InputError, match=message):
        ulpmap.model([f16_run(), f16_run(**others)], kernel="rcp")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "found neither"),
        ("LOG --device numpy", "found both"),
        ("LOG", "choose one kernel"),
        ("LOG --kernel fmaf", "one operand; found fmaf"),
        ("LOG --kernel rcp --range 1:2", "go with --device"),
        ("LOG --kernel rcp --timeout 5", "goes with --device"),
        ("LOG --kernel rcp --format json", "give -o FILE.c"),
        ("LOG --kernel rcp -o LOG", "is the input"),
        ("LOG --kernel rcp -o missing/rcp.c", "a folder that exists"),
        ("--device numpy", "say which kernel"),
        ("--device all --kernel rcp", "uses one device"),
        ("--device numpy --kernel rcp --range 1:1.0001", "at least 1/64 of a binade"),
        ("--device numpy --kernel rcp --values hex", "goes with a file"),
        ("--device numpy --kernel rcp --allow-rejects", "goes with a RUN"),
        ("--device numpy --kernel rcp --max-bytes -1", "--max-bytes from 0"),
    ],
)
def test_bad_usage_is_explained(arguments, message, cli):
    words = [SAMPLES / "pocl.obs" if word == "LOG" else word for word in arguments.split()]
    result = cli("model", *words)
    assert (result.status, message in result.err) == (2, True), result.err


def test_a_missing_compiler_is_the_environments_fault(cli, monkeypatch):
    f16_run()
    monkeypatch.setenv("CC", "./no-such-compiler")
    result = cli("model", "latest", "-o", "rcp.c")
    assert (result.status, "cannot be run" in result.err) == (3, True)
    assert not Path("rcp.c").exists()
