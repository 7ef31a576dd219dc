"""docs/reference/ml.md agrees with the code."""

import re

import pytest

import ulpmap
from made_up_candidates import python, tune
from support import ROOT
from ulpmap.ml.candidates import description, discovery
from ulpmap.ml.gates.tiers import TIERS
from ulpmap.ml.gates.trial import GATES
from ulpmap.ml.ops import OPS
from ulpmap.ml.ops.key import Key
from ulpmap.ml.ops.tolerances import load_tolerances

PAGE = (ROOT / "docs/reference/ml.md").read_text()


def table(heading):
    """The cells of each table whose heading row begins so."""
    bodies = re.findall(rf"(?m)^\| {re.escape(heading)} .*\n.*\n((?:\|.*\n)+)", PAGE)
    return [line[2:-2].split(" | ") for line in "".join(bodies).splitlines()]


def names(heading):
    return [name for row in table(heading) for name in re.findall(r"\w+", row[0])]


def test_each_op_is_listed_with_its_defaults_and_limits():
    def cell(limit):
        text = "bit for bit" if limit.bits else f"{limit.ulp} ulp"
        return text + (f", or {limit.factor:g} bound" if limit.factor else "")

    def spelling(op):
        return Key.of("numpy", op, "f32", [2] * len(OPS[op].interface.dimensions), 1, None).op

    matrices = [load_tolerances(name) for name in ("strict", "practical")]
    assert [[row[0], *row[-2:]] for row in table("op, with its defaults")] == [
        [f"`{spelling(op)}`", *(cell(matrix.limit(OPS[op].interface)) for matrix in matrices)]
        for op in OPS
    ]
    assert [matrix.extremes for matrix in matrices] == [True, False]


def test_the_gates_tiers_fields_and_shipped_candidates_are_listed():
    assert names("gate") == list(GATES)
    assert [row[:2] for row in table("tier")] == [
        [str(n), f"`{name}`"] for n, name in TIERS.items()
    ]
    schemas = description._KernelDescription, description._CallableDescription
    assert set(names("field")) == {name for each in schemas for name in each.__struct_fields__}
    files = [*discovery.SHIPPED.glob("*.toml"), *discovery.SHIPPED.glob("practical/*.toml")]
    assert sorted(names("candidate")) == sorted(path.stem for path in files)


@pytest.mark.slow
def test_the_documented_columns_are_the_views():
    tuned = tune(python("p"))
    for view in ("autotune_cache", "candidates"):
        assert f"`{', '.join(ulpmap.sql(f'FROM {view}').columns)}`" in PAGE
    columns = ulpmap.sql("FROM trials").columns
    assert sorted(names("columns of `trials`")) == sorted(columns)
    assert tuned.rows.column_names == [*columns, "origin"]
