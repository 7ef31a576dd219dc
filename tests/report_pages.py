"""A warehouse with something for each view of the report, and reading a page with no browser."""

import base64
import gzip
import json
import re
from pathlib import Path

from playwright.sync_api import expect

import lab
import ulpmap
from made_up_candidates import python, tune
from support import SAMPLES, obs

expect.set_options(timeout=60_000)

VIEWS = (
    "summary", "overview", "kernel/sqrt", "kernel/bitcount", "history", "behaviour", "fixtures",
    "tuning",
)  # fmt: skip
HOSTILE = "<script>document.title='run'</script><a href='x'>%{y}&#?"
LLVMPIPE = "llvmpipe (256 bits) · vulkan"
H200 = "NVIDIA H200 · opencl · vm"

_WRONG_BLAS = """
name = "Example BLAS"

def saxpy(n, alpha, x, incx, y, incy):
    for i in range(n if alpha != 0 else 0):
        j, k = ((i if step >= 0 else i + 1 - n) * step for step in (incx, incy))
        y[k] = float(alpha) * float(x[j]) + float(y[k])

def sgemmtr(**arguments):
    pass
"""
_SILU = "def f(x, scale): return right(x) * x.dtype.type(scale)"


def data_of(path):
    packed = re.search('<script id="data"[^>]*>([^<]*)<', Path(path).read_text(encoding="utf-8"))
    return json.loads(gzip.decompress(base64.b64decode(packed[1])))


def changes_in(path):
    """The verdict and the kernel of each change, oldest first."""
    changes = [change for history in data_of(path)["histories"] for change in history["changes"]]
    return [(change["verdict"], change["kernel"]) for change in reversed(changes)]


def visit(page, view):
    """Go to an address, and wait until the page has drawn it."""
    script = """view => new Promise(drawn => {
        addEventListener("hashchange", () => setTimeout(drawn), { once: true });
        if (location.hash === `#${view}`) drawn(); else location.hash = view;
    })"""
    page.evaluate(script, view)


def cells(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"{table} tbody tr").all()]


def traces(page, chart):
    page.wait_for_selector(f"#{chart} svg")
    return page.evaluate("id => document.getElementById(id).data", chart)


def ingest(lanes, device, file="night.obs", **stated):
    Path(file).write_text(obs(lanes, device=device))
    ulpmap.ingest(file, **stated)


def fill_warehouse():
    """Fill the current folder's warehouse."""
    ulpmap.ingest([SAMPLES / name for name in ("h200-catalogue.parquet", "h200-cuda.parquet")])
    # This joins the catalogue's timeline, but states no options and so has no profile.
    ulpmap.ingest(SAMPLES / "h200-opencl.obs", host="vm")
    ulpmap.ingest([SAMPLES / "llvmpipe.obs", SAMPLES / "h200-vulkan.obs"])
    for day, steps_off in enumerate((0, 9, 1), start=1):
        lanes = [("sqrt", 9.0, 0x40400000 + steps_off), ("sqrt", 4.0, 2.0)]
        ingest(lanes, HOSTILE, driver=f"{day}.0", captured_at=f"2026-01-0{day}")
    for day, whole_part in ((1, 2.0), (2, 3.0)):
        lanes = [("cvti", 2.5, whole_part), ("sqrt", 4.0, 2.0)]
        ingest(lanes, "Converter", driver=f"{day}.0", captured_at=f"2026-01-0{day}")
    for host in ("h1", "h10", "h5"):
        Path("night.obs").write_text(lab.capture("h5", 0)[1])
        ulpmap.ingest("night.obs", host=host, options="")
    ulpmap.ref(SAMPLES / "pocl.obs", "right.obs")
    ulpmap.ingest("right.obs")
    ulpmap.sweep(device="numpy", kernels=["sin"], range="1.999:2.001")

    Path("example_blas.py").write_text(_WRONG_BLAS)
    ulpmap.fixtures(library="example_blas:", routines=["saxpy", "sgemmtr"], runs=2)
    tune(python("scaled", _SILU, parameters={"scale": [1, 1.01]}), shape="1..20x16", batch=1)
