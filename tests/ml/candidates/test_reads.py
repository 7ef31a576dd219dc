"""What a callable reads is part of its identity, so a hit is never stale."""

import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ulpmap
from made_up_candidates import SILU, admit, flags, lookup, python, tune
from support import rows
from ulpmap import InputError

pytestmark = pytest.mark.slow

X = np.ones((2, 7, 93), np.float32)
SCALED = """
import os
SCALE = np.float32(os.environ.get("MY_SCALE", "1"))
def f(x): return right(x) * SCALE
"""


def reading(*statements, **fields):
    """An admitted callable that runs the statements in each call."""
    body = "".join(f"    {statement}\n" for statement in statements)
    opening = "import ctypes, mmap, os, pathlib, tempfile\ndef f(x):\n"
    (trial,) = admit(python("p", f"{opening}{body}    return right(x)", **fields)).trials
    assert trial.admitted, trial.reason
    return trial


def exported():
    ulpmap.cache_export("cache.json")
    cache = ulpmap.load_cache("cache.json")
    return lambda: cache.lookup(**SILU, dtype="f32")


def install(monkeypatch, name, source):
    """A library with a version."""
    folder = Path("libraries").absolute()
    (folder / f"{name}-1.dist-info").mkdir(parents=True)
    (folder / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(folder)


def test_a_changed_variable_is_a_miss_everywhere_and_is_judged_afresh(cli, monkeypatch):
    first = admit(python("p", SCALED)).winner
    deployed = exported()
    hit = deployed()
    kernel = hit.load()
    monkeypatch.setenv("MY_SCALE", "2")
    change = "the variable MY_SCALE is set now, and was not"
    for miss in (lookup(), lookup("p.toml"), lookup(file="cache.json"), deployed()):
        assert (miss.parts, miss.reason) == (("candidate",), f"candidate differs: for p, {change}")
    for use in (hit.load, lambda: kernel(X)):
        with pytest.raises(InputError, match=change):
            use()
    done = cli("admit", "p.toml", *flags(oracle=4))
    assert (done.status, change in done.err) == (1, True)
    assert lookup().parts == ("verdict",)

    monkeypatch.delenv("MY_SCALE")
    assert (tune("p.toml").ran, lookup().certificate.trial_id) == (set(), first.trial_id)
    assert deployed()
    assert exported()()
    assert kernel(X) == pytest.approx(X * 0.7310586)
    assert rows("SELECT trial_id FROM autotune_cache") == [(first.trial_id,)]


def test_each_certified_value_of_a_variable_gets_its_own_import(monkeypatch):
    body = "import os\nMODE = os.environ['MY_MODE']\ndef f(x):\n print(MODE)\n return right(x)"
    for mode in "ab":
        monkeypatch.setenv("MY_MODE", mode)
        assert tune(python("p", body)).ran
    deployed, printed = exported(), []
    monkeypatch.setattr("builtins.print", printed.append)
    for mode in "aba":
        monkeypatch.setenv("MY_MODE", mode)
        deployed().load()(X)
    assert printed == ["a", "b", "a"]


def test_every_way_to_read_a_variable_counts_and_no_other_variable_does(monkeypatch):
    library = "import os\nos.getenv('LIB_AT_IMPORT'), os.getenv('TERM')\n"
    install(monkeypatch, "triton", library + "os.environ.setdefault('TRITON_CACHE_DIR', '/cache')")
    monkeypatch.setenv("BY_INDEX", "1"), monkeypatch.setenv("TRITON_WAS_SET", "1")
    reading(
        "import triton",
        "os.environ['BY_INDEX'], os.getenv('by_getenv'), 'BY_IN' in os.environ",
        "os.environb.get(b'BY_BYTES'), os.path.expandvars('$BY_CACHE_DIR')",
        "dict(os.environ).get('BY_COPY'), [n for n in os.environ if n.startswith('FAMILY_')]",
        "ctypes.CDLL(None).getenv(b'BY_C')",
        "os.getenv('PWD'), os.getenv('PYTEST_CURRENT_TEST'), tempfile.gettempdir()",
    )
    deployed = exported()
    for name in (
        "BY_INDEX", "by_getenv", "BY_IN", "BY_BYTES", "BY_CACHE_DIR", "BY_COPY", "FAMILY_X", "BY_C",
        "LIB_AT_IMPORT", "TRITON_ANY", "TRITON_WAS_SET", "TORCHINDUCTOR_USE_FAST_MATH",
    ):  # fmt: skip
        with monkeypatch.context() as patch:
            patch.setenv(name, "other")
            assert f"the variable {name} " in deployed().reason
    with monkeypatch.context() as patch:
        patch.delenv("TRITON_WAS_SET")
        assert "TRITON_WAS_SET is no longer set" in deployed().reason
    ever_changing = "PWD", "OLDPWD", "SHLVL", "TMPDIR", "PYTEST_CURRENT_TEST"
    for name in (*ever_changing, "TERM", "HOME", "TRITON_CACHE_DIR", "UNRELATED"):
        monkeypatch.setenv(name, "/other")
    assert deployed()


def test_a_variable_that_the_module_sets_is_no_change(monkeypatch):
    body = """
    import os
    os.environ.setdefault("MY_DEFAULT", "1")
    os.environ["MY_FIXED"] = "1"
    def f(x): return right(x) * np.float32(os.environ["MY_FIXED"])
    """
    monkeypatch.setenv("MY_DEFAULT", ""), monkeypatch.delenv("MY_DEFAULT")
    admit(python("p", body))
    monkeypatch.setenv("MY_FIXED", "2")
    kernel = lookup().load()
    assert kernel(X) == pytest.approx(X * 0.7310586)
    assert lookup()
    monkeypatch.setenv("MY_FIXED", "2")
    with pytest.raises(InputError, match="MY_FIXED has changed"):
        kernel(X)


def test_no_value_is_stored_or_shown(cli, monkeypatch, tmp_path):
    secret = "hunter2"
    (tmp_path / secret).write_text(secret)
    monkeypatch.setenv("MY_TOKEN", secret), monkeypatch.setenv("XLA_FLAGS", secret)
    body = """
    import os
    def f(x, N):
        token = open(os.environ["MY_TOKEN"]).read()
        return right(x) * np.float32(float(token) if N else 1)
    """
    admitted, raised = tune(python("p", body, parameters={"N": [0, 1]})).trials
    assert admitted.admitted
    assert "could not convert string to float: '${" in raised.reason
    exported()
    monkeypatch.setenv("MY_TOKEN", "hunter3")
    missed = cli("cache", "lookup", *flags()).out
    assert "MY_TOKEN has changed" in missed
    stored = [rows(f"SELECT COLUMNS(*)::TEXT FROM {view}") for view in ("trials", "candidates")]
    everything = f"{stored} {Path('cache.json').read_text()} {missed}"
    assert "hunter" not in everything
    assert hashlib.sha256(secret.encode()).hexdigest()[:16] not in everything


def test_every_way_to_read_a_file_counts(tmp_path):
    names = ["text", "array.npy", "raw", "memmap", "mapped", "table.txt", "by_c", "folder/first"]
    Path("folder").mkdir()
    for name in names:
        Path(name).write_text("1234")
    np.save("array.npy", np.ones(1000))
    # The names are computed, so that none is found just because the source mentions it.
    reading(
        "at = lambda name: name[1:]",
        "pathlib.Path(at('_text')).read_text(), np.load(at('_array.npy'), mmap_mode='r')",
        "np.fromfile(at('_raw'), np.uint8), np.memmap(at('_memmap')), np.loadtxt(at('_table.txt'))",
        "with open(at('_mapped')) as file: mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)",
        f"ctypes.CDLL(None).access({os.fsencode(tmp_path / 'by_c')!r}, 0)",
        "[path.read_bytes() for path in pathlib.Path(at('_folder')).iterdir()]",
        "os.path.exists(at('_optional'))",
    )
    deployed = exported()
    kernel = deployed().load()
    for name in names:
        path, before = Path(name), Path(name).stat()
        sound = path.read_bytes()
        path.write_bytes(sound[:-1] + b"5")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert deployed().reason.endswith(f"{name} has changed")
        with pytest.raises(InputError, match=name):
            kernel(X)
        path.write_bytes(sound)
        assert deployed()
    Path("optional").touch(), Path("folder/second").touch(), Path("raw").unlink()
    for change in ("optional is there now", "folder/ has changed", "raw is no longer there"):
        assert change in lookup().reason


def test_a_file_that_is_open_for_appending_counts_if_it_can_be_read():
    for name in ("both", "touched", "log"):
        Path(name).write_text("1")
    reading(
        "with open('both', 'a+') as file: file.seek(0), file.read()",
        "open('touched', 'a').close(), open('touched').read()",
        "with open('log', 'a') as file: file.write('call')",
    )
    Path("log").write_text("2")
    for name in ("both", "touched"):
        assert lookup()
        Path(name).write_text("2")
        assert lookup().reason.endswith(f"{name} has changed")
        Path(name).write_text("1")


def test_a_computed_path_counts_if_native_code_reads_it_and_not_if_it_writes(monkeypatch, tmp_path):
    install(monkeypatch, "jit", "def built(): return '.cache/built'")
    Path(".cache").mkdir(), Path(".cache/built").touch()
    monkeypatch.setenv("MY_FOLDER", f"{tmp_path}/")
    names = [f"{stem}.pq" for stem in ("t1", "t2", "t3", "t4", "t5", "t6")]
    for name in (*names, "old.pq"):
        pq.write_table(pa.table({"v": [1]}), name)
    body = """
    import os, jit, pyarrow as pa, pyarrow.parquet as pq
    END = ".pq"
    pq.read_table(f"t{1}{END}"), pq.read_table(os.environ["MY_FOLDER"] + "t2" + END)
    def f(x):
        pq.read_table([f"t3{END}"]), pq.read_table(source=f"t4{END}")
        local, cached = f"t5{END}", jit.built()
        pa.memory_map(local).close(), pa.OSFile(os.path.join(".", "t6" + END)).close()
        for stem in ("old", "new"):
            pq.write_table(pa.table({"v": [os.urandom(8)]}), stem + END)
        return right(x)
    """
    (trial,) = admit(python("p", body)).trials
    assert trial.admitted, trial.reason
    assert len(json.loads(trial.reads)["files"]) == len(names), trial.reads
    deployed = exported()
    for name in names:
        assert deployed()
        sound = Path(name).read_bytes()
        pq.write_table(pa.table({"v": [2]}), name)
        assert deployed().reason.endswith(f"{name} has changed")
        Path(name).write_bytes(sound)


def test_the_calls_that_rank_a_candidate_are_not_traced():
    body = """
    import sys
    def f(x):
        with open("calls", "a") as log: print("tracing" in repr(sys.gettrace()), file=log)
        return right(x)
    """
    assert tune(python("p", body)).winner
    calls = Path("calls").read_text().split()
    assert calls[0] == "True"
    assert "False " * 6 in " ".join([*calls, ""])


@pytest.mark.parametrize("arguments", ["'my.db'", "'file:my.db?mode=ro', uri=True"])
def test_a_change_that_is_only_in_sqlites_log_counts(arguments):
    writer = sqlite3.connect("my.db")
    writer.executescript("PRAGMA journal_mode=wal; CREATE TABLE t(v); INSERT INTO t VALUES (1)")
    writer.close()
    reading(f"import sqlite3; sqlite3.connect({arguments}).execute('SELECT v FROM t').fetchall()")
    assert lookup()
    writer = sqlite3.connect("my.db")
    writer.execute("SELECT v FROM t").fetchall()
    assert lookup()
    writer.executescript("UPDATE t SET v = 2")
    assert "my.db-wal is there now" in lookup().reason
    writer.close()


def test_the_target_of_a_link_counts_if_it_is_read():
    Path("scale").symlink_to("1"), Path("followed").symlink_to(".")
    trial = reading("os.readlink('scale'), os.path.realpath('followed')")
    assert list(json.loads(trial.reads)["files"]) == ["scale (link)"]
    assert lookup()
    Path("scale").unlink(), Path("scale").symlink_to("2")
    assert lookup().reason.endswith("scale (link) has changed")


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_native_library_counts_with_what_it_reads(monkeypatch):
    Path("own.c").write_text("""
    #include <stdio.h>
    #include <stdlib.h>
    int peek(void) { return !getenv("NATIVE_MODE") + fclose(fopen("native.bin", "rb")); }
    """)
    Path("native.bin").write_bytes(b"\0")
    subprocess.run(["cc", "-shared", "-fPIC", "own.c", "-o", "own.so"], check=True)
    reading("ctypes.CDLL('./own' + os.extsep + 'so').peek()")
    assert lookup()
    with monkeypatch.context() as patch:
        patch.setenv("NATIVE_MODE", "1")
        assert "NATIVE_MODE" in lookup().reason
    for name in ("native.bin", "own.so"):
        Path(name).write_bytes(b"\1")
        assert f"{name} has changed" in lookup().reason


def test_a_binary_file_that_is_listed_travels_with_the_candidate():
    np.save("scale.npy", np.float32(1))
    body = """
    from pathlib import Path
    SCALE = np.load(Path(__file__).with_name("scale.npy"))
    def f(x): return right(x) * SCALE
    """
    assert admit(python("p", body, files=["scale.npy"])).admitted
    deployed = exported()
    np.save("scale.npy", np.float32(2))
    assert lookup("p.toml").reason == "candidate differs: p has changed in its binary files"
    assert not admit("p.toml").admitted
    assert deployed().load()(X) == pytest.approx(X * 0.7310586)


def test_a_crash_is_not_recalled_once_what_it_read_has_changed():
    candidate = python("p", "import os\nos.path.exists('table') or os.abort()\nf = right")
    assert admit(candidate).trials[0].problem == "crash"
    assert not admit(candidate).ran
    Path("table").touch()
    assert admit(candidate).admitted


def test_caches_logs_and_places_do_not_count_and_an_export_hits_elsewhere(monkeypatch, tmp_path):
    install(
        monkeypatch, "jit",
        "import os, pathlib\n"
        "def compile():\n"
        "    pathlib.Path(os.environ['JIT_CACHE_DIR'], 'built').read_text()\n"
        "    pathlib.Path.home().joinpath('.cache', 'jit').read_text()\n",
    )  # fmt: skip
    for machine in (tmp_path / "one", tmp_path / "two"):
        for name in ("work/near", "work/resolved", "home/table", "home/.cache/jit", "jit/built"):
            (machine / name).parent.mkdir(parents=True, exist_ok=True)
            (machine / name).write_text(str(machine) if "jit" in name else "alike")

    def be(machine):
        monkeypatch.chdir(tmp_path / machine / "work")
        monkeypatch.setenv("HOME", str(tmp_path / machine / "home"))
        monkeypatch.setenv("JIT_CACHE_DIR", str(tmp_path / machine / "jit"))

    be("one")
    Path("calls.log").touch(), Path("scratch.npy").touch()
    trial = reading(
        "import jit; jit.compile()",
        "open('near').close(), open(os.path.expanduser('~/table')).close()",
        "open(os.path.abspath('_resolved'[1:])).close(), open('calls.log', 'a').write('call')",
        "np.save('scratch.npy', x), np.load('scratch.npy')",
        "with tempfile.NamedTemporaryFile() as file: open(file.name).close()",
    )
    assert sorted(json.loads(trial.reads)["files"]) == ["${HOME}/table", "near", "resolved"]
    deployed = exported()
    be("two")
    shutil.rmtree(tmp_path / "one")
    assert deployed()
    (tmp_path / "two/home/table").write_text("unlike")
    assert "${HOME}/table has changed" in deployed().reason


def test_a_switch_that_is_set_to_the_value_it_had_is_no_change():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    admit(python("p", "def f(a, b): return a + b", "add", arrays="torch"), op="add")
    ulpmap.cache_export("cache.json")
    cache, x = ulpmap.load_cache("cache.json"), torch.ones(2, 7, 93)
    key = {**SILU, "op": "add", "dtype": "f32"}
    kernel = cache.lookup(**key).load()
    try:
        torch.set_float32_matmul_precision("medium")
        assert "fp32_precision is bf16, not ieee" in cache.lookup(**key).reason
    finally:
        torch.set_float32_matmul_precision("highest")
    assert cache.lookup(**key)
    assert lookup(op="add")
    assert torch.equal(kernel(x, x), 2 * x)
