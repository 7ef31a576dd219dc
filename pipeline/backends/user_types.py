"""Finding a user's entry function that is missing, or is declared with the wrong operands."""

import re

from ..catalogue import Kernel
from ..exceptions import InputError
from ..floats import BF16, E4M3, E5M2, F16, F32, FloatFormat
from ..floats.format import ARRAY_TYPE_NAMES
from ..wording import plural

#: What the devices' languages call each format. None is float64.
_SPELLINGS: dict[FloatFormat | None, str] = {
    None: r"double(?:N|\d*)|f64",
    F32: r"float(?:N|\d*)|f32N?",
    F16: r"half(?:N|\d*)|__half|f16N?",
    BF16: r"(?:__)?nv_bfloat16",
    E4M3: "__nv_fp8_e4m3",
    E5M2: "__nv_fp8_e5m2",
}
_FUNCTION = re.compile(r"\w+\s+(?P<name>\w+)\s*\((?P<parameters>[^(){};]*)\)[^(){};]*\{")
#: A type and a name. One word alone may be a macro for several parameters.
_PLAIN_PARAMETER = re.compile(r"\s*(void|\w+([\s*:]+\w+)+)?\s*")
_KEYWORDS = ("if", "switch", "while")


def require_own_floats(text: str, entry: str, kernel: Kernel, via_f32: bool) -> None:
    """Refuse an entry function if every definition of it names another float type.

    A typedef or a macro can hide the type from this check, so the compilers check the result too.
    """
    takes, gives = (F32, F32) if via_f32 else (kernel.operand_dtype, kernel.dtype)
    wrong = "|".join(words for dtype, words in _SPELLINGS.items() if dtype not in (takes, gives))
    definitions = [match[0] for match in _functions(text) if match["name"] == entry]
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


def entry_mistake(text: str, entry: str, kernel: Kernel, log: str) -> str | None:
    """Why source did not compile, if the entry is missing or has the wrong number of operands.

    The compiler's log would show only our own code that calls the entry. A macro or a header can
    hide the truth from this search, so it is used only to explain a failure.
    """
    functions = _functions(text)
    if entry in log and not re.search(rf"\b{entry}\b|#\s*include\s*\"", text):
        names = dict.fromkeys(m["name"] for m in functions if m["name"] not in _KEYWORDS)
        return f"expected the source to define {entry}; found {', '.join(names) or 'no function'}"
    lists = [match["parameters"].split(",") for match in functions if match["name"] == entry]
    counts = [sum(each.strip() not in ("", "void") for each in its) for its in lists]
    are_plain = all(_PLAIN_PARAMETER.fullmatch(each) for its in lists for each in its)
    if not counts or not are_plain or kernel.arity in counts:
        return None
    return (
        f"expected {entry} to take {plural(kernel.arity, 'operand')}, as {kernel.name} does; "
        f"found {counts[0]}. Give another --entry or --kernel."
    )


def _functions(text: str) -> list[re.Match[str]]:
    """The heads of the function definitions that are written plainly."""
    return list(_FUNCTION.finditer(re.sub(r"//.*|/\*(?s:.*?)\*/", " ", text)))
