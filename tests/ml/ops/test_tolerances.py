from pathlib import Path

import pytest

from ulpmap import InputError
from ulpmap.ml.ops import OPS
from ulpmap.ml.ops.tolerances import load_tolerances

SILU = OPS["silu"].interface


def test_the_shipped_limits_keep_the_ids_that_stored_certificates_have():
    ids = [
        load_tolerances(name).id_of(OPS[op].interface)
        for name in ("strict", "practical")
        for op in ("silu", "add")
    ]
    assert ids == [
        "b83e94371c699c913509",
        "6702bc6046ff8014c7cd",
        "b2dd91596469e1441747",
        "21a794e9c97ef7c52fbb",
    ]


def loaded(text):
    Path("mine.toml").write_text(text)
    return load_tolerances("mine.toml")


def test_only_what_is_allowed_changes_the_id():
    def id_of(text):
        return loaded(text).id_of(SILU)

    first = loaded("[ops]\nsilu = { ulp = 3 }")
    assert id_of("[ops]\nsilu = { ulp = 3 }\ngelu = { ulp = 1 }") == first.id_of(SILU)
    assert id_of("[ops]\nsilu = { ulp = 3, statistics = false }") != first.id_of(SILU)
    assert id_of("name = 'other'\n[ops.silu]  # Why.\nulp = 3\nfactor = 0") == first.id_of(SILU)
    assert id_of("[ops]\nsilu = { ulp = 4 }") != first.id_of(SILU)
    assert id_of("extremes = false\n[ops]\nsilu = { ulp = 3 }") != first.id_of(SILU)
    with pytest.raises(InputError, match="no limit for gelu"):
        first.limit(OPS["gelu"].interface)


@pytest.mark.parametrize(
    "text",
    [
        "", "[ops", "format = 2\n[ops]", "[ops]\nsilu = 2", "[ops]\nsilu = { ulps = 2 }",
        "[ops]\nsilu = { ulp = -1 }", "[ops]\nsilu = { ulp = 1, factor = nan }",
        "[ops]\nsilu = { ulp = 1, factor = inf }",
        "[ops]\nadd = { ulp = 1, bits = true }",
    ],
)  # fmt: skip
def test_a_bad_matrix_is_refused(text):
    with pytest.raises(InputError, match=r"mine\.toml( cannot be used|: expected TOML)"):
        loaded(text)
