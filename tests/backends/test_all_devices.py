import os
from pathlib import Path

import pytest

import ulpmap
from support import ONE
from ulpmap import backends
from ulpmap.backends import Registration

SMALL = ("--kernel=sin", "--lanes=64", "--format=json")


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Leave only these faulty devices and numpy, here and in every child process."""
    registered = {
        "faulty": Registration("faulty_backend", needs="numpy"),
        "numpy": backends.BACKENDS["numpy"],
    }
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(
        "from ulpmap.backends import BACKENDS, Registration\n"
        f"BACKENDS.update({registered!r})\n"
        "print('start-up prints too', end='', flush=True)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setattr(backends, "BACKENDS", registered)
    return lambda *names: monkeypatch.setenv("FAULTY_DEVICES", ",".join(names))


def stored_devices():
    return sorted(run.provenance.device.split()[0] for run in ulpmap.runs())


@pytest.mark.slow
def test_the_real_devices_each_give_rows_of_one_array(cli, devices, pocl, llvmpipe):
    result = cli("run", "--device=all", *SMALL)
    assert result.status == 0
    assert [(row["backend"], row["device"]) for row in result.rows] == [
        (device.backend, device.name) for device in devices
    ]
    assert [row["run_id"] for row in result.rows] == [run.run_id for run in ulpmap.runs()]


@pytest.mark.slow
def test_devices_that_fail_cost_only_their_own_runs(cli, machine):
    machine("aborts", "works", "exits", "refuses", "works")
    result = cli("capture", "--device=all", *SMALL)
    assert (result.status, [row["backend"] for row in result.rows]) == (3, ["faulty", "numpy"])
    assert stored_devices() == ["NumPy", "works"]
    assert "crashed with SIGABRT:\n" in result.err
    assert "a driver's last words" in result.err
    assert "exits (faulty:#2) failed: it crashed with status 0" in result.err
    assert "refuses (faulty:#3) failed: refuses (1) cannot be used: it is busy" in result.err


@pytest.mark.slow
def test_the_time_limit_is_on_progress_and_not_on_the_whole_job(machine):
    machine("hangs", "slow")
    kernels = ["sin", "cos", "tan", "exp", "ln", "sqrt", "rcp"]  # A second each.
    attempts = ulpmap.on_all_devices(ulpmap.capture, timeout=6, kernels=kernels, lanes=64)
    assert [device.name.split()[0] for device in attempts.done] == ["slow", "NumPy"]
    ((device, failure),) = attempts.failed.items()
    assert (device.name, "no progress for 6 s" in failure) == ("hangs", True)
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("hung.pid").read_text()), 0)


@pytest.mark.slow
def test_a_driver_that_aborts_in_listing_stops_no_command(cli, machine):
    machine("aborts in listing")
    for command, status in (
        (["devices", "--format=json"], 0),
        (["capture", *SMALL], 0),
        (["capture", "--device=all", *SMALL], 3),
    ):
        result = cli(*command)
        assert (result.status, [row["backend"] for row in result.rows]) == (status, ["numpy"])
        assert "the faulty backend could not list its devices" in result.err


@pytest.mark.slow
def test_one_that_hangs_in_listing_is_given_up(machine, monkeypatch):
    machine("hangs in listing")
    monkeypatch.delitem(backends.BACKENDS, "numpy")
    assert "no progress" in backends.survey(timeout_s=2).crashed["faulty"]


@pytest.mark.slow
def test_every_device_replays_the_same_run_and_its_notes_arrive(cli, machine, corpus):
    machine("works")
    cli("ingest", corpus([("absf", ONE, ONE), ("cubeid", 0, 0)]))
    result = cli("capture", "--device=all", "--inputs=latest")
    assert result.status == 0
    assert result.err.count("the catalogue does not have them: cubeid") == 2


@pytest.mark.slow
def test_a_sweep_prints_a_table_for_each(cli, machine):
    machine("works")
    result = cli("sweep", "--device=all", "--kernel=sin", "--range=1:1")
    assert (result.status, result.out.count("swept in")) == (0, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "message", "skips"),
    [("--kernel=sine", "unknown kernel", 0), ("--width=4", "every device was skipped", 2)],
)
def test_options_that_suit_no_device_are_bad_input(cli, machine, option, message, skips):
    machine("works")
    result = cli("capture", "--device=all", option)
    assert (result.status, result.err.count("is skipped")) == (2, skips)
    assert result.err.count(message) == 1


def test_a_whole_name_or_a_number_picks_one_device(machine):
    machine("works too", "works", "works")
    picked = [backends.connect(f"faulty:{part}").device.index for part in ("ork", "Works", "#2")]
    assert picked == [0, 1, 2]


def test_among_equals_opencl_comes_first_and_no_other_backend_is_asked(monkeypatch):
    gpu = backends.Device("opencl", "A GPU", "discrete", "", "", "")
    monkeypatch.setattr("ulpmap.backends.opencl.devices", lambda: [gpu])
    monkeypatch.setattr(backends.child, "call", lambda *_, **__: pytest.fail("another was asked"))
    assert next(backends.list_devices()) == gpu


def test_an_optional_backends_gpu_is_chosen_before_a_cpu(machine, monkeypatch):
    machine("works")
    monkeypatch.setattr(backends, "BACKENDS", dict(reversed(backends.BACKENDS.items())))
    assert backends.connect().device.name == "works"


def test_a_function_for_one_device_points_to_the_one_for_all():
    with pytest.raises(ulpmap.InputError, match="on_all_devices"):
        ulpmap.capture(device="all")
