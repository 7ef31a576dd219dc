"""A user's op: declaring it, judging kernels for it, and finding its certificates again."""

import json
import re
import textwrap
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import ulpmap
from made_up_candidates import describe, failed_gates, python
from support import rows
from ulpmap import InputError, ops
from ulpmap.ml.gates.case_set import CaseSet
from ulpmap.ml.ops.op_choice import load_op

DEFINITION = """
import numpy as np
from ulpmap import ops

GAIN = 2

def unit(x, eps):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + eps)

@ops.op(x="batch, m, n", weight="n", independent="m")
def gemma(x, weight, eps=1e-6):
    return unit(x, eps) * (1 + weight) * GAIN

@ops.op(x="m, n")
def other(x):
    return x * 3
"""
KERNEL = """
def f(x, weight, eps, FAULT=""):
    squares = np.square(x[..., : -1 if FAULT == "short" else None])
    scale = 1 / np.sqrt(squares.sum(-1, keepdims=True) / np.float32(x.shape[-1]) + np.float32(eps))
    y = x * scale * (1 + weight) * 2
    return y.astype(np.float16).astype(np.float32) if FAULT == "narrow" else y
"""
KEY = {"backend": "numpy", "op": "mine.py:gemma", "shape": "3x50", "tolerance": "practical"}


def define(old="", new=""):
    assert old in DEFINITION
    Path("mine.py").write_text(DEFINITION.replace(old, new))


def label():
    return load_op("mine.py:gemma").interface.label


@pytest.mark.slow
def test_it_gets_six_gates_tuning_and_a_cache_that_runs_no_definition():
    define("GAIN = 2", "GAIN = 2\nopen('ran', 'a').close()")
    faults = {"FAULT": ["none", "short", "narrow"]}
    layouts = ["strided", "transposed", "broadcast"]
    candidate = python("k", KERNEL, "gemma", parameters=faults, layouts=layouts)
    tuned = ulpmap.tune(candidate, **KEY, output="cache.json")
    assert [failed_gates(t) for t in tuned.trials] == [[], *[["oracle", "layout", "shapes"]] * 2]
    winner = tuned.winner
    assert (winner.op, winner.tier, winner.batch_invariant) == (f"{label()}(eps=1e-6)", 4, True)
    assert rows("SELECT config, is_current FROM autotune_cache") == [('{"FAULT":"none"}', True)]
    assert ulpmap.tune(candidate, **KEY).ran == set()

    Path("ran").unlink()
    assert ulpmap.cache_import("cache.json", warehouse="far").new == 3
    for op in ("mine.py:gemma", "gemma", "gemma(eps=0.000001)", winner.op):
        hit = ulpmap.cache_lookup(**KEY | {"op": op}, warehouse="far")
        assert hit.certificate.trial_id == winner.trial_id
    cache = ulpmap.load_cache("cache.json", tolerance="practical")
    assert cache.lookup("numpy", "gemma(eps=1e-5)", "f32", (3, 50)).parts == ("op",)
    kernel = cache.lookup("numpy", "gemma", "f32", (3, 50)).load()
    ones = np.ones((3, 50), np.float32)
    assert np.allclose(kernel(ones, ones[0]), 4 * ones)
    assert not Path("ran").exists()


@pytest.mark.slow
def test_a_changed_definition_is_a_miss_and_two_make_its_name_ambiguous():
    define()
    candidate = python("k", KERNEL, "mine.py:gemma")
    assert ulpmap.admit(candidate, **KEY).admitted
    define("GAIN = 2", "GAIN = 3")
    miss = ulpmap.cache_lookup(**KEY)
    assert (miss.parts, "defined otherwise" in miss.reason) == (("op",), True)
    assert not ulpmap.admit(candidate, **KEY).admitted
    assert "ambiguous" in ulpmap.cache_lookup(**KEY | {"op": "gemma"}).reason
    define()
    assert ulpmap.cache_lookup(**KEY)


@pytest.mark.slow
def test_a_cache_file_cannot_give_a_certificate_another_definition():
    from ulpmap.ml.cache import cache_file

    define()
    ulpmap.tune(python("k", KERNEL, "gemma"), **KEY, output="cache.json")
    contents = cache_file.read(Path("cache.json"))
    (trial,) = contents.certificates
    edited = json.dumps(json.loads(trial.op_interface) | {"out": "batch, m, 2 * n"})
    forged = cache_file.replace(trial, op_interface=edited)
    Path("cache.json").write_bytes(cache_file.encoded([forged], contents.bundles))
    with pytest.raises(InputError, match="wrong in its key"):
        ulpmap.load_cache("cache.json")


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("return x * 3", "return x * 4", True),
        ("GAIN = 2", "GAIN = (2)  # Why.\nUNUSED = 1\nimport os", True),
        ("eps):\n", 'eps):\n    """A docstring."""\n', True),
        ("x * 3\n", "x * 3\nif __name__ == '__main__':\n    x = GAIN = 1\n", True),
        ("GAIN = 2", "GAIN = 2\nGAIN += 1", False),
        ("x * x", "x * x * x", False),
        ("1e-6", "1e-5", False),
        (', independent="m"', "", False),
        ('independent="m"', 'independent="m", practical=ops.Limit(9)', False),
    ],
)
def test_the_identity_covers_that_op_alone(old, new, is_same):
    define()
    before = label()
    define(old, new)
    assert (label() == before) == is_same


def test_the_identity_covers_a_neighbouring_module_and_values_from_outside(monkeypatch):
    define("GAIN = 2", "from gains import GAIN")
    labels = set()
    for text in ("GAIN = 2", "GAIN = 3 + 0", "import os\nGAIN = int(os.getenv('GAIN', 2))"):
        Path("gains.py").write_text(text)
        labels.add(label())
    monkeypatch.setenv("GAIN", "5")
    assert len({*labels, label()}) == 4


PACKAGE = {"pkg/__init__.py": "from .deep import g", "pkg/deep.py": "def g(x): return x * 2"}


@pytest.mark.parametrize(
    ("prelude", "files", "is_in_the_source"),
    [
        ("from pkg import g", PACKAGE, True),
        ("R = []\n@R.append\ndef h(x): return x * 2\ng = lambda x: R[0](x)", {}, True),
        ("A = {}\nB = A\nB['k'] = 2\ndef g(x): return x * A['k']", {}, True),
        ("def put(v):\n global K; K = v\nput(2)\ndef g(x): return x * K", {}, True),
        ("class C: k = float(open('k').read())\ndef g(x): return x * C.k", {"k": "2"}, False),
        (
            "import functools\ng = functools.partial(lambda k, x: k * x, int(open('k').read()))",
            {"k": "2"}, False,
        ),
        (
            "import runpy\ng = runpy.run_path('lib/far.py')['g']",
            {"lib/far.py": "def g(x): return x * 2"}, False,
        ),
    ],
)  # fmt: skip
def test_a_change_in_whatever_the_reference_calls_changes_its_identity(
    prelude, files, is_in_the_source
):
    files = files | {"mine.py": f"{prelude}\n{DEFINITION}".replace("* GAIN", "* g(x)")}

    def interface(factor):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(re.sub(r"(?<!GAIN = )\b2\b", factor, text))
        return load_op("mine.py:gemma").interface

    first, again, changed = map(interface, ("2", "2", "33"))
    assert first.label == again.label != changed.label
    assert (first.source_id != changed.source_id) == is_in_the_source


@pytest.mark.slow
def test_a_wrong_eps_of_any_size_and_skipped_small_terms_are_rejected():
    @ops.op(x="m, n", independent="m")
    def unit(x):
        return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)

    @ops.op(x="m, n", out="m", independent="m")
    def lse(x):
        return x.max(-1) + np.log(np.exp(x - x.max(-1, keepdims=True)).sum(-1))

    to_unit = "def f(x, V): return x / np.maximum(np.linalg.norm(x, axis=-1)[:, None], V)"
    to_lse = """
    def f(x, V):
        below = x - x.max(-1, keepdims=True)
        return x.max(-1) + np.log(np.where(below < V, 0, np.exp(below)).sum(-1))
    """
    for op, body, values in ((unit, to_unit, [1e-12, 1e-8, 1e-11]), (lse, to_lse, [-99, -8, -12])):
        candidate = python("k", body, op.name, parameters={"V": values})
        tuned = ulpmap.tune(candidate, **KEY | {"op": op, "shape": "7x93"})
        assert [trial.admitted for trial in tuned.trials] == [True, False, False]


def test_independence_is_checked_at_the_keys_own_length():
    @ops.op(x="m, n", independent="m")
    def late(x):
        return x * np.where(np.arange(len(x)) < 4096, 2, 3)[:, None]

    with pytest.raises(InputError, match="not independent along m"):
        ulpmap.admit(python("k", op="late"), **KEY | {"op": late, "shape": "8192x256"})


def test_an_op_in_python_needs_no_file_and_its_closure_counts():
    def scaling(factor):
        @ops.op(x="m, n", independent="m, n")
        def scale(x, offset=0.0):
            return x * factor + offset

        return scale

    candidate = python("k", "def f(x, offset): return x * 3 + np.float32(offset)", "scale")
    key = {"backend": "numpy", "shape": (5, 9), "tolerance": "practical"}
    assert ulpmap.admit(candidate, op=scaling(3)(offset=0.5), **key).admitted
    assert ulpmap.cache_lookup(op=scaling(3)(offset=0.5), **key)
    assert not ulpmap.cache_lookup(op=scaling(3), **key)
    assert not ulpmap.cache_lookup(op=scaling(4)(offset=0.5), **key)
    with pytest.raises(InputError, match="needs batch == 1"):
        ulpmap.admit(candidate, op=scaling(3), batch=2, **key)


@pytest.mark.slow
def test_an_opencl_kernel_gets_its_operands_sizes_and_settings_by_name(pocl):
    @ops.op(
        table="words, width", tokens=ops.Operand("count", "int32", low=0, high="words - 1"),
        out="count, width", independent="count, width",
    )  # fmt: skip
    def embed(table, tokens, gain=1.5, sign: Literal["plus", "minus"] = "plus", shift=0):
        return table[tokens] * (gain if sign == "plus" else -gain) * 2**shift

    Path("k.cl").write_text("""
        __kernel void k(__global float *table, __global int *tokens, __global float *out, int width,
                        float gain, int row, int column) {
            int i = get_global_id(0) / width, j = get_global_id(0) % width;
            float scale = (SIGN_MINUS ? -gain : gain) * (1 << SHIFT);
            out[i * width + j] = table[tokens[i] * row + j * column] * scale;
        }""")
    arguments = ["table", "tokens", "out", "width", "gain", "table_strides"]
    fields = {"op": "embed", "source": "k.cl", "entry": "k", "arguments": arguments, "block": 1}
    key = {
        "backend": "opencl",
        "device": pocl,
        "op": embed(sign="minus", shift=1),
        "shape": "9x4x6",
    }
    key |= {"tolerance": "practical"}
    candidate = describe("k", **fields, grid="count * width", layouts="transposed")
    assert ulpmap.admit(candidate, **key).admitted
    with pytest.raises(InputError, match="names length; expected a constant or"):
        ulpmap.admit(describe("k", **fields, grid="length"), **key)


@pytest.mark.slow
def test_a_user_may_state_a_limit_or_add_cases():
    def at_77(draw):
        return {"x": 77.125}

    def third(x):
        return x / 3

    body = "def f(x, AT): return np.where(x == AT, 0, x / 3 * np.float32(1 + 2**-17 * (AT == 0)))"
    candidate = python("k", body, "third", parameters={"AT": [0, 77.125]})
    Path("ours.toml").write_text("extremes = false\n[ops]\nthird = { ulp = 999 }")

    def admitted(tolerance="practical", **declared):
        op = ops.op(x="m, n", **declared)(third)
        key = {"backend": "numpy", "op": op, "shape": "4x9", "tolerance": tolerance}
        return [trial.admitted for trial in ulpmap.tune(candidate, **key).trials]

    assert admitted() == [False, True]
    assert admitted(practical=ops.Limit(999), cases=[at_77]) == [True, False]
    assert admitted("ours.toml") == [True, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("declared", "body", "message"),
    [
        ('x="m, n"', "x * 1e-60", "returned all zeros would pass"),
        ('x="m, n"', "x * (1 + 1e-12)", "its operand x unchanged would pass"),
        ('x=ops.Operand("m, n", low=0)', "np.maximum(x, 0)", "its operand x unchanged"),
        ('x="m, n", practical=ops.Limit(2**32)', "x * 3", "the limit is too wide"),
        ('x="m, n"', "np.sqrt(-1 - x * x)", "has no finite result"),
        ('x="m, n", independent="n"', "x - x.mean(1, keepdims=True)", "not independent along n"),
        ('x="m, n", independent="m"', "x * np.arange(len(x))[:, None]", "not independent along m"),
        (
            'x="m, n"',
            "x.sum(-1)",
            r"to return m, n, which at 4x9 batch 1 is \(4, 9\); found \(4,\)",
        ),
        (
            'x="m, n"',
            "np.sort(x)",
            r"failed \(mine.py, line 6\): ulpmap has no error bound for sort",
        ),
        ('x="m, n"', "x * np.random.rand()", "two results for one input"),
        ('x="m, n"', "x[99]", r"line 6\): IndexError"),
        ('x="m, n"', "x, x", "one array that depends on a float operand; found tuple"),
        ('x="m, n", cases=[lambda draw: {"y": 1}]', "x * 3", "case 1 of mine failed.*some of x"),
        ('x="m n"', "x", "commas between them"),
        ('x="M, N"', "x", "a name in lower case"),
        ('y="m, n"', "x", "axes of some of its parameters"),
        ('x="m, n", shape="m"', "x", "`shape` to list each dimension"),
        ('x="m, n", constraints="k > 1"', "x", "names k"),
        ('x="m, n", out="n", independent="m"', "x", "an axis of the output"),
        ('x=ops.Operand("m, n", "int32")', "x", "expected `low` and `high`"),
        ('x=ops.Operand("m, n", "f64")', "x", "float, int32 or bool; found 'f64'"),
        ('x="m, n"', "x +", "not valid Python"),
    ],
)
def test_an_op_that_could_not_judge_is_refused_with_the_reason(declared, body, message):
    source = f"""
        import numpy as np
        from ulpmap import ops
        @ops.op({declared})
        def mine(x):
            return {body}
    """
    Path("mine.py").write_text(textwrap.dedent(source))
    candidate = python("k", "def f(x): return 0 * x", "mine")
    with pytest.raises(InputError, match=message):
        ulpmap.admit(candidate, **KEY | {"op": "mine.py:mine", "shape": "4x9"})
    assert ulpmap.cache_lookup(**KEY | {"op": "silu"}).parts == ("key",)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("mine.py:unit", "it declares gemma, other"),
        ("none.py:gemma", "none.py"),
        ("gemma", "An op of your own is named as FILE.py:NAME"),
        ("mine.py:gemma(alpha=1)", r"settings as in gemma\(eps=1e-6\)"),
    ],
)
def test_a_misnamed_op_is_explained(op, message):
    define()
    with pytest.raises(InputError, match=message):
        ulpmap.admit(**KEY | {"op": op})


def test_an_op_that_is_refused_leaves_no_case_set_open(monkeypatch):
    closed, close = [], CaseSet.close
    monkeypatch.setattr(CaseSet, "close", lambda self: closed.append(close(self)))

    @ops.op(x="m, n")
    def nothing(x):
        return x * 1e-60

    key = {"backend": "numpy", "op": nothing, "shape": "4x9", "tolerance": "practical"}
    with pytest.raises(InputError, match="all zeros"):
        ulpmap.admit(python("p", "f = right", "nothing"), **key)
    assert len(closed) == 1
