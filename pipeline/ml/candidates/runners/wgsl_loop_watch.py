"""Putting a WGSL kernel inside another, which tells whether llvmpipe ended its loops early."""

import re

from ....exceptions import BuildError

WATCH_ENTRY = "ulpmap_watch"

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_BUILTIN = re.compile(r"@\s*builtin\s*\([^)]*\)")
_WRAPPER = """
@group(0) @binding({binding}) var<storage, read_write> ulpmap_turns: array<u32, 2>;

{attributes} fn {name}({parameters}) {{
    {entry}({arguments});
    var turns = 0u;
    while (turns < ulpmap_turns[0]) {{ turns++; }}
    if (turns != ulpmap_turns[0]) {{ ulpmap_turns[1] = 1u; }}
}}
"""


def with_loop_watch(code: str, entry: str, binding: int) -> str:
    """WGSL cannot call an entry point, so its attributes move to the new one."""
    code = _COMMENT.sub(" ", code)
    head = re.search(rf"(@[^;{{}}]*?)\bfn\s+{re.escape(entry)}\s*\(([^{{]*)\)\s*\{{", code)
    if not head:
        raise BuildError(f"the entry point {entry} was not found")
    attributes, parameters = head.groups()
    plain = _BUILTIN.sub("", parameters)
    wrapper = _WRAPPER.format(
        binding=binding, attributes=attributes, name=WATCH_ENTRY, parameters=parameters,
        entry=entry, arguments=", ".join(re.findall(r"(\w+)\s*:", plain)),
    )  # fmt: skip
    return f"{code[: head.start()]}fn {entry}({plain}) {{{code[head.end() :]}{wrapper}"
