"""The manual says what the product does."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import ulpmap
from support import ROOT
from ulpmap.cli.main import application

PAGES = [ROOT / "README.md", ROOT / "warehouse" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
#: tests/test_guides.py runs the examples of the others.
REFERENCE = [path for path in PAGES if path.parent.name != "guides"]


def page(name):
    return (ROOT / "docs" / name).read_text()


def examples(language, pages=PAGES):
    return [
        code
        for path in pages
        for code in re.findall(f"(?s)```{language}\n(.*?)```", path.read_text())
    ]


def test_the_generated_pages_are_up_to_date():
    for path, generated in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert path.read_text() == generated, "run `make docs`"
    assert "|  |" not in page("reference/commands.md"), "an option has no help"


def test_the_whole_public_api_is_documented():
    assert not [
        name
        for name in ulpmap.__all__
        if not re.search(rf"`(ulpmap\.)?{name}\b", page("reference/python.md"))
    ]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        text = "" if linked.is_dir() else linked.read_text(errors="replace")
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-")
            for h in re.findall(r"(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in headings, (target, anchor)


@pytest.mark.slow
def test_the_python_and_sql_examples_run():
    for code in examples("python", REFERENCE):
        exec(code, {})
    for query in examples("sql", REFERENCE):
        assert not ulpmap.sql(query).is_empty()


def command_lines(blocks):
    return [line for code in blocks for line in code.replace("\\\n", " ").splitlines() if line]


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", [path for path in PAGES if examples("sh", [path])], ids=lambda path: path.name
)
def test_the_shell_examples_run(path, warehouse, pocl):
    shutil.copytree(ROOT / "warehouse" / "samples", warehouse / "samples")
    for driver in ("580.1", "580.2"):
        ulpmap.ingest(warehouse / "samples" / "h200-opencl.obs", driver=driver)
    ulpmap.capture(device=pocl, kernels=["sin"], lanes=1000)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for line in command_lines(examples("sh", [path])):
        done = subprocess.run(
            line, shell=True, env=environment, input="", capture_output=True, text=True
        )
        is_gate = re.match("ulpmap (check|diff|fixtures) ", line)
        assert done.returncode in ((0, 1) if is_gate else (0,)), (line, done.stderr)
        assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_the_examples_that_cannot_run_here_are_valid_commands():
    lines = [line for line in command_lines(examples("bash")) if re.search(r"\bulpmap \w", line)]
    assert lines
    for line in lines:
        words = shlex.split(line, comments=True)
        name, *arguments = words[words.index("ulpmap") + 1 :]
        typer.main.get_command(application()).commands[name].make_context(name, arguments)


def test_the_documented_columns_are_the_views():
    ulpmap.capture(device="numpy", kernels=["sin"], lanes=1)
    for view in (
        "runs",
        "run_kernels",
        "arrivals",
        "rejects",
        "retirements",
        "refusals",
        "failed_captures",
        "acceptances",
        "facts",
        "lanes",
        "sweep_kernels",
        "sweep_classes",
        "sweep_histogram",
        "sweep_blocks",
    ):
        assert f"`{', '.join(ulpmap.sql(f'FROM {view}').columns)}`" in page(
            "reference/warehouse.md"
        )
