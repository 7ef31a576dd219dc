"""Candidates that are written by a test, most of them wrong on purpose."""

import json
import textwrap
from pathlib import Path

import ulpmap

SILU = {"backend": "numpy", "op": "silu", "shape": "7x93", "batch": 2}
RIGHT = """
import numpy as np

def right(x):
    wide = np.maximum(x.astype(np.float64), -1e30)
    with np.errstate(all="ignore"):
        return (wide / (1 + np.exp(-wide))).astype(x.dtype)
"""


def describe(name, /, parameters=None, **fields):
    def lines(table):
        return [f"{field} = {json.dumps(value)}" for field, value in table.items()]

    path = Path(f"{name}.toml")
    path.write_text("\n".join([*lines(fields), "[parameters]", *lines(parameters or {})]))
    return path


def python(name, body="def f(x, **config): return right(x)", op="silu", **fields):
    """A callable `f`, which may use `right`, an accurate silu."""
    Path(f"{name}.py").write_text(RIGHT + textwrap.dedent(body))
    return describe(name, op=op, callable=f"{name}:f", **fields)


def tune(candidates, **keywords):
    return ulpmap.tune(candidates, **{**SILU, "oracle": 4, **keywords})


def admit(candidates, **keywords):
    return ulpmap.admit(candidates, **{**SILU, "oracle": 4, **keywords})


def lookup(candidates=(), **keywords):
    return ulpmap.cache_lookup(candidates, **{**SILU, **keywords})


def flags(**keywords):
    return [f"--{name.replace('_', '-')}={value}" for name, value in {**SILU, **keywords}.items()]


def failed_gates(trial):
    return [gate.gate for gate in trial.gates if gate.result != "pass"]
