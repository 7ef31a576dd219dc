import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ulpmap
from support import INPUTS, NAN, ROOT, SAMPLES, obs
from ulpmap.analysis.check.profiles import selection

RIGHT, WRONG = ("rcp", 4.0, 0.25), ("sqrt", 4.0, 2.5)


def verdicts(result):
    return {row["kernel"]: row["verdict"] for row in result.rows}


@pytest.fixture
def check(cli):
    return lambda run, *more: cli("check", run, "--profile=opencl-full", "--format=json", *more)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "profile", "kernel", "status"),
    [
        ("h200-opencl.obs", "opencl-full", None, 0),
        ("h200-relaxed.obs", "opencl-full", None, 1),
        ("h200-relaxed.obs", "opencl-full", "sin", 1),
        ("h200-relaxed.obs", "opencl-relaxed", "sin", 0),
        ("llvmpipe.obs", "exact", "fmaf", 1),
        ("llvmpipe.obs", "vulkan", "fmaf", 0),
        ("h200-vulkan.obs", "vulkan", None, 0),
        ("h200-cuda.parquet", "default", None, 0),
        ("h200-cuda-native.parquet", "default", None, 0),
        ("h200-cuda-fast-math.parquet", "default", None, 0),
    ],
)
def test_real_devices(cli, sample, profile, kernel, status):
    chosen = ["--kernel", kernel] if kernel else []
    result = cli("check", SAMPLES / sample, "--profile", profile, *chosen)
    assert result.status == status
    assert result.out.splitlines()[-1].startswith("FAILED" if status else "PASSED")


def test_a_failure_comes_with_its_evidence(check, corpus):
    result = check(corpus([RIGHT, WRONG, ("sqrt", 9.0, 30.0), ("sqrt", 1.0, 1.0), ("odd", 1, 2)]))
    assert (result.status, verdicts(result)) == (
        1,
        {"sqrt": "fail", "rcp": "pass", "odd": "unjudged"},
    )
    expected = {
        "coverage": "sample", "lanes": 3, "judged": 3, "violations": 2, "unjudged": 0,
        "worst_inputs": ["0x41100000"], "worst_output": "0x41f00000",
        "allowed_low": "0x403ffffd", "allowed_high": "0x40400003",
    }  # fmt: skip
    assert expected.items() <= result.by_kernel["sqrt"].items()


def test_what_is_legal_but_badly_wrong_is_shown(cli, corpus):
    path = corpus([("sin", 1.0, 0.8414709848), ("sin", 1e-7, 0), ("sin", 1e20, NAN)])
    (row,) = ulpmap.check(path, profile="vulkan").rows.to_dicts()
    assert (row["verdict"], row["unjudged"], row["badly_wrong"]) == ("pass", 1, 2)
    assert "badly wrong:\n  sin(0x60ad78ec 1e+20) = " in cli("check", path, "--profile=vulkan").out


def test_each_answer_to_one_input_is_judged(check, corpus):
    assert check(corpus([RIGHT, ("rcp", 4.0, 0.3), RIGHT])).by_kernel["rcp"]["violations"] == 1


def test_judging_nothing_is_no_pass(check, corpus):
    result = check(corpus([("rcprelaxed", 4.0, 0.25)]))
    assert (result.status, verdicts(result)) == (1, {"rcprelaxed": "unjudged"})
    assert "nothing was judged" in result.err


def test_an_unknown_language_needs_a_profile(cli):
    result = cli("check", SAMPLES / "h200-opencl.obs")
    assert (result.status, "give --profile" in result.err) == (2, True)
    ulpmap.ingest(SAMPLES / "h200-relaxed.obs", options="-cl-fast-relaxed-math")
    assert "profile: opencl-relaxed" in cli("check", "latest").out


def test_a_reference_is_not_a_device(check, corpus):
    ulpmap.ref(corpus([WRONG]), "right.obs")
    assert check("right.obs").status == 2


@pytest.mark.slow
@pytest.mark.parametrize("stored", [False, True])
def test_rejected_lines_fail_unless_waived(check, stored):
    run = INPUTS / "cut-off.obs"
    run = ulpmap.ingest(run)[0].run.run_id if stored else run
    assert [check(run).status, check(run, "--allow-rejects").status] == [1, 0]


def test_a_log_that_was_cut_short_fails(check, corpus):
    whole = [RIGHT, ("rcp", 2.0, 0.5), ("sqrt", 4.0, 2.0)]
    Path("known.toml").write_text('[[failure]]\ndevice = "*"\nkernels = ["rcp", "sqrt"]')
    result = check(corpus(whole[:1]), "--expect", corpus(whole), "--known-failures=known.toml")
    assert (result.status, verdicts(result)) == (1, {"rcp": "fail", "sqrt": "fail"})
    assert result.by_kernel["sqrt"]["note"] == "it lacks 1 expected lane"
    assert check(corpus(whole), "--expect", corpus(whole[:1])).status == 0


def test_a_kernel_that_did_not_build_fails(check, pocl, plant_code):
    plant_code("cos", opencl="not OpenCL")
    run = ulpmap.capture(device=pocl, kernels=["add", "cos"], lanes=8)
    assert verdicts(check(run.run_id)) == {"cos": "fail", "add": "pass"}
    assert check(run.run_id, "--kernel=add").status == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entry", "verdict"),
    [
        ('device = "test *"', "known_failure"),
        ('device = "Test GPU"\ndriver = "2.*"\nmost_violations = 1', "known_failure"),
        ('device = "Test GPU"\ndriver = "3.*"', "fail"),
        ('device = "Test"', "fail"),
        ('device = "Test [G]PU"', "fail"),
        ('device = "*"\nprofile = "vulkan"', "fail"),
        ('device = "*"\nmost_violations = 0', "fail"),
    ],
)
def test_known_failures_are_by_device_and_driver(check, corpus, entry, verdict):
    run = ulpmap.ingest(corpus([RIGHT, WRONG]), driver="2.1")[0].run.run_id
    Path("known.toml").write_text(f'[[failure]]\n{entry}\nkernels = ["sqrt"]\nreason = "reported"')
    result = check(run, "--known-failures=known.toml")
    assert (result.status, verdicts(result)["sqrt"]) == (verdict == "fail", verdict)


def test_a_known_failure_that_now_passes_is_reported(check, corpus):
    Path("known.toml").write_text('[[failure]]\ndevice = "*"\nkernels = ["rcp", "sqrt"]')
    result = check(corpus([RIGHT, WRONG]), "--known-failures=known.toml")
    assert (result.status, "now passing: rcp" in result.err) == (0, True)
    assert check(corpus([WRONG]), "--known-failures=known.toml").status == 1  # Nothing passed.


@pytest.mark.parametrize("text", ['[[failure]]\nkernels = ["sqrt"]', "[[failures]]", "failure = 1"])
def test_a_mistake_in_the_known_failures_is_refused(check, corpus, text):
    Path("known.toml").write_text(text)
    assert check(corpus([WRONG]), "--known-failures=known.toml").status == 2


def test_junit(check, corpus):
    def cases(*lanes, tail=""):
        check(corpus(obs(lanes, device="<a> & \x1b") + tail), "--junit=out.xml")
        suite = ElementTree.parse("out.xml").find("testsuite")
        found = {case.get("name"): case.find("*") for case in suite.iter("testcase")}
        tags = {name: child.tag for name, child in found.items() if child is not None}
        assert int(suite.get("failures")) == [*tags.values()].count("failure")
        return tags

    assert cases(RIGHT, WRONG, ("odd", 1, 2)) == {
        "sqrt": "failure", "rcp": "system-out", "odd": "failure", "the gate": "failure",
    }  # fmt: skip
    assert cases(RIGHT, tail="OBS|gpu|sin|0|zz|0x0\n")["the gate"] == "failure"
    assert cases(RIGHT, ("frexpmant", NAN, 0)) == {"rcp": "system-out", "frexpmant": "skipped"}


@pytest.mark.slow
def test_the_verdicts_view_follows_the_tolerances(monkeypatch):
    run = ulpmap.ingest(SAMPLES / "h200-relaxed.obs", options="")[0].run
    stored = ulpmap.sql("FROM verdicts ORDER BY kernel").partition_by("profile", as_dict=True)
    assert stored.keys() == {
        ("exact",),
        *((f"opencl-{p}",) for p in ("full", "embedded", "relaxed")),
    }
    checked = ulpmap.check(run).rows.sort("kernel")
    assert stored["opencl-full",].select(checked.columns).equals(checked)
    ulpmap.refresh()
    monkeypatch.setattr(selection, "FAMILIES", {"opencl-c": ["opencl-relaxed"]})
    assert [(b.table, b.reason) for b in ulpmap.refresh().built] == [
        ("verdicts", "changed tolerances")
    ]
    assert ulpmap.sql("FROM verdicts WHERE verdict = 'fail' AND profile <> 'exact'").is_empty()


def test_the_manuals_known_failure_excuses_only_itself(corpus):
    (known,) = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/reference/check.md").read_text())
    Path("known.toml").write_text(known)
    run = ulpmap.ingest(SAMPLES / "pocl.obs", options="", driver="PoCL 3.0")[0].run
    assert [ulpmap.check(run, known_failures=k).passed for k in (None, "known.toml")] == [
        False,
        True,
    ]
    new_bug = corpus([RIGHT, ("tanh", 0.5, NAN)], device="pthread-x")
    run = ulpmap.ingest(new_bug, driver="PoCL 3.0")[0].run
    assert not ulpmap.check(run, profile="opencl-full", known_failures="known.toml").passed
