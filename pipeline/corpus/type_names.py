"""The names of float types, as files give them and as messages do."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..exceptions import InputError
from ..floats import BF16, F16, F32, FORMATS, FloatFormat, format_named

#: Beside the names that `--dtype` takes: those of C, CUDA, Metal, IEEE 754 and NumPy's `<f4`.
_OTHER_NAMES = {
    **dict.fromkeys(("f4", "float", "single", "binary32"), F32),
    **dict.fromkeys(("f2", "binary16", "halffloat"), F16),
    **dict.fromkeys(("bfloat", "bfp16"), BF16),
}
_WRAPPING = re.compile(r"class |dtype|\b(np|numpy|torch|jnp|jax|tf|tl|mx|cp|ml_dtypes)\b|__nv")


def format_in(text: str) -> FloatFormat | None:
    """The format that text such as `FP16`, `torch.bfloat16` or `<class 'numpy.float32'>` names."""
    words = re.findall(r"\w+", _WRAPPING.sub(" ", text.lower()).replace("_", " "))
    for name in ("_".join(words), "".join(words)):
        with suppress(InputError):
            return _OTHER_NAMES.get(name) or format_named(name)
    return None


def required_format(text: str) -> FloatFormat:
    if found := format_in(text):
        return found
    raise InputError(f"expected the dtype {', '.join(FORMATS)}; found {text[:40]!r}")


def without_dtype(record: Mapping[str, Any]) -> tuple[dict[str, Any], str | None]:
    """Take the dtype, in any spelling, out of a provenance record, and give its plain name."""
    rest = dict(record)
    return rest, required_format(str(rest.pop("dtype"))).name if "dtype" in rest else None


def shown_name(dtype: FloatFormat) -> str:
    return "float32" if dtype == F32 else dtype.name
