"""`status` shows a host whose upload was refused, or whose capture gave no run."""

import itertools
import shlex
import socket
import time
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pytest

import ulpmap
from made_up_nights import drop, one_round, roots, row_of, states
from support import obs, rows
from ulpmap import InputError, SystemFailure
from ulpmap.backends.build import Build


def test_a_refused_file_is_not_hidden_by_the_others_of_its_night():
    def upload(day, *texts):
        for minute, text in enumerate(texts):
            drop(f"a/2026-01-0{day}T03:0{minute}.obs", text)
        one_round()
        return ulpmap.status().rows["state"].to_list()

    first, second = obs(roots(0), "G"), obs(roots(0), "H")
    assert upload(1, first, second) == ["ok", "ok"]
    assert upload(2, "junk", second) == ["failing", "failing"]
    assert upload(3, first, second) == ["ok", "ok"]


def test_a_refused_upload_fails_its_host_until_a_later_run():
    drop("a/2026-01-01.obs", obs(roots(0))), drop("a/2026-01-02.obs", "Segmentation fault")
    drop("b/2026-01-02.obs", ""), drop("notes.txt", "junk")
    assert sorted(one_round()) == ["new", "refused", "refused", "refused"]
    assert one_round() == []
    assert states() == {"a": "failing", "b": "failing"}
    assert (row_of("b")["last_run_id"], row_of("a")["since"].day) == (None, 2)
    assert len(ulpmap.sql(shlex.split(row_of("a")["command"])[2])) == 1
    drop("a/2026-01-03.obs", obs(roots(0))), drop("b/2026-01-02.obs", obs(roots(0)))
    assert one_round() == ["new", "new"]
    assert "failing" not in states().values()


def test_the_same_junk_is_news_again_after_a_good_file():
    for text, status, state in [("?", "refused", "failing"), (obs(roots(0)), "new", "ok")] * 2:
        drop("a/latest.obs", text if status == "refused" else text + f"{time.time()}\n")
        assert one_round("{host}/latest.obs") in ([status], ["known"])
        assert states() == {"a": state}


def test_a_failure_leaves_with_its_host_or_by_acceptance():
    drop("a/2026-01-01.obs", obs(roots(0))), drop("c/2026-01-02.obs", obs(roots(0)))
    drop("a/2026-01-02.obs", "?"), drop("typo/2026-01-02.obs", "?")
    one_round()
    ulpmap.retire(host="a"), ulpmap.accept(host="typo", reason="not a host")
    assert states() == {"c": "ok"}


@pytest.mark.slow
def test_a_capture_that_fails_wholly_is_failing_until_one_works(pocl, plant_code, monkeypatch):
    def capture():
        return ulpmap.capture(device=pocl, kernels=["ceil"], lanes=64)

    capture(), ulpmap.capture(device="numpy", kernels=["ceil"], lanes=64)
    plant_code("ceil", opencl="no_such_name")
    with pytest.raises(SystemFailure):
        capture()
    found = ulpmap.status().rows.select("variant", "state").rows()
    assert found == [("opencl", "failing"), ("numpy", "ok")]
    assert rows("SELECT host, backend FROM failed_captures") == [(socket.gethostname(), "opencl")]
    plant_code("ceil", opencl="ceil(a)")
    capture()
    assert ulpmap.status()


@pytest.mark.parametrize("job", [ulpmap.capture, partial(ulpmap.sweep, range="1:1.0001")])
def test_a_users_function_that_fails_wholly_is_failing_once_it_has_a_run(job):
    def root(x):
        if is_broken:
            raise RuntimeError("it is broken")
        return np.sqrt(x)

    ulpmap.capture(device="numpy", kernels=["ceil"], lanes=64)
    for is_broken, failing in ((True, 0), (False, 0), (True, 1), (False, 0)):
        with pytest.raises(SystemFailure) if is_broken else nullcontext():
            job(device=root, kernels=["sqrt"])
        assert len(ulpmap.status().rows.filter(state="failing")) == failing


@pytest.mark.parametrize("job", [ulpmap.capture, partial(ulpmap.sweep, range="1:1.0001")])
def test_a_failed_capture_is_not_cleared_by_a_run_of_other_kernels(job):
    def function(x):
        if is_broken:
            raise RuntimeError("it is broken")
        return x

    steps = [("absf", False, "ok"), ("ceil", True, "failing"), ("absf", False, "failing")]
    for kernel, is_broken, state in [*steps, ("ceil", False, "ok"), ("absf", False, "ok")]:
        with pytest.raises(SystemFailure) if is_broken else nullcontext():
            job(device=function, kernels=[kernel])
        row = row_of(socket.gethostname())
        assert row["state"] == state
        if state == "failing":
            assert "of ceil, failed" in row["evidence"]
            assert "RuntimeError: it is broken" in row["evidence"]


def test_a_failed_sweep_is_cleared_only_by_a_sweep_of_its_range():
    def function(x):
        if is_broken:
            raise RuntimeError("it is broken")
        return x

    def sweep(within):
        ulpmap.sweep(device=function, kernels=["absf"], range=within)

    is_broken = False
    sweep("1:1.0001")
    is_broken = True
    with pytest.raises(SystemFailure):
        sweep("2:2.0001")
    is_broken = False
    assert ulpmap.status().rows["state"].to_list() == ["failing", "ok"]
    sweep("1:1.0001"), ulpmap.capture(device=function, kernels=["absf"], lanes=64)
    assert not ulpmap.status()
    sweep("2:2.0001")
    assert ulpmap.status()


@pytest.mark.slow
def test_a_kernel_that_fails_again_does_not_clear_its_failed_capture(pocl, plant_code):
    def capture(*kernels):
        ulpmap.capture(device=pocl, kernels=kernels, lanes=64)

    capture("absf")
    plant_code("ceil", opencl="no_such_name")
    with pytest.raises(SystemFailure):
        capture("ceil")
    capture("absf", "ceil")
    assert "of ceil, failed" in row_of(socket.gethostname())["evidence"]


def test_a_device_that_has_gone_is_failing_but_a_typing_mistake_is_not(corpus, pocl):
    text = obs(roots(0), "Lost GPU").replace("vulkan", "opencl")
    ulpmap.ingest(corpus(text), host=socket.gethostname())
    for name, state in (("opencl:typo", "ok"), ("opencl:Lost", "failing")):
        with pytest.raises(InputError):
            ulpmap.capture(device=name, kernels=["sqrt"])
        assert row_of(socket.gethostname())["state"] == state


@pytest.mark.slow
def test_a_failed_capture_is_cleared_only_when_each_of_its_kernels_has_run(pocl, plant_code):
    def capture(*kernels):
        ulpmap.capture(device=pocl, kernels=kernels, lanes=64)
        return row_of(socket.gethostname())["state"]

    assert capture("floor") == "ok"
    plant_code("floor", opencl="no_such_name"), plant_code("ceil", opencl="no_such_name")
    with pytest.raises(SystemFailure):
        capture("floor", "ceil")
    plant_code("floor", opencl="floor(a)"), plant_code("ceil", opencl="ceil(a)")
    assert (capture("floor"), capture("floor", "ceil")) == ("failing", "ok")


@pytest.mark.slow
def test_a_kernel_that_the_device_lacks_does_not_keep_its_host_failing(pocl, plant_code):
    def capture():
        ulpmap.capture(device=pocl, kernels=["ceil", "floor"], lanes=64)

    ulpmap.capture(device="numpy", kernels=["ceil"], lanes=64)
    plant_code("floor", opencl=None), plant_code("ceil", opencl="no_such_name")
    with pytest.raises(SystemFailure):
        capture()
    assert not ulpmap.status()
    plant_code("ceil", opencl="ceil(a)")
    capture()
    assert ulpmap.status()


@pytest.mark.slow
@pytest.mark.parametrize("is_accepted", [False, True], ids=["mended", "accepted"])
def test_a_kernel_that_never_ran_is_not_forgotten_when_it_is_left_out(
    pocl, plant_code, monkeypatch, is_accepted
):
    real, days, host = Build.provenance, itertools.count(1), socket.gethostname()

    def next_night(*kernels):
        when = datetime(2026, 1, next(days), tzinfo=UTC)
        monkeypatch.setattr(Build, "provenance", lambda b: replace(real(b), captured_at=when))
        ulpmap.capture(device=pocl, kernels=kernels, lanes=64)
        return row_of(host)["state"], row_of(host)["evidence"]

    plant_code("ceil", opencl="no_such_name")
    assert next_night("absf", "ceil") == ("failing", "ceil: did not run")
    for _ in range(2):
        state, evidence = next_night("absf")
        assert state == "regressed"
        assert evidence.startswith("ceil: did not run on 2026-01-01")
    plant_code("ceil", opencl="ceil(a)")
    if is_accepted:
        ulpmap.accept(host=host, reason="It is no longer needed.")
    assert next_night("absf", *["ceil"] * (not is_accepted))[0] == "ok"


@pytest.mark.slow
@pytest.mark.parametrize("on_pocl", [False, True], ids=["c", "opencl"])
@pytest.mark.parametrize("is_sweep", [False, True], ids=["capture", "sweep"])
def test_code_that_no_longer_compiles_is_failing_but_a_first_try_is_not(pocl, on_pocl, is_sweep):
    job = partial(ulpmap.sweep, range="1:1.001") if is_sweep else partial(ulpmap.capture, lanes=64)
    job = partial(job, device=pocl if on_pocl else "c")

    def has_failure():
        return ulpmap.status().rows["evidence"].str.contains("does not compile").any()

    def passes_after_a_mistake(kernel):
        with pytest.raises(InputError, match="does not compile"):
            job(kernels=[kernel], expr="ceil(x")
        return not has_failure()

    job(kernels=["ceil"], expr="x")
    assert passes_after_a_mistake("floor")
    assert not passes_after_a_mistake("ceil")
    if on_pocl:  # The device's own function says nothing of the user's.
        job(kernels=["ceil"])
        assert has_failure()
    job(kernels=["ceil"], expr="(x)")
    assert not has_failure()


@pytest.mark.slow
def test_options_that_never_worked_are_no_failure(pocl):
    ulpmap.capture(device=pocl, kernels=["ceil"], lanes=64)
    with pytest.raises(InputError):
        ulpmap.capture(device=pocl, kernels=["ceil"], lanes=64, options="-cl-bogus")
    assert ulpmap.status()
