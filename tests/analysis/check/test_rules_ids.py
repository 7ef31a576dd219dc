"""A change to one kernel's rules makes that kernel's stored verdicts stale, and no others."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import ulpmap
from support import rows
from ulpmap.analysis.check import OLDER_RULES, SHIPPED, load_profile, rules_ids, shipped_rules_ids
from ulpmap.analysis.check.profiles import files
from ulpmap.catalogue import CATALOGUE
from ulpmap.lanes import Provenance

NEW_ROW = ("rsq = { ulp = 2 }", "rsq = { ulp = 2 }\nerf = { ulp = 9 }")
NEW_BOUND_FOR_COS = ('"sin cos" = { abs = "2**-11"', 'cos = { ulp = 9 }\n"sin" = { abs = "2**-11"')


@pytest.fixture
def edit_vulkan(monkeypatch, tmp_path):
    """A function that replaces some text in a copy of the shipped `vulkan` profile."""
    folder = shutil.copytree(files._FOLDER, tmp_path / "shipped")
    monkeypatch.setattr(files, "_FOLDER", folder)

    def forget():
        files._shipped_file.cache_clear()
        files._shipped_profile.cache_clear()

    def edit(old, new):
        text = (folder / "vulkan.toml").read_text()
        assert text.count(old) == 1
        (folder / "vulkan.toml").write_text(text.replace(old, new))
        forget()

    yield edit
    forget()


def vulkan_ids():
    return {name: load_profile("vulkan", Provenance()).rules_id(name) for name in CATALOGUE}


def changed(before, after):
    return {name for name in after if before.get(name) != after[name]}


@pytest.mark.parametrize(
    ("edit", "stale"),
    [
        (NEW_ROW, {"erf"}),
        (("atan = { ulp = 4096 }", "atan = { ulp = 4095 }"), {"atan"}),
        (NEW_BOUND_FOR_COS, {"cos", "tan"}),
        (
            ("rsq = { ulp = 2 }", "rsq = { ulp = 3 }"),
            {"rsq", "sqrt", "asin", "acos", "asinh", "acosh"},
        ),
        (("# -32768 is clamped to -1.", "# A remark."), set()),
        (("version = 2", "version = 3"), set()),
    ],
)
def test_an_edit_changes_the_ids_of_its_kernel_and_those_that_inherit(edit_vulkan, edit, stale):
    before, shipped_before = vulkan_ids(), shipped_rules_ids()
    edit_vulkan(*edit)
    assert changed(before, vulkan_ids()) == stale
    # This id covers all the profiles, in some of which other kernels inherit from the edited one.
    shipped_stale = changed(shipped_before, shipped_rules_ids())
    assert stale <= shipped_stale
    assert not shipped_stale & {"add", "exp", "floor", "sin"}


def test_a_general_rule_changes_the_id_of_every_kernel_that_it_applies_to(edit_vulkan):
    before, shipped_before = vulkan_ids(), shipped_rules_ids()
    edit_vulkan('zero_sign = "free"', 'zero_sign = "required"')
    assert changed(before, vulkan_ids()) == set(load_profile("vulkan", Provenance()).clauses)
    assert changed(shipped_before, shipped_rules_ids()) == {*CATALOGUE, "cast", "cast_sat"}


def test_a_kernels_version_is_in_the_id_of_all_that_use_its_reference(monkeypatch):
    before, shipped_before = vulkan_ids(), shipped_rules_ids()
    ceil = CATALOGUE["ceil"]
    monkeypatch.setitem(CATALOGUE, "ceil", replace(ceil, version=ceil.version + 1))
    stale = {"ceil", "round"}  # A tie in `round` may give either floor(x) or ceil(x).
    assert changed(before, vulkan_ids()) == changed(shipped_before, shipped_rules_ids()) == stale
    assert {name for name in before if not rules_ids.has_current_versions(before[name])} == stale


def test_a_kernel_that_no_profile_names_is_unjudged_and_changes_no_id(monkeypatch, corpus):
    before, shipped_before = vulkan_ids(), shipped_rules_ids()
    monkeypatch.setitem(CATALOGUE, "fresh", replace(CATALOGUE["sin"], name="fresh", aliases=()))
    assert changed(before, vulkan_ids()) == {"fresh"}
    assert changed(shipped_before, shipped_rules_ids()) == {"fresh"}
    run = corpus([("fresh", 1.0, 42.0), ("floor", 1.5, 1.0)])
    for name in SHIPPED:
        checked = ulpmap.check(run, profile=name)
        assert checked.passed
        assert checked.rows["kernel", "verdict", "note"].row(1) == (
            "fresh",
            "unjudged",
            f"{name} has no bound for fresh",
        )


def swept(profile):
    """Both bounds are inherited under `vulkan`, so only the device can judge them again."""
    return ulpmap.sweep(
        device="numpy", kernels=["sinh", "tan"], range="1:1.001", profile=profile
    ).run


def outdated(table):
    return {kernel for kernel, note in table if (note or "").startswith(OLDER_RULES)}


@pytest.mark.slow
@pytest.mark.parametrize(("edit", "stale"), [(NEW_ROW, set()), (NEW_BOUND_FOR_COS, {"tan"})])
def test_a_sweep_keeps_the_verdicts_whose_rules_are_unchanged(edit_vulkan, edit, stale):
    run = swept("vulkan")
    ulpmap.refresh()
    edit_vulkan(*edit)
    checked = ulpmap.check(run, profile="vulkan")
    assert (outdated(checked.rows["kernel", "note"].rows()), checked.passed) == (stale, not stale)
    assert ulpmap.check(run, profile="vulkan", kernels=["sinh"]).passed
    assert [built.table for built in ulpmap.refresh().built] == ["verdicts"] * bool(stale)
    assert outdated(rows("SELECT kernel, note FROM verdicts WHERE profile = 'vulkan'")) == stale


@pytest.mark.parametrize(("row", "stale"), [("erf.ulp = 9", set()), ("cos.ulp = 9", {"tan"})])
def test_the_same_holds_for_a_users_own_profile(row, stale):
    text = (
        'format = 1\nname = "own"\nversion = 1\nsource = "a test"\nextends = "vulkan"\n[kernels]\n'
    )
    Path("own.toml").write_text(text)
    run = swept("own.toml")
    Path("own.toml").write_text(text + row)
    checked = ulpmap.check(run, profile="own.toml")
    assert (outdated(checked.rows["kernel", "note"].rows()), checked.passed) == (stale, not stale)
