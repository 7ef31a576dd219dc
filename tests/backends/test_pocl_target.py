"""The embedded PoCL on CPUs that its LLVM does not know. Each test runs on any x86-64 CPU."""

import json
import os
import subprocess
import sys

import pytest

from ulpmap import backends
from ulpmap.backends import opencl
from ulpmap.backends.opencl import pocl_target, probe, source
from ulpmap.backends.opencl.discovery import handles
from ulpmap.exceptions import SystemFailure
from ulpmap.ml.candidates import device_choice

SSE2 = {"sse", "sse2", "cx16"}
SSE4 = SSE2 | {"ssse3", "sse4.1", "popcnt"}
AVX = SSE4 | {"avx"}
AVX2 = AVX | {"avx2", "lzcnt", "f16c", "fma", "bmi", "bmi2"}
AVX512 = AVX2 | {"avx512f"}

#: Runs at the start of every Python process, so that a probe's child sees the same CPU.
MISNAMED = """
import os
from ulpmap.backends.opencl import pocl_target

NAME, correct, seen = os.environb[b"NAMED"], pocl_target.correct, set()

def misname_then_correct(handle):
    if pocl_target.is_from_wheel(handle) and handle.int_ptr not in seen:
        seen.add(handle.int_ptr)
        pocl_target.cpu_field(handle).value = NAME
    if os.environ["CORRECTED"]:
        correct(handle)

pocl_target.correct = misname_then_correct
"""


@pytest.mark.parametrize(
    ("named", "flags", "target"),
    [
        pytest.param("znver3", AVX512, "skylake-avx512", id="Zen 4"),
        pytest.param("generic", AVX512, "skylake-avx512", id="Zen 5"),
        pytest.param("goldmont", AVX2, "haswell", id="Raptor Lake"),
        pytest.param("generic", AVX2, "haswell", id="Hygon"),
        pytest.param("skylake", SSE4, "penryn", id="a Pentium without AVX"),
        pytest.param("cascadelake", AVX2, "haswell", id="a guest with AVX-512 hidden"),
        pytest.param("haswell", AVX2 - {"bmi2"}, "ivybridge", id="a guest with BMI2 hidden"),
        pytest.param("znver3", AVX2, "znver3", id="Zen 3"),
        pytest.param("sapphirerapids", AVX512, "sapphirerapids", id="Sapphire Rapids"),
        pytest.param("goldmont", SSE4, "goldmont", id="Apollo Lake"),
        pytest.param("sandybridge", AVX, "sandybridge", id="Sandy Bridge"),
        pytest.param("k8-sse3", SSE2, "k8-sse3", id="Opteron"),
    ],
)
def test_the_target_has_the_instructions_of_the_library_that_is_linked(named, flags, target):
    assert pocl_target.matching_cpu(named, flags) == target


def test_the_cpus_name_and_features_are_read_from_the_driver(pocl):
    handle = handles()[backends.matching(pocl)[0].index]
    assert pocl_target.is_from_wheel(handle)
    named = pocl_target.cpu_field(handle).value.decode()
    assert any(named in cpus.split() for cpus in pocl_target._LIBRARIES.values())
    features = pocl_target.cpu_features()
    assert {"sse2", "64bit"} <= features
    width = 16 if "avx512f" in features else 8 if "avx" in features else 4
    assert handle.native_vector_width_float == width


@pytest.fixture
def misnamed(pocl, tmp_path):
    """Run a command on a machine whose only OpenCL driver has mistaken its CPU."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(MISNAMED)
    (tmp_path / "no-vendors").mkdir()

    def run(named, *arguments, corrected):
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *filter(None, sys.path)]),
            "OPENCL_VENDOR_PATH": str(tmp_path / "no-vendors"),
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            "NAMED": named,
            "CORRECTED": "yes" if corrected else "",
        }
        for name in ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"):
            environment.pop(name, None)
        command = [sys.executable, "-m", "ulpmap", *arguments, "--format=json"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.slow
def test_a_target_that_lacks_the_librarys_vectors_is_corrected(misnamed):
    """As on Zen 4: LLVM names a real CPU, whose vectors are narrower than the library's."""
    asked = ("sweep", "--device=opencl", "--kernel=exp", "--width=16", "--range=1:1.01")
    done = misnamed("core2", *asked, corrected=True)
    assert done.returncode == 0, done.stderr
    (row,) = json.loads(done.stdout)
    assert (row["lanes"], row["max_ulp"] <= 3) == (83887, True)


@pytest.mark.slow
def test_a_cpu_that_llvm_cannot_name_is_corrected_and_the_run_says_so(misnamed):
    done = misnamed("generic", "capture", "--device=opencl", "--kernel=exp", corrected=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0]["driver"].startswith("PoCL 3.0-rc2 for ")


@pytest.mark.slow
def test_a_driver_that_stays_broken_is_not_the_default_and_says_what_to_install(misnamed):
    default = misnamed("generic", "capture", "--kernel=exp", "--lanes=64", corrected=False)
    assert not json.loads(default.stdout)[0]["driver"].startswith("PoCL")
    named = misnamed("generic", "capture", "--device=opencl", "--kernel=exp", corrected=False)
    assert (named.returncode, named.stdout) == (3, "")
    assert "pocl-opencl-icd" in named.stderr


def test_the_probe_finds_garbled_vectors(pocl, plant):
    index = backends.matching(pocl)[0].index
    probe._probe_device(index, "")
    garbled = source.read("probe_vectors.cl").replace("log(x)", "log(x.s0123012301230123)")
    plant("probe_vectors.cl", garbled)
    with pytest.raises(SystemFailure, match=r"exp\(2 log 5\) to be 25 in a vector of 16; found 1"):
        probe._probe_device(index, "")


def test_a_broken_driver_is_passed_over_for_the_next(monkeypatch):
    broken, working = (
        backends.Device("opencl", name, "cpu", "PoCL", "opencl", "opencl-c", index)
        for index, name in enumerate(("broken", "working"))
    )

    def connect(device):
        if device == broken:
            raise SystemFailure("it cannot run a simple kernel")
        return opencl.session.OpenCLSession(device, None)

    monkeypatch.setattr(opencl, "devices", lambda: [broken, working])
    monkeypatch.setattr(opencl, "connect", connect)
    assert backends.connect("opencl").device == device_choice._first("opencl") == working
