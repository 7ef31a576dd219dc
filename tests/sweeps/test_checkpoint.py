import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from ulpmap.exceptions import SystemFailure
from ulpmap.sweeps.checkpoint import Checkpoint
from ulpmap.sweeps.plan import Shard

TALLY = SimpleNamespace(done=np.zeros(3, bool))


def test_discarding_removes_its_shards_drafts_and_no_others(tmp_path, monkeypatch):
    folder, killed = tmp_path / "unfinished", tmp_path / "killed"
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", lambda *_, **__: shutil.copytree(folder, killed))
        Checkpoint(folder / "ab.npz").of_shard(Shard(1, 2)).save(TALLY)
    Checkpoint(killed / "a.npz").discard()
    assert [path.suffix for path in killed.iterdir()] == [".draft"]
    Checkpoint(killed / "ab.npz").discard()
    assert list(killed.iterdir()) == []


def test_a_save_outlives_another_process_discarding_its_draft(tmp_path, monkeypatch):
    path = tmp_path / "unfinished" / "a.npz"
    monkeypatch.setattr(np, "savez", lambda *_, **__: Checkpoint(path).discard())
    Checkpoint(path).save(TALLY)
    assert list(path.parent.iterdir()) == []


def test_any_other_failure_to_save_is_an_error(tmp_path):
    (tmp_path / "unfinished").touch()
    with pytest.raises(SystemFailure, match="cannot write"):
        Checkpoint(tmp_path / "unfinished" / "a.npz").save(TALLY)
