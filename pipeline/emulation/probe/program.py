"""Putting a probe's one C file together from the template and the parts in kernels/probe."""

import json
import textwrap
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jinja2

from ...backends import sources
from ...catalogue.inputs.blocks import MOST_EXPONENT
from .functions import HELPERS, Function
from .inputs import Inputs

_read = partial(sources.file_text, "probe")

#: A shuffle takes about this many passes over its keys, while its window is within these sizes.
_PASSES, _LEAST_WINDOW, _MOST_WINDOW = 32, 16, 2048
#: C99 promises only 4,095 characters in a string.
_STRING_LENGTH = 80


class _Helper(NamedTuple):
    text: str
    users: list[Function]


def program(functions: Sequence[Function], inputs: Inputs, name: str, is_binary: bool) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"c_string": _c_string, "c_word": "0x{:08x}".format, "c_wide": _c_wide}
    named = {function.kernel: function.name for function in functions}
    users = {helper: [f for f in functions if helper in f.helpers] for helper in HELPERS}
    keys = max((sample.batches[0].parts.spread for sample in inputs.samples.values()), default=0)
    return environment.get_template("program.c").render(
        name=name,
        is_binary=is_binary,
        example="device.dump" if is_binary else "device.obs",
        functions=functions,
        needs_libm=any(function.libm for function in functions),
        helpers=[_Helper(_read(f"helpers/{h}.c"), some) for h, some in users.items() if some],
        definitions=_definitions(functions),
        tables={table: words for words, table in inputs.tables.items()},
        samples={named[kernel]: sample for kernel, sample in inputs.samples.items()},
        listed={named[kernel]: table for kernel, table in inputs.listed.items()},
        lanes={each: inputs.lanes.get(kernel, 0) for kernel, each in named.items()},
        spans=inputs.spans,
        total=sum(map(inputs.lanes_of, named)),
        window=min(max(keys // _PASSES, _LEAST_WINDOW), _MOST_WINDOW),
        most_exponent=MOST_EXPONENT,
    )


def _definitions(functions: Sequence[Function]) -> list[str]:
    own = {f.kernel.name: f.kernel.definition for f in functions if f.kernel.is_users}
    text = f', "definitions": {json.dumps(own)}' if own else ""
    return textwrap.wrap(text, _STRING_LENGTH, drop_whitespace=False)


def _c_string(text: str) -> str:
    """A string literal in ASCII. A question mark is escaped too, as two could begin a trigraph."""
    characters = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(characters)}"'


def _c_wide(number: int) -> str:
    high, low = divmod(number, 1 << 64)
    return f"{{ {high:#018x}ULL, {low:#018x}ULL }}"
