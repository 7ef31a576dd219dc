import re
import shlex
import sys

import pytest

from ulpmap import exceptions
from ulpmap.backends import BACKENDS


@pytest.mark.slow
@pytest.mark.parametrize("backend", [name for name, entry in BACKENDS.items() if entry.needs])
def test_a_missing_extra_is_mentioned_only_where_it_matters(cli, monkeypatch, pocl, backend):
    monkeypatch.setitem(sys.modules, BACKENDS[backend].needs, None)
    hint = f"pip install -e '.[{backend}]'"
    listed, named = cli("devices"), cli("capture", f"--device={backend}")
    assert (listed.status, hint in listed.err, backend in listed.out) == (0, True, False)
    assert (named.status, hint in named.err) == (3, True)
    unasked = cli("capture", "--kernel=floor")
    assert (unasked.status, unasked.err) == (0, "")


def test_with_no_clone_the_advice_names_the_extras_packages(monkeypatch, tmp_path):
    monkeypatch.setattr(exceptions, "__file__", str(tmp_path / "ulpmap" / "exceptions.py"))
    command, *packages = shlex.split(exceptions.how_to_install("cublas").removeprefix("run pip "))
    assert command == "install"
    assert [re.split("[<>=]", package)[0] for package in packages] == [
        "cuda-pathfinder", "cupy-cuda13x", "nvidia-cuda-nvrtc", "nvidia-cuda-runtime",
        "nvidia-cublas",
    ]  # fmt: skip
