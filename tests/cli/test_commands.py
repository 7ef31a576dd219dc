import subprocess
import sys
from pathlib import Path

import pytest

import ulpmap
from support import DATA, INF, SAMPLES
from ulpmap.catalogue import CATALOGUE
from ulpmap.cli.main import application
from ulpmap.query import run_names

INPUTS = DATA / "inputs"
NUMPY = ("--device=numpy", "--lanes=300")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_main_job_stores_the_catalogue_and_its_reference_and_ranks_it(cli, warehouse):
    result = cli("run", *NUMPY)
    assert result.status == 0
    assert "NumPy on" in result.out.splitlines()[0]
    assert "driver NumPy" in result.out.splitlines()[0]
    assert len(list(warehouse.glob("derived/references/*/*.parquet"))) == 1
    stored = ulpmap.sql("SELECT kernels, lanes FROM runs").rows()
    defaults = sum(kernel.is_default for kernel in CATALOGUE.values())
    assert stored == [(defaults, defaults * 300)]
    again = cli("stats", "latest")
    assert result.out.startswith(again.out.partition("Next:")[0])
    assert "latest is run" in again.err


def test_the_warehouse_is_the_option_then_the_variable(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("ULPMAP_WAREHOUSE", "by-variable")
    cli("capture", *NUMPY, "--kernel=sin", "--warehouse=by-option")
    assert [path.name for path in tmp_path.iterdir()] == ["by-option"]
    cli("capture", *NUMPY, "--kernel=sin")
    assert (tmp_path / "by-variable" / "ulpmap.json").exists()


def test_capture_replays_a_files_operands_in_their_order(cli, corpus):
    path = corpus([("absf", -3.0, 0), ("absf", 1.0, 0), ("absf", -3.0, 0), ("cubeid", 0, 0)])
    assert "cubeid" in cli("capture", "--device=numpy", "--inputs", path).err
    outputs = ulpmap.sql("SELECT lane, float_value(in0_bits), float_value(out_bits) FROM lanes")
    assert outputs.rows() == [(0, -3, 3), (1, 1, 1), (2, -3, 3)]


def test_ref_writes_obs_in_the_inputs_order_and_invents_nothing(cli, corpus):
    lanes = [
        ("rcp", 3.0, 0),
        ("add", 1, 2, 0),
        ("frexpexp", INF, 0),
        ("cubeid", 0, 0),
        ("rcp", 0, 0),
    ]
    result = cli("ref", corpus(lanes))
    assert result.out.splitlines() == [
        "OBS|gpudev|reference|ulpmap oracle 1, correctly rounded|reference",
        "OBS|ulpmap-begin|",
        "OBS|gpu|rcp|0|0x40400000|0x3eaaaaab",
        "OBS|gpuop|add|1|0x00000003|0x00000001|0x00000002",
        "OBS|gpu|rcp|4|0x00000000|0x7f800000",
        "OBS|ulpmap-end|3",
    ]
    assert "cubeid (1 lane), frexpexp (1 lane)" in result.err


def test_ref_gives_every_hard_case(cli):
    cli("ref", DATA / "hard-to-round.csv", "-o", "reference.obs")
    result = cli("diff", DATA / "hard-to-round.csv", "reference.obs")
    assert result.status == 0
    assert "1,159 inputs compared" in result.out


@pytest.mark.parametrize("name", ["run.obs", "run.parquet"])
def test_an_export_is_the_same_run(cli, name):
    (stored,) = cli("capture", *NUMPY, "--format=json").rows
    cli("export", stored["run_id"][:6], "-o", name)
    with run_names.opened(name, None) as loaded:
        assert loaded.run_id == stored["run_id"]


@pytest.mark.slow
def test_devices_and_kernels_are_listed(cli):
    assert cli("devices", "--format=json").rows[-1]["backend"] == "numpy"
    assert cli("kernels", "--format=csv").out.count("\n") == 1 + len(CATALOGUE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stats", "absent.obs"], "No such file"),
        (["stats", "empty.obs"], "is empty"),
        (["ref", "prose.obs"], "no lanes"),
        (["diff", "arity.obs"], "powf takes 2 operand(s), found 1"),
        (["stats", "."], "directory"),
        (["stats", "latest"], "has no runs"),
        (["stats", "abc123"], "neither a file nor a run"),
        (["stats", INPUTS / "two-devices.obs"], "Example GPU (vulkan, integrated) and Other GPU"),
        (["stats", INPUTS / "clean.obs", "--kernel=sin"], "no lanes of sin"),
        (["stats", INPUTS / "clean.obs", "--range=2:1"], "is empty"),
        (["ref", INPUTS / "clean.obs", "-o", "absent/x.obs"], "folder that exists"),
        (["ref", "good.obs", "-o", "good.obs"], "would be lost"),
        (["run", "--kernel=sine"], "unknown kernel"),
        (["run", "--device=abacus"], "unknown device"),
        (["run", "--device=numpy:#1"], "the numpy devices here are #0"),
        (["run", *NUMPY, "--timeout=5"], "goes with --device all"),
        (["run", "--device=all", "--timeout=nan"], "--timeout above 0"),
        (["run", "--device=numpy:H200"], "unknown device"),
        (["run", "--lanes=0"], "--lanes"),
        (["run", *NUMPY, "--width=4"], "one variant"),
        (["run", *NUMPY, "--warehouse=good.obs"], "to be a folder"),
        (["capture", "--inputs=good.obs", "--seed=1"], "cannot go with"),
        (["sql", "SELECT 1"], "no warehouse"),
        (["sweep", "--kernel=powf", "--range=0:1"], "one operand"),
        (["sweep", "--kernel=sin", "--lanes=100"], "give --range"),
        (["sweep", "--kernel=powf", "--lanes=0"], "--lanes from 1"),
        (["sweep", "--expr=x"], "exactly one --kernel"),
        (["sweep", "--kernel=sin", "--expr=x", "--native"], "only one of"),
        (["sweep", "--kernel=sin", "--source=good.obs"], "go together"),
        (["sweep", "--kernel=sin", "--source=absent.cl", "--entry=f"], "No such file"),
        (["sweep", "--device=numpy", "--kernel=frexpexp", "--range=inf:inf"], "nothing to sweep"),
    ],
    ids=str,
)
def test_bad_input_gets_one_message_and_status_2(cli, warehouse, arguments, message):
    lane = "OBS|gpu|{}|0|0x0|0x0\n".format
    texts = {"empty": "", "prose": "hello\n", "arity": lane("powf"), "good": lane("sin")}
    for name, text in texts.items():
        Path(f"{name}.obs").write_text(text)
    result = cli(*arguments)
    assert (result.status, result.out, result.err.count("error: ")) == (2, "", 1)
    assert message in result.err
    assert not warehouse.exists()


@pytest.mark.slow
def test_the_probes_tool_names_work():
    def tool(name, *arguments):
        command = [Path(sys.executable).with_name(name), *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    Path("reference.obs").write_text(tool("gpuref", INPUTS / "clean.obs").stdout)
    assert tool("gpudiff", INPUTS / "clean.obs", "reference.obs").returncode == 1
    measured = tool("gpustats", INPUTS / "clean.obs", "reference.obs")
    assert (measured.returncode, "0x3eaaaaab" in measured.stdout) == (0, True)


@pytest.mark.slow
def test_a_closed_pipe_is_no_verdict_and_no_traceback():
    command = [sys.executable, "-m", "ulpmap", "ref", SAMPLES / "pocl.obs"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "scipy", "mpmath", "pyarrow", "polars", "duckdb", "pyopencl", "wgpu", "cupy"}
    child = python(
        "import atexit, sys; from ulpmap.cli.main import invoke\n"
        f"atexit.register(lambda: print({heavy} & set(sys.modules))); invoke(['--help'])"
    )
    assert "capture" in child.stdout
    assert child.stdout.endswith("set()\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["devices"], 0),
        (["capture", *NUMPY], 0),
        (["sweep", "--device=numpy", "--kernel=sin", "--range=1:1"], 0),
        (["stats", "latest"], 3),
    ],
    ids=str,
)
def test_a_bare_device_host_needs_neither_polars_nor_duckdb(arguments, status):
    child = python(
        "import sys; sys.modules.update(polars=None, duckdb=None)\n"
        f"from ulpmap.cli.main import invoke; invoke({arguments})"
    )
    assert (child.returncode, "Traceback" in child.stderr) == (status, False)


def test_each_command_is_a_function_of_the_api():
    for command in application().registered_commands:
        name = command.name
        assert getattr(ulpmap, name).__name__ == name
        assert name in ulpmap.__all__
