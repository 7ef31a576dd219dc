"""Rewriting the judge's C as WGSL. kernels/judge/README.md describes the subset that this takes."""

import re

_TYPES = {
    "uint": "u32", "uintN": "u32", "int": "i32", "intN": "i32", "maskN": "bool", "bool": "bool",
}  # fmt: skip
_TYPE = rf"(?:{'|'.join(_TYPES)}|[A-Z][a-z]+)"
# These are ordinary names in C, and are reserved in WGSL or would hide one of its functions.
_RESERVED = (
    r"\b(ref|set|from|pass|self|target|type|active|filter|final|match|mod|step|sign|shared)\b"
)

# Rewritten in this order, before the declarations.
_SIMPLE = {
    r"//.*": "",
    r"#define (\w+) (.*)": r"const \1 = \2;",
    r"\b(BUFFERS|buffers)(,\s*)?": "",
    r"\b(UN)?ROLLED ": "",
    r"\bZERO\((\w+)\)": r"\1()",
    r"\b(as_u?int)N\b": r"\1",
    r"(\w+)->": r"(*\1).",
    _RESERVED: r"\1_",
}


def to_wgsl(text: str) -> str:
    for pattern, replacement in _SIMPLE.items():
        text = re.sub(pattern, replacement, text)
    text = re.sub(r"typedef struct \{([^}]*)\} (\w+);", _structure, text)
    text = re.sub(r"INLINE (\w+) (\w+)\(([^)]*)\)", _function, text)
    return re.sub(rf"\b({_TYPE}) (\w+)(?:\[(\w+)\])?(?= =|;)", _variable, text)


def _type(name: str, length: str | None = None) -> str:
    element = _TYPES.get(name, name)
    return f"array<{element}, {length}>" if length else element


def _structure(match: re.Match[str]) -> str:
    members = [
        f"    {name}: {_type(type_name, length)},\n"
        for type_name, names in re.findall(r"(\w+) ([^;]+);", match[1])
        for name, length in re.findall(r"(\w+)(?:\[(\w+)\])?", names)
    ]
    return f"struct {match[2]} {{\n{''.join(members)}}}"


def _function(match: re.Match[str]) -> str:
    gives, name, takes = match.groups()
    parameters = (
        f"{parameter}: ptr<function, {type_name}>" if star else f"{parameter}: {_type(type_name)}"
        for type_name, star, parameter in re.findall(r"(\w+) (\*?)(\w+)", takes)
    )
    return f"fn {name}({', '.join(parameters)})" + f" -> {_type(gives)}" * (gives != "void")


def _variable(match: re.Match[str]) -> str:
    return f"var {match[2]}: {_type(match[1], match[3])}"
