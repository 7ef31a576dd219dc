import sys

import pytest

from ulpmap.backends import BACKENDS


@pytest.mark.parametrize("backend", [name for name, entry in BACKENDS.items() if entry.needs])
def test_a_missing_extra_is_mentioned_only_where_it_matters(cli, monkeypatch, pocl, backend):
    monkeypatch.setitem(sys.modules, BACKENDS[backend].needs, None)
    hint = f"pip install -e '.[{backend}]'"
    listed, named = cli("devices"), cli("capture", f"--device={backend}")
    assert (listed.status, hint in listed.err, backend in listed.out) == (0, True, False)
    assert (named.status, hint in named.err) == (3, True)
    unasked = cli("capture", "--kernel=floor")
    assert (unasked.status, unasked.err) == (0, "")
