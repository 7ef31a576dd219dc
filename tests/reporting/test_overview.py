import ulpmap
from ulpmap.analysis.check import profile_files


def test_a_pass_by_older_rules_gets_no_tick(monkeypatch, request):
    def page():
        return ulpmap.report().read_text(encoding="utf-8")

    ulpmap.sweep(device="numpy", kernels=["tan"], range="1:1.001", profile="vulkan")
    assert "✓ vulkan" in page()
    request.addfinalizer(profile_files._shipped.cache_clear)
    monkeypatch.setattr(profile_files, "_JUDGE_VERSION", profile_files._JUDGE_VERSION + 1)
    profile_files._shipped.cache_clear()
    assert ("✓ vulkan" in page(), "vulkan, by older rules" in page()) == (False, True)
