import ctypes
import ctypes.util
import importlib.util
import itertools
import json
import os
import platform
import shutil
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import s3_server
from support import obs
from ulpmap import backends
from ulpmap.backends.opencl import source
from ulpmap.catalogue import CATALOGUE
from ulpmap.cli.main import invoke
from ulpmap.sweeps import runners
from ulpmap.sweeps.tables import cache, lists, polynomials

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return json.loads(self.out)

    @property
    def by_kernel(self):
        return {row["kernel"]: row for row in self.rows}


@pytest.fixture(autouse=True)
def warehouse(tmp_path, monkeypatch):
    """Each test has an empty folder to work in, and so a default warehouse of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ULPMAP_WAREHOUSE", raising=False)
    monkeypatch.setenv("COLUMNS", "")  # readline sets it for child processes, behind `os.environ`.
    return tmp_path / "warehouse"


@pytest.fixture
def cli(capfd):
    """Run a command line in this process. A traceback fails the test."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            invoke([str(argument) for argument in arguments])
        return Result(ending.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def terminal(monkeypatch):
    """Commands in this process print as they would in a terminal of 80 columns."""
    monkeypatch.setattr(os, "get_terminal_size", lambda *_: os.terminal_size((80, 24)))


@pytest.fixture
def corpus(tmp_path):
    """Write lanes, or text, to a new file."""
    numbers = itertools.count()

    def write(content, **keywords):
        path = tmp_path / f"corpus-{next(numbers)}.obs"
        content = content if isinstance(content, str | bytes) else obs(content, **keywords)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def plant(monkeypatch):
    """Replace the text of a file in kernels/opencl: `plant("capture.cl", text)`."""
    real = source.read

    def planted(path, text):
        monkeypatch.setattr(source, "read", lambda name: text if name == path else real(name))

    return planted


@pytest.fixture
def plant_code(monkeypatch):
    """Replace part of a kernel's `Code`: `plant_code("ceil", opencl="no_such_name")`."""

    def planted(name, **expressions):
        for field, expression in expressions.items():
            assert hasattr(CATALOGUE[name].code, field)
            monkeypatch.setitem(vars(CATALOGUE[name].code), field, expression)

    return planted


@pytest.fixture
def plant_table(monkeypatch):
    """Change the pieces of each table that a sweep gets: `plant_table(lambda table: ...)`."""
    real = runners.tables_for

    def planted(spoil):
        def tables_for(binades):
            tables = real(binades)
            for table in tables.values():
                spoil(table)
            return tables

        monkeypatch.setattr(runners, "tables_for", tables_for)

    return planted


@pytest.fixture
def plant_one_wrong_reference(monkeypatch):
    """List the stretch of an operand in its table, with that operand's reference 1000 steps off."""
    proven, references = polynomials._proven, lists._references

    def planted(operand):
        def unless_it_holds_the_operand(formula, first, lanes):
            return None if first <= operand < first + lanes else proven(formula, first, lanes)

        def wrong_references(draft, operands):
            refs, residuals = references(draft, operands)
            return refs + np.uint32(1000) * (operands == operand), residuals

        monkeypatch.setattr(polynomials, "_proven", unless_it_holds_the_operand)
        monkeypatch.setattr(lists, "_references", wrong_references)
        monkeypatch.setattr(cache, "_stored", lambda kernel: None)

    return planted


@pytest.fixture(scope="session")
def devices():
    return backends.survey().devices


@pytest.fixture(scope="session")
def llvmpipe(devices):
    """Mesa's software Vulkan device as a `--device`. In CI, its absence is a failure."""
    for device in devices:
        if device.backend == "webgpu" and device.name.startswith("llvmpipe"):
            return device.selector
    return lacking("needs wgpu and Mesa's llvmpipe (on Debian, mesa-vulkan-drivers and libvulkan1)")


@pytest.fixture(scope="session")
def has_rusticl():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUSTICL_ENABLE", "llvmpipe")
        return any(device.platform == "rusticl" for device in backends.list_in_child("opencl"))


@pytest.fixture
def rusticl(has_rusticl, monkeypatch):
    """Mesa's OpenCL driver on llvmpipe as a `--device`. In CI, its absence is a failure.

    It reads its switch once, so only child processes see it: admission's, or a whole command.
    """
    if not has_rusticl:
        lacking("needs Mesa's Rusticl (on Debian, mesa-opencl-icd)")
    backends.devices_of("opencl")  # So that this process has the same devices in every test.
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")
    return "opencl:rusticl"


@pytest.fixture(scope="session")
def torch():
    """The module. In CI, its absence is a failure."""
    if not importlib.util.find_spec("torch"):
        lacking("needs PyTorch: pip install torch==2.13.0")
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def pocl(devices):
    """The embedded PoCL's `--device`. Where its wheel exists, its absence is a failure."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the embedded PoCL is built for Linux on x86-64 only")
    (device,) = {d.name for d in devices if d.driver.startswith("PoCL 3.0")}
    return f"opencl:{device}"


@pytest.fixture(scope="session")
def libm():
    """glibc's maths library as a `--device`, on a machine that has a C compiler too."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("the C backend's tests need Linux with glibc")
    if not shutil.which("cc"):
        lacking("needs a C compiler, as cc")
    return "c:libm.so.6"


@pytest.fixture(scope="session")
def cc():
    """A C compiler's command. In CI, its absence is a failure."""
    return shutil.which("cc") or lacking("needs a C compiler, as cc")


@pytest.fixture(scope="session")
def opencl(request, devices):
    """A session on the GPU if there is one, else on the embedded PoCL."""
    gpus = [d for d in devices if d.backend == "opencl" and d.type != "cpu"]
    return backends.connect(gpus[0].selector if gpus else request.getfixturevalue("pocl"))


@pytest.fixture(scope="session")
def cuda(devices):
    if not any(device.backend == "cuda" for device in devices):
        pytest.skip("this machine has no CUDA device, or no CuPy")
    return backends.connect("cuda")


@pytest.fixture(
    params=[0x8040, 0x2000, 0x4000, 0x6000], ids=["flushing", "downward", "upward", "toward zero"]
)
def changed_mode(request):
    """A context in which the host's floating-point mode is as some library might leave it."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("sets MXCSR through glibc's x86-64 fenv_t")
    libm = ctypes.CDLL(ctypes.util.find_library("m"))

    @contextmanager
    def changed():
        saved, environment = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
        libm.fegetenv(saved)
        libm.fegetenv(environment)
        environment[7] |= request.param
        libm.fesetenv(environment)
        try:
            yield
        finally:
            libm.fesetenv(saved)

    return changed


@pytest.fixture(scope="session")
def s3_process(tmp_path_factory):
    installed = Path(sys.prefix, "seaweedfs", "bin")
    program = shutil.which("weed", path=f"{installed}{os.pathsep}{os.environ['PATH']}")
    if program is None:
        lacking("needs SeaweedFS: micromamba create -p .venv/seaweedfs -c conda-forge seaweedfs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # So that only loopback is ever asked.
        with s3_server.running(program, tmp_path_factory.mktemp("s3")) as server:
            yield server


@pytest.fixture
def s3(s3_process):
    """An S3 server, with an empty prefix for this test. In CI, its absence is a failure."""
    return s3_process.with_new_prefix()
