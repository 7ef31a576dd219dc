"""Publishing a file on other systems and file systems, all of which are simulated."""

import errno
import os
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ulpmap.warehouse import files


def publish(path, text="new"):
    with files.publishing(path) as draft:
        draft.write_text(text)


def refuse(code):
    raise OSError(code, os.strerror(code))


def failing_fsync(monkeypatch, code, is_kind):
    def fsync(descriptor):
        if is_kind(os.fstat(descriptor).st_mode):
            refuse(code)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="linux"))


def test_a_file_system_that_cannot_sync_folders_is_written(monkeypatch, tmp_path):
    failing_fsync(monkeypatch, errno.EINVAL, stat.S_ISDIR)
    publish(tmp_path / "new folder/file")
    assert (tmp_path / "new folder/file").read_text() == "new"


@pytest.mark.parametrize(
    ("code", "is_kind"), [(errno.EIO, stat.S_ISDIR), (errno.EINVAL, stat.S_ISREG)]
)
def test_any_other_failure_to_sync_is_reported(monkeypatch, tmp_path, code, is_kind):
    failing_fsync(monkeypatch, code, is_kind)
    with pytest.raises(files.WriteFailure, match=os.strerror(code)):
        publish(tmp_path / "file")


@pytest.mark.parametrize(
    ("code", "expected"), [(0, ["full"] * 2), (errno.ENOTSUP, ["full", "fsync"] * 2)]
)
def test_macos_flushes_the_drives_cache_where_it_can(monkeypatch, tmp_path, code, expected):
    calls = []

    def fcntl(descriptor, command):
        calls.append(command)
        if code:
            refuse(code)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="full"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    publish(tmp_path / "file")
    assert calls == expected


@pytest.fixture
def open_on_windows(monkeypatch, tmp_path):
    """A file that a reader holds until the writer has waited so many times."""

    def hold(turns):
        waits, replace = [], Path.replace
        monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
        monkeypatch.setattr(files, "time", SimpleNamespace(sleep=waits.append))
        monkeypatch.setattr(
            Path, "replace", lambda *p: refuse(errno.EACCES) if len(waits) < turns else replace(*p)
        )
        (tmp_path / "file").write_text("old")
        return tmp_path / "file"

    return hold


def test_windows_waits_for_a_reader_to_close_the_file(open_on_windows):
    publish(path := open_on_windows(3))
    assert path.read_text() == "new"


def test_a_file_that_stays_open_on_windows_is_kept_and_named(open_on_windows, tmp_path):
    with pytest.raises(files.WriteFailure, match=r"cannot write .*file: .* Close any program"):
        publish(path := open_on_windows(1000))
    assert [each.read_text() for each in tmp_path.iterdir()] == [path.read_text()] == ["old"]
