"""Deciding which of a worker's reads belong to its callable's identity.

Each read goes to a journal at once, so that a crash loses none. `reads.from_journal` sums them up.
Hooks report what Python code reads. What native code reads is inferred from the names and paths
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

from . import environment, read_hooks, reads
from .bundle import Bundle

#: For each module, the prefixes of variables that it reads natively, or before the hooks are in.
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
_APPENDS = os.O_WRONLY | os.O_APPEND


class ReadWatcher:
    def __init__(self, bundle: Bundle, scratch: Path) -> None:
        self._salt, self._own_folder = bundle.id, os.fspath(scratch / bundle.id)
        self._sources = [text for name, text in bundle.files if name.endswith(".py")]
        nodes = environment.syntax_nodes(bundle.files)
        self._literals = [node.value for node in nodes if isinstance(node, ast.Constant)]
        texts = (name for name, _ in bundle.files)
        #: When the source names these files, it means its own copies and not the working folder's.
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
        #: The real paths of the files that were read or tested for, and not only mentioned.
        self._looked_at: set[str] = set()
        #: Files and folders that do not count: a library's version covers them, or we made them.
        installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.USER_SITE or ""]
        self._ignored = {os.path.realpath(path) for path in (str(scratch), *installed) if path}
        #: The ignored files that were appended to. Their earlier content may still be read.
        self._appended: set[str] = set()
        #: The paths that the running trace has seen, and the state that each file was then in.
        self._handled: dict[str, object] = {}
        #: Paths of libraries' own files that those libraries returned to the callable.
        self._from_libraries: set[str] = set()
        self._mapped_at_first = _mapped_files()
        for module in _PREFIXES.keys() & sys.modules.keys():
            self._note_prefixes(_PREFIXES[module])
        self._notify = read_hooks.install(self._on_event)

    def imported(self, values: Iterable[object]) -> None:
        """Note the module's globals. A variable that the module has set must keep its value."""
        self._notify("mentioned", [*values, *self._literals])
        for name in [name for name, is_own in self._changed.items() if is_own]:
            self._note("fixed", name)

    def configured(self, values: Iterable[object]) -> None:
        self._notify("mentioned", list(values))

    def called(self) -> None:
        self._notify("mapped")

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Find the paths that the callable computes. This slows Python code down."""
        try:
            with read_hooks.tracing(self._own_folder, self._notify):
                yield
        finally:
            self._notify("traced")

    def _on_event(self, event: str, subject: Any = None, *more: Any) -> None:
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
                self._ignore_native_outputs()
            case "readlink" if self._is_own() and not read_hooks.is_resolving():
                self._read_link(subject)
            case "mapped":
                for path in _mapped_files() - self._mapped_at_first:
                    self._read_file(path, is_certain=False)
            case "tempfile.mkdtemp" | "tempfile.mkstemp":
                self._ignored.add(os.path.realpath(os.fsdecode(subject)))
            case "os.rename":
                self._wrote(more[0])
            case "os.mkdir" if not os.path.lexists(subject):
                self._wrote(subject)
            case "open" if more[1] & _REPLACES:
                self._wrote(subject)
            case "open" if more[1] & _APPENDS:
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
        is_session = reads.SESSION_VARIABLES.fullmatch(name) and not caller.is_direct
        is_cache_or_log = reads.CACHE_AND_LOG_VARIABLES.fullmatch(name) and not caller.is_own
        if not (reads.VOLATILE_VARIABLES.fullmatch(name) or is_session or is_cache_or_log):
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
            self._changed[name] = self._is_own() and not reads.VOLATILE_VARIABLES.fullmatch(name)
            self._write("set", name, reads.variable_hash(name, self._salt))
        elif self._changed.pop(name, None) is not None:
            self._write("set", name)

    def _read_mentioned_variables(self) -> None:
        """The callable can reach every variable, so any word of its source may name one."""
        words = {word for text in self._sources for word in re.findall(_VARIABLE, text)}
        self._note_prefixes(words)
        self._read_named_variables(words)

    def _read_named_variables(self, names: Iterable[str]) -> None:
        for name in names:
            if not (
                reads.VOLATILE_VARIABLES.fullmatch(name) or reads.SESSION_VARIABLES.fullmatch(name)
            ):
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
        if not os.path.dirname(path):  # The loader searches for it, and `called` sees the result.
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
        if is_from_library and _is_library_file(os.path.realpath(path)):
            self._from_libraries.add(path)
        elif not os.path.isdir(path):
            self._handled.setdefault(os.path.abspath(path), _state(path))
            self._mentioned([path])

    def _ignore_native_outputs(self) -> None:
        """No hook sees native writes, so a file that changed during the trace is an output."""
        for path, state in self._handled.items():
            if _state(path) != state and os.path.realpath(path) not in self._looked_at:
                self._wrote(path, keeps_content=True)
        self._handled.clear()

    def _read_link(self, subject: object) -> None:
        path = _as_path(subject)
        if path and not _NOT_DATA.match(whole := os.path.abspath(path)):
            folder, name = os.path.split(whole)
            if not self._is_ignored(os.path.join(os.path.realpath(folder), name)):
                link = path + reads.LINK
                self._note("file", self._portable(link), reads.file_hash(link, self._salt))

    def _read_file(self, path: str, *, is_certain: bool) -> None:
        """A file that a library chose by itself counts unless it is the system's or a cache's."""
        real = os.path.realpath(path)
        if is_certain:
            if real in self._appended:
                self._appended.remove(real)
                self._ignored.remove(real)
                self._note_file(path)
                self._looked_at.add(real)
                self._wrote(path)
            self._note_file(path)
            self._looked_at.add(real)
            if real in self._names:
                self._note("certain", self._names[real])
        elif os.path.isfile(path) and not _is_library_file(real):
            self._note_file(path)

    def _note_file(self, path: str) -> None:
        real = os.path.realpath(path)
        if real in self._names or _NOT_DATA.match(os.path.abspath(path)):
            return
        if not self._is_ignored(real):
            self._names[real] = name = self._portable(path)
            self._note("file", name, reads.file_hash(path, self._salt))
            if _has_write_ahead_log(path):
                self._note_file((real if os.path.islink(path) else path) + reads.WRITE_AHEAD_LOG)

    def _is_ignored(self, real: str) -> bool:
        return not self._ignored.isdisjoint([real, *map(str, PurePath(real).parents)])

    def _wrote(self, subject: object, *, keeps_content: bool = False) -> None:
        """A file that is written before it is read is an output or scratch, and is ignored."""
        if path := _as_path(subject):
            real = os.path.realpath(path)
            if real in self._names:
                self._note("written", self._names[real])
            if real not in self._looked_at and not os.path.isdir(real):
                self._names.pop(real, None)
                if not keeps_content:
                    self._appended.discard(real)
                elif not self._is_ignored(real):
                    self._appended.add(real)
                self._ignored.add(real)

    def _portable(self, path: str) -> str:
        """The name by which a look-up finds the file that the callable would read there."""
        if self._asked_for_cwd and path.startswith(cwd := os.path.join(os.getcwd(), "")):
            path = path.removeprefix(cwd) or "./"
        values = {name: value.replace("$", "$$") for name, value in self._values.items()}
        return reads.hide_values(path.replace("$", "$$"), values)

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
    """A value that changes when the file is written."""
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


def _is_library_file(path: str) -> bool:
    caches = [value for name, value in os.environ.items() if "CACHE" in name and os.sep in value]
    folders = (os.path.realpath(each) + os.sep for each in (sys.prefix, sys.base_prefix, *caches))
    return bool(_SYSTEM.match(path) or _LIBRARY_CACHE.search(path)) or path.startswith((*folders,))


def _mapped_files() -> set[str]:
    """The files that this process has mapped. Only Linux lists them."""
    with suppress(OSError):
        return set(re.findall(r"(?m) (/.*)$", os.fsdecode(Path("/proc/self/maps").read_bytes())))
    return set()
