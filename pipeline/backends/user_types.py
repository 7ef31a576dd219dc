"""Refusing a user's entry function that is declared with the wrong float type."""

import re

from ..catalogue import Kernel
from ..exceptions import InputError
from ..floats import BF16, E4M3, E5M2, F16, F32, FloatFormat
from ..floats.format import ARRAY_TYPE_NAMES

#: What the devices' languages call each format. None is float64.
_SPELLINGS: dict[FloatFormat | None, str] = {
    None: r"double(?:N|\d*)|f64",
    F32: r"float(?:N|\d*)|f32N?",
    F16: r"half(?:N|\d*)|__half|f16N?",
    BF16: r"(?:__)?nv_bfloat16",
    E4M3: "__nv_fp8_e4m3",
    E5M2: "__nv_fp8_e5m2",
}


def require_own_floats(text: str, entry: str, kernel: Kernel, via_f32: bool) -> None:
    """Refuse an entry function if every definition of it names another float type.

    A typedef or a macro can hide the type from this check, so the compilers check the result too.
    """
    takes, gives = (F32, F32) if via_f32 else (kernel.operand_dtype, kernel.dtype)
    wrong = "|".join(words for dtype, words in _SPELLINGS.items() if dtype not in (takes, gives))
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", text)
    definitions = re.findall(rf"\w+\s+{entry}\s*\([^(){{}};]*\)[^(){{}};]*\{{", code)
    others = [re.search(rf"\b(?:{wrong})\b", d.replace(f" {entry}(", " (")) for d in definitions]
    if not (others and all(others) and others[0]):
        return
    operand, result = ARRAY_TYPE_NAMES[takes], ARRAY_TYPE_NAMES[gives]
    signature = f"and return {result}" if takes == gives else f"{operand} and return {result}"
    advice = f"add a float32 function that calls {entry}, and give that as --entry"
    raise InputError(
        f"expected {entry} to take {signature}; found {others[0][0]}. Converting its results would "
        "hide its errors. To judge the converted results anyway, "
        f"{advice if gives == F32 else 'give a float32 function and --via-f32'}."
    )
