"""The child process that loads a C library and calls its functions. `backends.c` starts these.

Each core has one, so this module imports nothing heavy. Lanes pass through shared memory.
"""

import ctypes
import hashlib
import mmap
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_float, c_uint32, c_void_p
from pathlib import Path
from typing import NamedTuple

from ..exceptions import InputError, SystemFailure
from .child_server import report

#: What a worker's slot holds while it computes no lane.
IDLE = 0xFFFF_FFFF
#: The outputs, and then up to three operands.
ROWS = 4
#: Shared memory begins with the next chunk's number and a slot for each worker, and then the rows.
HEAD_WORDS = 1 << 14
#: Slots are far apart, so that no two share a cache line.
_SLOT_WORDS = 32
MOST_WORKERS = HEAD_WORDS // _SLOT_WORDS - 1

_RTLD_DI_LINKMAP = 2
_FENV_BYTES = 256
_HEARTBEAT_S = 0.1


class Span(NamedTuple):
    """Lanes at adjacent positions. If a job counts, their operands go up from `first`."""

    start: int
    lanes: int
    first: int = 0


class Function(NamedTuple):
    symbol: str
    #: Its types, such as `ff_f`. kernels/c/loop.c explains the letters.
    signature: str


class Loaded(NamedTuple):
    """What the dynamic linker made of a library's name."""

    path: str
    sha256: str
    #: The path of the C library, and the hashes of the libraries whose code this one may call.
    libc_path: str
    dependencies: tuple[str, ...]

    @property
    def hashes(self) -> tuple[str, ...]:
        return self.sha256, *self.dependencies


def slot_of(worker: int) -> int:
    """The word of shared memory that holds the position at which a worker is computing."""
    return (worker + 1) * _SLOT_WORDS


class _LinkMap(ctypes.Structure):
    _fields_ = (("base", c_void_p), ("name", c_char_p), ("dynamic", c_void_p), ("next", c_void_p))


class _AddressInfo(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("base", c_void_p), ("name", c_char_p), ("address", c_void_p))


class _Job(ctypes.Structure):
    _fields_ = (
        ("function", c_void_p),
        ("spans", POINTER(c_uint32)),
        ("rows", c_void_p * ROWS),
        ("next_chunk", c_void_p),
        ("current", c_void_p),
        ("span_count", c_uint32),
        ("longest_span", c_uint32),
        ("is_counting", c_uint32),
        ("is_careful", c_uint32),
        ("has_changed_mode", c_uint32),
    )


class _Float(c_float):
    """ctypes returns a subclass as it is. It would make a c_float a double, and quiet a NaN."""


class _Worker:
    def __init__(self, memory_descriptor: int, number: int, loop: bytes | None) -> None:
        memory = mmap.mmap(memory_descriptor, 0)
        memory.madvise(mmap.MADV_DONTDUMP)  # It would make a crash's core dump huge.
        self._words = memoryview(memory).cast("I")
        self._address = ctypes.addressof(c_uint32.from_buffer(memory))
        row_words = (len(self._words) - HEAD_WORDS) // ROWS
        self._rows = [HEAD_WORDS + row * row_words for row in range(ROWS)]
        self._number, self._slot = number, slot_of(number)
        self._loop = ctypes.CDLL(_as_file(loop)) if loop else None
        self._process = ctypes.CDLL(None)
        self._default_mode = self._mode()
        self._has_changed_mode = False
        threading.Thread(target=self._report_progress, daemon=True).start()

    def load(self, library: str | bytes) -> Loaded:
        before = self._loaded_files()
        # Without DEEPBIND, a library that calls its own expf would get the one that Python loaded.
        flags = os.RTLD_NOW | getattr(os, "RTLD_DEEPBIND", 0)
        try:
            self._library = ctypes.CDLL(
                library if isinstance(library, str) else _as_file(library), flags
            )
        except OSError as error:
            raise InputError(str(error)) from None
        finally:
            self._library_mode = self._mode()
            self._process.fesetenv(self._default_mode)
        self._path = Path(os.fsdecode(self._link_map(self._library).name))
        self._status = self._path.stat()
        libm, libc = (
            self._file_of(each) for each in (self._process.fesetenv, self._process.getpid)
        )
        files = dict.fromkeys([*self._loaded_files()[len(before) :], libm, libc])
        others = tuple(_sha256(file) for file in files if file != self._path)
        return Loaded(str(self._path), _sha256(self._path), str(libc), others)

    def owners(self, symbols: Sequence[str]) -> dict[str, str]:
        """The file that defines each symbol, since a library answers for its dependencies too."""
        found = {}
        for symbol in symbols:
            try:
                found[symbol] = str(self._file_of(self._library[symbol]))
            except AttributeError:
                continue
        return found

    def run(
        self,
        function: Function,
        spans: Sequence[Span],
        is_counting: bool,
        is_careful: bool,
        workers: int,
    ) -> bool:
        """Compute a share of the lanes. Return whether any call has left another mode behind."""
        if self._loop:
            job = _Job(
                ctypes.cast(self._library[function.symbol], c_void_p),
                (c_uint32 * (3 * len(spans)))(*(word for span in spans for word in span)),
                (c_void_p * ROWS)(*(self._address + 4 * row for row in self._rows)),
                self._address,
                self._address + 4 * self._slot,
                len(spans),
                max(span.lanes for span in spans),
                is_counting,
                is_careful or self._has_changed_mode,
            )
            loop = self._loop[f"ulpmap_{function.signature}"]
            with self._in_library_mode():
                loop(ctypes.byref(job))
            self._has_changed_mode |= bool(job.has_changed_mode)
        else:
            with self._in_library_mode():
                self._run_slowly(function, spans, is_counting, workers)
        self._require_unchanged_file()
        return self._has_changed_mode

    def _run_slowly(
        self, function: Function, spans: Sequence[Span], is_counting: bool, workers: int
    ) -> None:
        """loop.c for a machine with no compiler. No float ever becomes one of Python's."""
        takes, gives = function.signature.split("_")
        call, bits = self._library[function.symbol], (c_uint32 * ROWS)()
        call.restype = c_uint32 if gives == "u" else _Float
        cells = [
            (c_float if kind == "f" else c_uint32).from_buffer(bits, 4 * n)
            for n, kind in enumerate(takes)
        ]
        arguments = [ctypes.byref(c) if k == "p" else c for c, k in zip(cells, takes, strict=True)]
        words, set_mode, mode = self._words, self._process.fesetenv, self._library_mode
        out, *rows = self._rows[: 1 + len(takes.rstrip("p"))]
        for start, lanes, first in spans:
            for at in range(start + self._number, start + lanes, workers):
                bits[1] = 0
                for n, row in enumerate(rows):
                    bits[n] = first + at - start if is_counting else words[row + at]
                words[self._slot] = at
                set_mode(mode)
                result = call(*arguments)
                if gives != "u":
                    result = bits[1] if gives == "p" else c_uint32.from_buffer(result).value
                words[out + at] = result
        words[self._slot] = IDLE

    @contextmanager
    def _in_library_mode(self) -> Iterator[None]:
        """The mode that loading the library left, which is what a program that links it gets."""
        self._process.fesetenv(self._library_mode)
        try:
            yield
        finally:
            self._process.fesetenv(self._default_mode)

    def _mode(self) -> "ctypes.Array[ctypes.c_char]":
        environment = ctypes.create_string_buffer(_FENV_BYTES)
        self._process.fegetenv(environment)
        return environment

    def _require_unchanged_file(self) -> None:
        """A linker makes a new file. `cp` writes into the old one, and so into the running code."""
        try:
            now = self._path.stat()
        except OSError:
            return
        if os.path.samestat(now, self._status) and now.st_mtime_ns != self._status.st_mtime_ns:
            raise SystemFailure(f"{self._path} was overwritten while it was in use")

    def _report_progress(self) -> None:
        """So the time limit applies to one call of the function, however many lanes a job has."""
        seen = IDLE
        while True:
            time.sleep(_HEARTBEAT_S)
            if (current := self._words[self._slot]) not in (seen, IDLE):
                report("", 0)
            seen = current

    def _link_map(self, library: ctypes.CDLL) -> _LinkMap:
        found = POINTER(_LinkMap)()
        self._process.dlinfo(c_void_p(library._handle), _RTLD_DI_LINKMAP, ctypes.byref(found))
        return found.contents

    def _loaded_files(self) -> list[Path]:
        """In the order in which they were loaded."""
        files, entry = [], self._link_map(self._process)
        while entry.next:
            entry = _LinkMap.from_address(entry.next)
            files.append(Path(os.fsdecode(entry.name)))
        return files

    def _file_of(self, function: object) -> Path:
        found = _AddressInfo()
        self._process.dladdr(function, ctypes.byref(found))
        return Path(os.fsdecode(found.file or b""))


def _as_file(content: bytes) -> str:
    descriptor = os.memfd_create("ulpmap")
    with os.fdopen(descriptor, "wb", closefd=False) as file:
        file.write(content)
    return f"/proc/self/fd/{descriptor}"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


# The calls that the parent makes.

_worker: _Worker


def start(memory_descriptor: int, number: int, loop: bytes | None) -> None:
    global _worker
    _worker = _Worker(memory_descriptor, number, loop)


def call(method: str, *arguments: object) -> object:
    return getattr(_worker, method)(*arguments)
