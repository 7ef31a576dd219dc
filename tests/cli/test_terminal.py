"""Each command fits 80 columns, and says its answer."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

import ulpmap
from support import ROOT, SAMPLES, command
from ulpmap.cli.main import TASKS, application

RELAXED = "h200-relaxed.obs"

pytestmark = pytest.mark.usefixtures("terminal")


def too_wide(result):
    """A command is never broken, and nor is one long word, such as a path."""
    lines = [line for line in (result.out + result.err).splitlines() if " " in line.strip()]
    return [line for line in lines if len(line) > 80 and not re.match(r" +\S*ulpmap ", line)]


def test_help_lists_every_command_once_under_its_task(cli):
    result = cli("--help")
    for task, names in TASKS.items():
        section = result.out.split(f"\n{task}:\n")[1].split("\n\n")[0]
        assert tuple(re.findall(r"(?m)^  (\w+)", section)) == names
    assert "..." not in result.out.split("Options:")[1]
    assert not too_wide(result)


@pytest.mark.parametrize(
    "usage", ["stats [OPTIONS] RUN [RUN]", "retire [OPTIONS] [RUN]...", "ingest [OPTIONS] PATH..."]
)
def test_the_usage_line_spells_arguments_as_the_manual_does(cli, usage):
    assert cli(usage.split()[0], "--help").out.startswith(f"Usage: ulpmap {usage}\n")


def test_every_command_takes_the_shared_options():
    commands = dict(typer.main.get_command(application()).commands)
    commands |= {f"cache {name}": each for name, each in commands.pop("cache").commands.items()}
    options = {name: {p.opts[0] for p in each.params} for name, each in commands.items()}
    assert all("--warehouse" in each for each in options.values())
    writing_files = {"ref", "export", "report"}
    assert {name for name in options if "--format" not in options[name]} == writing_files
    for name in ("retire", "restore", "purge", "history"):
        assert options["runs"] - {"--retired"} <= options[name], name


def test_runs_are_retired_by_their_format(cli):
    for dtype in ("f32", "f16"):
        ulpmap.capture(device="numpy", kernels=["absf"], every="1:1", dtype=dtype)
    assert cli("retire", "--dtype=f16").out.endswith("1 run retired\n")
    assert [run.dtype.name for run in ulpmap.runs()] == ["f32"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "answer"),
    [
        (f"stats {RELAXED} --kernel=sin --by=binade", "sin is up to"),
        (f"stats {RELAXED} --kernel=sin --kernel=powf --by=class", "The worst kernels are"),
        (f"diff {RELAXED} --kernel=fmaf --kernel=powf", "differences"),
        (f"check {RELAXED} --profile=opencl-full --kernel=sin --kernel=powf", "FAILED"),
        (f"behaviour {RELAXED} --kernel=fmaf --kernel=sin", "fused"),
        ("explain sin 1e20 --device=numpy", "nothing is promised by exact, metal"),
        ("kernels", "fmaf"),
        ("history", "regressions"),
    ],
    ids=lambda value: value.split()[0],
)
def test_a_table_fits(cli, line, answer):
    shutil.copy(SAMPLES / RELAXED, RELAXED)
    result = cli(*line.split())
    assert answer in result.out
    assert not too_wide(result)


@pytest.mark.slow
def test_the_tables_of_a_warehouse_fit(cli):
    shutil.copytree(SAMPLES, "samples")
    for line, answer in [
        ("ingest samples", "10 files: 10 new"),
        ("runs", "10 runs found"),
        ("runs --host=nowhere", "no run found"),
        ("status", "FAILED: 2 failing"),
        ("check latest --device=cuda", "PASSED: 3 runs"),
        ("explain sin 1e20", "These 10 results have 3 distinct outputs"),
        ("history across_devices", "The largest distance is 4,278,190,080 ulp"),
        ("history agreement", "Of 45 pairs"),
        ("history agreement_groups", "groups of equal results"),
        ("history odd_one_out --limit=5", "cases of one against all the others"),
        ("history nondeterminism", "0 cases"),
        ("history regressions --order-by=time", "regression"),
        ("history first_change --order-by=time --limit=5", "to the output for an input"),
        ("retire --device=cuda", "3 runs retired"),
        ("purge", "would delete"),
        ("verify", "0 damaged or missing"),
        ("devices", "numpy"),
    ]:
        result = cli(*line.split())
        assert answer in " ".join(result.out.split()), line
        assert not too_wide(result), line


@pytest.mark.slow
def test_the_winners_of_many_keys_fit(cli):
    op = "layer_norm(weight=true,bias=true)"
    keys = (f'[[key]]\nop = "{name}"\nshape = "1..3x8"\n' for name in (op, "softmax"))
    Path("keys.toml").write_text('backend = "numpy"\n' + "".join(keys))
    candidate = ROOT / "kernels" / "ops" / "numpy_wide.toml"
    result = cli("tune", candidate, "--keys=keys.toml", "--tolerance=practical")
    assert result.out.endswith("2 of 2 keys have a winner\n")
    assert not too_wide(result)


def test_profiles_that_promise_nothing_share_a_line(cli):
    shown = cli("explain", "mine", "1.5", "--define=mine=x*x").out
    assert shown.count("nothing is promised") == 1
    assert "by any profile" in shown


def test_a_nan_that_is_right_is_not_among_the_worst_inputs(cli):
    shown = cli("sweep", "--device=numpy", "--kernel=sqrt", "--range=-2:-1.9999", "--worst=2").out
    assert "inputs:\n  // sqrt has no error in any lane that has a distance\n\nNext:" in shown


def test_a_sweep_that_is_a_gate_is_named_once_and_ends_with_its_verdict(cli):
    line = "sweep --device=numpy --kernel=sqrt --range=1:1.0001 --worst=2 --max-ulp=0"
    shown = cli(*line.split()).out
    assert shown.count("NumPy on") == 1
    assert shown.splitlines()[-1].startswith("PASSED")


@pytest.mark.slow
def test_a_full_inbox_gets_one_note(cli, corpus):
    Path("inbox").mkdir()
    for number in range(11):
        corpus([("absf", number + 1.0, number + 1.0)]).rename(f"inbox/{number}.obs")
    said = cli("refresh", "--inbox=inbox", "--settle=0").err
    assert said == "note: the inbox gave 11 runs (11 new): see the view `arrivals`\n"


@pytest.mark.slow
def test_the_width_is_the_terminals_own():
    termios = pytest.importorskip("termios")
    screen, line = os.openpty()
    termios.tcsetwinsize(line, (24, 70))
    arguments = command("explain", "sin", "1e20")
    subprocess.run(arguments, stdout=line, check=True)
    shown = re.sub(r"\x1b\[[\d;]*m", "", os.read(screen, 1 << 16).decode())
    os.close(screen)
    os.close(line)
    assert "0x3f281565 to 0x3f28156c" in shown
    assert max(map(len, shown.splitlines())) <= 70
