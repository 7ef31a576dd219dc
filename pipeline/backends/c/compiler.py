"""Compiling C with `$CC` or `cc`: our own loop, and a user's source or expression."""

import json
import os
import platform
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ... import array_cache
from ...catalogue import Kernel
from ...exceptions import BuildError, InputError, SystemFailure
from ...parallel import child
from ...parallel.c_worker import Function
from .. import sources
from ..contract import UserSource, Variant
from . import functions

_TYPES = {"f": "float", "u": "unsigned", "i": "int"}


def version() -> str:
    """The first line that the compiler prints about itself, and any options that `$CC` holds."""
    first_line = _run(["--version"], child.TIMEOUT_S).strip().partition("\n")[0]
    return " ".join([first_line, *_command()[1:]])


def loop() -> bytes:
    """kernels/c/loop.c as a shared library. Raises SystemFailure if no compiler can build it."""
    text = sources.read("c", "loop.c")

    def build() -> array_cache.Arrays:
        return {"library": np.frombuffer(_library(text, ["-O2"], child.TIMEOUT_S), np.uint8)}

    key = text, _command(), platform.machine(), platform.libc_ver()
    return array_cache.cached("c-loop", key, build)["library"].tobytes()


def compile_user(kernel: Kernel, variant: Variant, timeout_s: float) -> tuple[bytes, Function]:
    """A shared library with the user's code, and its function. Raises BuildError."""
    assert variant.user
    user, signature = variant.user, functions.signature(kernel)
    if sources.is_cast(kernel) and not variant.via_f32:
        signature = "f_u"
    options = ["-Werror=implicit-function-declaration", *_split("--options", variant.options)]
    if user.path:
        options += ["-iquote", str(user.path.parent)]
    library = _library(_user_source(kernel, user, signature), options, timeout_s)
    return library, Function("ulpmap_function", signature)


def _user_source(kernel: Kernel, user: UserSource, signature: str) -> str:
    takes, gives = signature.split("_")
    types, names = [_TYPES[letter] for letter in takes], "xyz"[: kernel.arity]
    macros = {
        "ULPMAP_GIVES": _TYPES[gives],
        "ULPMAP_PARAMETERS": ", ".join(map(" ".join, zip(types, names, strict=True))),
    }
    if gives == "u":
        macros["ULPMAP_MASK"] = f"{2 * kernel.dtype.sign - 1}u"
    checked = sources.read("c", "user.c")
    if not user.entry:
        expression = f"(\n{sources.marked('your expression', user.text)})"
        headers = "".join(f"#include <{name}.h>\n" for name in ("math", "stdint", "string"))
        return headers + sources.with_macros(macros, checked.replace("ULPMAP_CALL", expression))
    macros |= {
        "ULPMAP_ENTRY": user.entry,
        "ULPMAP_ENTRY_NAME": f'"{user.entry}"',
        "ULPMAP_CALL": f"ulpmap_entry({', '.join(names)})",
        "ULPMAP_WRONG_OPERANDS": f'"{user.entry} must take ({", ".join(types)})"',
    }
    # With the file's real name, the compiler's log quotes its lines.
    name = json.dumps(str(user.path), ensure_ascii=False)[1:-1] if user.path else "your source"
    calling = sources.marked("calling your code", sources.with_macros(macros, checked))
    return sources.marked(name, user.text) + calling


def _library(text: str, options: Sequence[str], timeout_s: float) -> bytes:
    with tempfile.TemporaryDirectory(prefix="ulpmap-") as folder:
        source, library = Path(folder, "ulpmap-source.c"), Path(folder, "library.so")
        source.write_text(text, encoding="utf-8")
        _run(["-shared", "-fPIC", str(source), *options, "-o", str(library), "-lm"], timeout_s)
        if not library.exists():
            raise BuildError("the compiler wrote no library")
        return library.read_bytes()


def _run(arguments: Sequence[str], timeout_s: float) -> str:
    command = _command()
    try:
        done = subprocess.run(
            [*command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=timeout_s,
        )
    except OSError as error:
        raise SystemFailure(
            f"the C compiler {command[0]} cannot be run ({error.strerror}): install one, or set $CC"
        ) from None
    except subprocess.TimeoutExpired:
        raise SystemFailure(f"{command[0]} did not finish in {timeout_s:g} s") from None
    if done.returncode:
        raise BuildError(done.stdout.strip() or f"{command[0]} gave status {done.returncode}")
    return done.stdout


def _command() -> list[str]:
    return _split("$CC", os.environ.get("CC", "")) or ["cc"]


def _split(what: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot split {what} into words ({error}); found {text!r}") from None
