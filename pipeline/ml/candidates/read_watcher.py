"""Deciding which of a worker's reads belong to its callable's identity.

Each goes to a journal at once, so that a crash loses none. `reads.from_journal` sums them up.
Python reports what Python code reads. What native code reads is inferred from the names and paths
that the callable mentions or computes, and from the files that the process has mapped.
"""

# Paths stay text, as they were given. pathlib would tidy them, or raise on text that is no path.
# ruff: noqa: PTH100, PTH109, PTH112, PTH113, PTH114, PTH117, PTH118, PTH120, PTH123

import ast
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote, urlsplit

from . import path_tracer, read_hooks, reads
from .bundle import Bundle

#: For each module, the variables that its native code reads, or that it read before the watch.
_PREFIXES = {
    "torch": (
        "TORCHINDUCTOR_", "TORCH_BLAS_", "ATEN_CPU_CAPABILITY", "CUBLAS_", "ONEDNN_", "DNNL_",
        "MKL_CBWR", "MKL_BLAS_COMPUTE_MODE",
    ),
    "triton": ("TRITON_", "DISABLE_LLVM_OPT", "DISABLE_MMA_", "DISABLE_PTXAS_OPT"),
    "jax": ("JAX_",),
    "cupy": ("CUPY_", "CUBLAS_"),
}  # fmt: skip
_NOT_DATA = re.compile(r"/(proc|sys|dev(?!/shm/))(/|$)")
_SYSTEM = re.compile(r"/(usr|etc|s?bin|lib\w*|run|nix|System|Library|opt/(cuda|rocm|intel)\S*?)/")
_LIBRARY_CACHE = re.compile(
    r"(?i)(caches?(\.\w+)?|__pycache__|\.triton|\.nv|\.cupy|torchinductor_[^/\\]*)([/\\]|$)"
    r"|\.py[ci]?$|-shm$"
)
_VARIABLE = r"[A-Z][A-Z0-9_]{2,}"
_LONGEST_PATH = 4096
_MOST_SCANNED_BYTES = 1 << 24
_REPLACES = os.O_TRUNC | os.O_EXCL
_EXTENDS = os.O_WRONLY | os.O_APPEND


class ReadWatcher:
    def __init__(self, bundle: Bundle, scratch: Path) -> None:
        self._salt, self._own_folder = bundle.id, os.fspath(scratch / bundle.id)
        self._sources = [text for name, text in bundle.files if name.endswith(".py")]
        texts = (name for name, _ in bundle.files)
        #: The source names these to find its own copies, not those in the working folder.
        self._listed = {PurePath(n).name for n in (*texts, *bundle.binary_files)}
        self._journal = reads.journal_path(scratch, bundle.id).open("wb", buffering=0)
        self._noted: set[tuple[str, str]] = set()
        self._first_values = dict(os.environ)
        #: Variables that this process has changed, and whether the callable's own code did.
        self._changed: dict[str, bool] = {}
        #: The values that paths may have been made from, by their variables' names.
        self._values: dict[str, str] = {}
        self._asked_for_cwd = False
        #: Each file's name in the journal, by its real path.
        self._names: dict[str, str] = {}
        #: The real paths of those that it read or asked after, and did not just mention.
        self._looked_at: set[str] = set()
        #: Files and folders that the libraries' versions cover, or that this process made.
        installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.USER_SITE or ""]
        self._passed_over = {os.path.realpath(path) for path in (str(scratch), *installed) if path}
        #: Those of them that it added to. What they held before may yet be read.
        self._extended: set[str] = set()
        #: The paths that the running trace has seen, and the state that each file was then in.
        self._handled: dict[str, object] = {}
        #: Paths of libraries' own files, which they gave to the callable.
        self._from_libraries: set[str] = set()
        self._mapped_at_first = _mapped_files()
        for module in _PREFIXES.keys() & sys.modules.keys():
            self._note_prefixes(_PREFIXES[module])
        self._tell = read_hooks.install(self._hear)

    def imported(self, values: Iterable[object]) -> None:
        """With the module's globals. A variable that the module has set must stay so."""
        self._tell("mentioned", [*values, *_constants(self._sources)])
        for name in [name for name, is_own in self._changed.items() if is_own]:
            self._note("fixed", name)

    def configured(self, values: Iterable[object]) -> None:
        self._tell("mentioned", list(values))

    def called(self) -> None:
        self._tell("mapped")

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Finds the paths that the callable computes. It slows Python code down."""
        try:
            with path_tracer.tracing(self._own_folder, self._tell):
                yield
        finally:
            self._tell("traced")

    def _hear(self, event: str, subject: Any = None, *more: Any) -> None:
        match event:
            case "getenv" if ("variable", subject) not in self._noted:
                self._read_variable(subject)
            case "setenv":
                self._set_variable(str(subject))
            case "import":
                self._note_prefixes(_PREFIXES.get(subject.partition(".")[0], ()))
            case "mentioned":
                self._mentioned(subject)
            case "handled" | "returned":
                self._handled_path(subject, is_from_library=event == "returned")
            case "traced":
                self._pass_over_native_outputs()
            case "readlink" if self._is_own() and not read_hooks.is_resolving():
                self._read_link(subject)
            case "mapped":
                for path in _mapped_files() - self._mapped_at_first:
                    self._read_file(path, is_certain=False)
            case "tempfile.mkdtemp" | "tempfile.mkstemp":
                self._passed_over.add(os.path.realpath(os.fsdecode(subject)))
            case "os.rename":
                self._wrote(more[0])
            case "os.mkdir" if not os.path.lexists(subject):
                self._wrote(subject)
            case "open" if more[1] & _REPLACES:
                self._wrote(subject)
            case "open" if more[1] & _EXTENDS:
                self._wrote(subject, keeps_content=True)
                if not more[1] & os.O_WRONLY:
                    self._used_file(event, subject)
            case "sqlite3.connect" if (uri := _as_path(subject) or "").startswith("file:"):
                self._used_file(event, unquote(urlsplit(uri).path))
            case (
                "open" | "stat" | "sqlite3.connect" | "ctypes.dlopen" | "os.listdir" | "os.scandir"
            ):
                self._used_file(event, subject)
            case "getcwd" if self._is_own():
                self._asked_for_cwd = True
            case "ctypes.dlsym" if "getenv" in str(more[0]) and self._is_own():
                self._read_mentioned_variables()
            case "listenv" | "os.system" | "subprocess.Popen" if self._is_own():
                self._read_mentioned_variables()
                if event == "subprocess.Popen":
                    self._mentioned(more[0] if isinstance(more[0], list) else [subject])

    def _is_own(self) -> bool:
        caller = read_hooks.caller(self._own_folder)
        return caller is not None and caller.is_own

    def _read_variable(self, name: str) -> None:
        caller = read_hooks.caller(self._own_folder)
        if caller is None or name in self._changed:
            return
        is_ambient = reads.AMBIENT.fullmatch(name) and not caller.is_direct
        is_housekeeping = reads.HOUSEKEEPING.fullmatch(name) and not caller.is_own
        if not (reads.EVER_CHANGING.fullmatch(name) or is_ambient or is_housekeeping):
            self._note_variable(name)
            self._mentioned([os.environ.get(name)] if caller.is_own else [])
        elif caller.is_own and os.path.isabs(folder := os.environ.get(name, "")):
            self._values[name] = folder

    def _note_variable(self, name: str) -> None:
        if ("variable", name) not in self._noted and name not in self._changed:
            self._values[name] = os.environ.get(name, "")
            self._note("variable", name, reads.variable_hash(name, self._salt))

    def _set_variable(self, name: str) -> None:
        if os.environ.get(name) != self._first_values.get(name):
            self._changed[name] = self._is_own() and not reads.EVER_CHANGING.fullmatch(name)
            self._write("set", name, reads.variable_hash(name, self._salt))
        elif self._changed.pop(name, None) is not None:
            self._write("set", name)

    def _read_mentioned_variables(self) -> None:
        """The whole environment is in reach, so any word of the source may be a variable's name."""
        words = {word for text in self._sources for word in re.findall(_VARIABLE, text)}
        self._note_prefixes(words)
        self._read_named_variables(words)

    def _read_named_variables(self, names: Iterable[str]) -> None:
        for name in names:
            if not (reads.EVER_CHANGING.fullmatch(name) or reads.AMBIENT.fullmatch(name)):
                self._note_variable(name)

    def _used_file(self, event: str, subject: object) -> None:
        path = _as_path("." if subject is None else subject)
        caller = read_hooks.caller(self._own_folder)
        if path is None or caller is None:
            return
        whole = os.path.abspath(path)
        given = [text for text in filter(_as_path, caller.given) if _leads_to(text, whole)]
        is_asked_for = caller.is_own or bool(given)
        # A library may have made a relative path absolute.
        path = next((text for text in given if os.path.abspath(text) == whole), path)
        if event in ("os.listdir", "os.scandir"):
            if is_asked_for:
                self._read_file(os.path.join(path, "").replace(os.sep, "/"), is_certain=True)
        elif event == "stat":
            if is_asked_for and not os.path.isdir(path) and not _SYSTEM.match(whole):
                self._note_file(path)
                self._looked_at.add(os.path.realpath(path))
        elif event == "ctypes.dlopen":
            self._loaded_library(path, is_asked_for)
        else:
            self._read_file(path, is_certain=is_asked_for)

    def _loaded_library(self, path: str, is_asked_for: bool) -> None:
        if not os.path.dirname(path):  # The loader searches for it. `called` sees what it found.
            return
        self._read_file(path, is_certain=is_asked_for and not _SYSTEM.match(path))
        is_noted = ("certain", self._names.get(os.path.realpath(path))) in self._noted
        if is_noted or path.startswith(self._own_folder):
            with suppress(OSError), open(path, "rb") as file:
                code = file.read(_MOST_SCANNED_BYTES).decode("latin-1")
                if "getenv" in code:
                    self._read_named_variables(re.findall(f"{_VARIABLE}(?=\0)", code))
                self._mentioned(re.findall(r"[\w./-]*[./][\w./-]+(?=\0)", code, re.ASCII))

    def _mentioned(self, values: Iterable[object]) -> None:
        for path in filter(None, map(_as_path, values)):
            is_listed = not os.path.isabs(path) and PurePath(path).name in self._listed
            if os.path.isfile(path) and not (is_listed or _SYSTEM.match(path)):
                self._note_file(path)

    def _handled_path(self, value: object, *, is_from_library: bool) -> None:
        path = _as_path(value)
        if path is None or path in self._from_libraries:
            return
        if is_from_library and _is_a_librarys_own(os.path.realpath(path)):
            self._from_libraries.add(path)
        elif not os.path.isdir(path):
            self._handled.setdefault(os.path.abspath(path), _state(path))
            self._mentioned([path])

    def _pass_over_native_outputs(self) -> None:
        """Native code writes unseen too, so a file that changed during the trace is an output."""
        for path, state in self._handled.items():
            if _state(path) != state and os.path.realpath(path) not in self._looked_at:
                self._wrote(path, keeps_content=True)
        self._handled.clear()

    def _read_link(self, subject: object) -> None:
        path = _as_path(subject)
        if path and not _NOT_DATA.match(whole := os.path.abspath(path)):
            folder, name = os.path.split(whole)
            if not self._is_passed_over(os.path.join(os.path.realpath(folder), name)):
                link = path + reads.LINK
                self._note("file", self._portable(link), reads.file_hash(link, self._salt))

    def _read_file(self, path: str, *, is_certain: bool) -> None:
        """A file that a library chose by itself counts unless it is the system's or a cache's."""
        real = os.path.realpath(path)
        if is_certain:
            if real in self._extended:
                self._extended.remove(real)
                self._passed_over.remove(real)
                self._note_file(path)
                self._looked_at.add(real)
                self._wrote(path)
            self._note_file(path)
            self._looked_at.add(real)
            if real in self._names:
                self._note("certain", self._names[real])
        elif os.path.isfile(path) and not _is_a_librarys_own(real):
            self._note_file(path)

    def _note_file(self, path: str) -> None:
        real = os.path.realpath(path)
        if real in self._names or _NOT_DATA.match(os.path.abspath(path)):
            return
        if not self._is_passed_over(real):
            self._names[real] = name = self._portable(path)
            self._note("file", name, reads.file_hash(path, self._salt))
            if _has_write_ahead_log(path):
                self._note_file((real if os.path.islink(path) else path) + reads.WRITE_AHEAD_LOG)

    def _is_passed_over(self, real: str) -> bool:
        return not self._passed_over.isdisjoint([real, *map(str, PurePath(real).parents)])

    def _wrote(self, subject: object, *, keeps_content: bool = False) -> None:
        """A file that it wrote before reading it is an output, or its own scratch."""
        if path := _as_path(subject):
            real = os.path.realpath(path)
            if real in self._names:
                self._note("written", self._names[real])
            if real not in self._looked_at and not os.path.isdir(real):
                self._names.pop(real, None)
                if not keeps_content:
                    self._extended.discard(real)
                elif not self._is_passed_over(real):
                    self._extended.add(real)
                self._passed_over.add(real)

    def _portable(self, path: str) -> str:
        """The name by which a look-up finds the file that the callable would read there."""
        if self._asked_for_cwd and path.startswith(cwd := os.path.join(os.getcwd(), "")):
            path = path.removeprefix(cwd) or "./"
        values = {name: value.replace("$", "$$") for name, value in self._values.items()}
        return reads.with_names(path.replace("$", "$$"), values)

    def _note_prefixes(self, prefixes: Iterable[str]) -> None:
        for prefix in prefixes:
            self._note("prefix", prefix)

    def _note(self, event: str, name: str, *hashes: str | None) -> None:
        if (event, name) not in self._noted:
            self._noted.add((event, name))
            self._write(event, name, *hashes)

    def _write(self, event: str, name: str, *hashes: str | None) -> None:
        self._journal.write(json.dumps([event, name, hashes]).encode() + b"\n")


def _as_path(value: object) -> str | None:
    path = os.fsdecode(value) if isinstance(value, str | bytes | os.PathLike) else ""
    return path if 0 < len(path) < _LONGEST_PATH and "\0" not in path else None


def _state(path: str) -> object:
    """It changes when the file is written."""
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _has_write_ahead_log(path: str) -> bool:
    """Whether it is an SQLite database whose latest changes are kept in a second file."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            header = file.read(19)
            return header.startswith(b"SQLite format 3\0") and header[18:] == b"\2"
    return False


def _leads_to(given: str, path: str) -> bool:
    """Whether a text is this path, or its folder, or its name less an ending."""
    start = os.path.abspath(given)
    return path == start or path.startswith((start + os.sep, start + "."))


def _is_a_librarys_own(path: str) -> bool:
    caches = [value for name, value in os.environ.items() if "CACHE" in name and os.sep in value]
    folders = (os.path.realpath(each) + os.sep for each in (sys.prefix, sys.base_prefix, *caches))
    return bool(_SYSTEM.match(path) or _LIBRARY_CACHE.search(path)) or path.startswith((*folders,))


def _constants(sources: Iterable[str]) -> list[object]:
    found: list[object] = []
    for text in sources:
        with suppress(SyntaxError, ValueError):
            found += [n.value for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Constant)]
    return found


def _mapped_files() -> set[str]:
    """Only Linux lists them."""
    with suppress(OSError):
        return set(re.findall(r"(?m) (/.*)$", os.fsdecode(Path("/proc/self/maps").read_bytes())))
    return set()
