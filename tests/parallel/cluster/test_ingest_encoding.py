"""`--encoding` reaches the readers on a cluster's workers."""

from pathlib import Path

import pytest

from support import obs, rows
from ulpmap import corpus


@pytest.mark.slow
@pytest.mark.parametrize("words", [["ingest", "in"], ["refresh", "--inbox=in", "--settle=0"]])
def test_a_worker_reads_a_refused_file_once_its_encoding_is_given(cluster, cli, monkeypatch, words):
    Path("in").mkdir()
    Path("in/a.obs").write_text(obs([("sin", 1.0, 0.5)], device="Café GPU"), encoding="cp1252")
    monkeypatch.setattr(corpus, "read", lambda *_: pytest.fail("read here, and not by the worker"))
    refused = cli(*words, "--cluster", cluster.address)
    assert (refused.status, "--encoding" in refused.err) == (2, True)
    assert cli(*words, "--cluster", cluster.address, "--encoding=windows-1252").status == 0
    assert rows("SELECT device FROM runs") == [("Café GPU",)]
