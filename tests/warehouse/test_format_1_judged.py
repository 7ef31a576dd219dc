"""Format 1's suites, trials, certificates and sweep verdicts open in every later version."""

import shutil

import pytest

import ulpmap
from support import DATA, bits, rows


@pytest.fixture
def _stored(warehouse):
    shutil.copytree(DATA / "warehouse-1-judged", warehouse)


@pytest.mark.usefixtures("_stored")
def test_every_fact_is_there():
    assert ulpmap.verify().findings == []
    for view, shape in (("trials", "2x5"), ("certificates", "2x3")):
        assert rows(f"SELECT candidate, shape, config, admitted FROM {view} ORDER BY config") == [
            ("plus", shape, '{"EXTRA":0}', True),
            ("plus", shape, '{"EXTRA":1}', False),
        ]
    assert rows("SELECT routine, verdict, output_bits['x'] FROM fixture_runs") == [
        ("sscal", "pass", [bits(2.0), bits(4.0), bits(6.0)])
    ]
    assert rows("SELECT kernel, verdict, judged FROM verdicts WHERE profile = 'opencl-full'") == [
        ("exp", "pass", 8390)
    ]


def test_its_cache_file_loads_and_imports():
    (key,) = ulpmap.load_cache(DATA / "cache-1.json").keys()
    assert (key.op, key.shape) == ("add", "2x3")
    imported = ulpmap.cache_import(DATA / "cache-1.json")
    assert (imported.passes, imported.rejections, imported.new) == (1, 1, 2)


@pytest.mark.usefixtures("_stored")
def test_its_sweeps_counted_no_backward_steps():
    assert rows("SELECT DISTINCT backward_steps FROM sweep_kernels") == [(None,)]
