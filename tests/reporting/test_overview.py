import ulpmap
from ulpmap.analysis.check import rules_ids


def test_a_pass_by_older_rules_gets_no_tick(monkeypatch):
    def page():
        return ulpmap.report().read_text(encoding="utf-8")

    ulpmap.sweep(device="numpy", kernels=["tan"], range="1:1.001", profile="vulkan")
    assert "✓ vulkan" in page()
    monkeypatch.setattr(rules_ids, "JUDGE_VERSION", rules_ids.JUDGE_VERSION + 1)
    assert ("✓ vulkan" in page(), "vulkan, by older rules" in page()) == (False, True)
