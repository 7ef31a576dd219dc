import ulpmap
from ulpmap.analysis.check.profiles import rules_ids
from ulpmap.warehouse import engine


def test_a_pass_by_older_rules_gets_no_tick(monkeypatch):
    def page():
        return ulpmap.report().read_text(encoding="utf-8")

    ulpmap.sweep(device="numpy", kernels=["tan"], range="1:1.001", profile="vulkan")
    assert "✓ vulkan" in page()
    monkeypatch.setattr(rules_ids, "JUDGE_VERSION", rules_ids.JUDGE_VERSION + 1)
    assert ("✓ vulkan" in page(), "vulkan, by older rules" in page()) == (False, True)


def test_an_infinite_error_becomes_null_since_json_cannot_hold_it():
    ulpmap.fixtures(library="scipy", routines=["saxpy"], runs=1)
    with ulpmap.connect() as connection:
        connection.execute(
            "CREATE TABLE infinite AS SELECT * REPLACE ('inf'::DOUBLE AS worst) FROM fixture_stats"
        )
        query = engine.statement("report/fixtures").replace("fixture_stats", "infinite")
        assert connection.sql(query).select("worst").fetchall() == [(None,)]
