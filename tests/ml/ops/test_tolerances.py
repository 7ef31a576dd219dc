import re
from pathlib import Path

import pytest

from support import ROOT
from ulpmap import InputError
from ulpmap.ml.ops.key import OPS
from ulpmap.ml.ops.tolerances import load_tolerances


def test_the_docs_publish_both_matrices():
    def cell(limit):
        text = "0, bit for bit" if limit.bits else f"{limit.ulp} ulp"
        return text + (f", or {limit.factor:g} bound" if limit.factor else "")

    page = (ROOT / "docs" / "reference/ml.md").read_text().partition("## The bounds")[0]
    matrices = [load_tolerances(name) for name in ("strict", "practical")]
    assert re.findall(r"(?m)^\| `(\w+)` \| (.*) \| (.*) \|$", page) == [
        (op, *(cell(matrix.limit(op)) for matrix in matrices)) for op in OPS
    ]
    assert [matrix.extremes for matrix in matrices] == [True, False]


def loaded(text):
    Path("mine.toml").write_text(text)
    return load_tolerances("mine.toml")


def test_only_what_is_allowed_changes_the_id():
    def id_of(text):
        return loaded(text).id_of("silu")

    first = loaded("[ops]\nsilu = { ulp = 3 }")
    assert id_of("[ops]\nsilu = { ulp = 3 }\ngelu = { ulp = 1 }") == first.id_of("silu")
    assert id_of("[ops]\nsilu = { ulp = 3, statistics = false }") != first.id_of("silu")
    assert id_of("name = 'other'\n[ops.silu]  # Why.\nulp = 3\nfactor = 0") == first.id_of("silu")
    assert id_of("[ops]\nsilu = { ulp = 4 }") != first.id_of("silu")
    assert id_of("extremes = false\n[ops]\nsilu = { ulp = 3 }") != first.id_of("silu")
    with pytest.raises(InputError, match="no limit for gelu"):
        first.limit("gelu")


@pytest.mark.parametrize(
    "text",
    [
        "", "[ops", "format = 2\n[ops]", "[ops]\nsilu = 2", "[ops]\nsilu = { ulps = 2 }",
        "[ops]\nsilu = { ulp = -1 }", "[ops]\nsilu = { ulp = 1, factor = nan }",
        "[ops]\nsilu = { ulp = 1, factor = inf }", "[ops]\nconv = { ulp = 1 }",
        "[ops]\nadd = { ulp = 1, bits = true }",
    ],
)  # fmt: skip
def test_a_bad_matrix_is_refused(text):
    with pytest.raises(InputError, match=r"mine\.toml( cannot be used|: expected TOML)"):
        loaded(text)
