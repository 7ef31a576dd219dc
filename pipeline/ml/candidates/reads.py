"""The environment variables and data files that a callable read, and whether they have changed.

Only names and hashes are kept. `read_watcher` finds them, in the callable's own process.
"""

import functools
import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from string import Template
from typing import Any, Self

import msgspec

#: Native libraries read these to choose a precision, so they count for every callable.
PRECISION_VARIABLES = (
    "NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "TORCHINDUCTOR_USE_FAST_MATH",
    "TRITON_F32_DEFAULT", "TRITON_DEFAULT_FP_FUSION", "TRITON_INTERPRET",
    "JAX_DEFAULT_MATMUL_PRECISION", "JAX_ENABLE_X64", "XLA_FLAGS", "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE", "CUPY_TF32", "PYTORCH_MPS_FAST_MATH",
)  # fmt: skip

#: These differ from one process to the next, so they never count.
VOLATILE_VARIABLES = re.compile(r"_|PWD|OLDPWD|SHLVL|TMPDIR|TEMP|TMP|PYTEST_\w+")
#: These describe a login or a job. They count only if the callable's own code asks for them.
SESSION_VARIABLES = re.compile(
    r"PATH|PATHEXT|HOME\w*|USER\w*|LOGNAME|LNAME|HOSTNAME|SHELL|LANG|LANGUAGE|TZ|DISPLAY|CI|"
    r"TERM\w*|COLUMNS|LINES|\w*COLOR\w*|\w*APPDATA|VIRTUAL_ENV|PYTHON\w+|CUDA_HOME|CUDA_PATH|"
    r"(LC|LD|DYLD|XDG|SSH|CONDA|SLURM|GITHUB|MASTER|TORCHELASTIC|COVERAGE|ULPMAP)_\w+|"
    r"(\w+_)?(RANK|WORLD_SIZE|VISIBLE_DEVICES)|(?i:\w+_proxy)"
)
#: A library's settings for its caches and its logs, which do not change what it computes.
CACHE_AND_LOG_VARIABLES = re.compile(r"(\w+_)?(CACHE|HOME|DUMP|LOGS?|PRINT|VERBOSE|TRACE)(_\w+)?")

#: Stands for any value, because the callable sets this variable itself.
ANY = "*"
#: A name with this ending stands for a symbolic link's target, rather than the file there.
LINK = " (link)"
#: The ending of SQLite's log. Each reader makes an empty log, which counts as none.
WRITE_AHEAD_LOG = "-wal"

#: Anyone who has a hash can test guesses of a short value. This makes each cost about 50 ms.
_SCRYPT = {"n": 2**14, "r": 8, "p": 1, "dklen": 16}
_SHORT_FILE_BYTES = 1024
#: A file younger than this could change again without a change to its timestamps.
_SETTLED_NS = 2 * 10**9

#: For each name, the accepted hashes: of what the callable found, and of what it left if it wrote
#: there. None stands for a variable that is not set, or a file that is absent.
Hashes = dict[str, list[str | None]]


class Reads(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    variables: Hashes = {}
    #: No other variable whose name begins with one of these was set.
    prefixes: list[str] = []
    #: A file's name may contain a variable, as `${NAME}`. A folder's name ends in `/`.
    files: Hashes = {}

    def __post_init__(self) -> None:
        if not all([*self.variables.values(), *self.files.values()]):
            raise ValueError("expected a hash for each variable and file that was read")

    @classmethod
    def from_text(cls, text: str) -> Self:
        return msgspec.convert(json.loads(text), cls)

    @property
    def text(self) -> str:
        return json.dumps(msgspec.structs.asdict(self), sort_keys=True)

    def without_values(self, message: str) -> str:
        """Hide the variables' values in an exception's message, since the message is stored."""
        values = {name: os.environ.get(name, "") for name in self.variables}
        return hide_values(message, values)


class ReadsCheck:
    """Compares one trial's reads with this process. It is quick while nothing changes."""

    def __init__(self, text: str, salt: str, is_loaded: bool) -> None:
        self._reads, self._salt = Reads.from_text(text), salt
        self._is_loaded = is_loaded
        self._last: tuple[object, list[str]] = None, []

    def changes(self) -> list[str]:
        """Describe each change, without showing any value."""
        # Going through `os.environ` would cost a microsecond a variable, on each call of a kernel.
        environment, (seen, changes) = getattr(os.environ, "_data", os.environ), self._last
        if environment != seen:
            self._last = _, changes = dict(environment), list(self._changed_variables())
        return changes if changes or not self._reads.files else list(self._changed_files())

    def _changed_variables(self) -> Iterator[str]:
        unset: Hashes = {name: [None] for name in _with_prefixes(os.environ, self._reads.prefixes)}
        for name, accepted in sorted((unset | self._reads.variables).items()):
            if accepted[0] == ANY and not self._is_loaded:
                continue
            if (now := variable_hash(name, self._salt)) not in accepted:
                yield f"the variable {name} {_change(accepted[0], now, 'set')}"

    def _changed_files(self) -> Iterator[str]:
        for name, accepted in self._reads.files.items():
            if (now := file_hash(_path_of(name), self._salt)) not in accepted:
                yield f"the file {name} {_change(accepted[0], now, 'there')}"


checker = functools.lru_cache(maxsize=4096)(ReadsCheck)


def journal_path(scratch: Path, candidate_id: str) -> Path:
    return scratch / f"{candidate_id}.reads"


def from_journal(scratch: Path, candidate_id: str) -> Reads:
    """What a worker has read so far, even if it has crashed. Its environment is a copy of ours."""
    noted: dict[str, dict[str, Any]] = {
        event: {} for event in ("variable", "set", "fixed", "prefix", "file", "certain", "written")
    }
    path = journal_path(scratch, candidate_id)
    for line in path.read_text().split("\n")[:-1] if path.exists() else ():
        event, name, hashes = json.loads(line)
        noted[event][name] = hashes
    prefixes = sorted(noted["prefix"])
    variables: Hashes = {name: [ANY] for name in noted["fixed"]}
    of_libraries = _with_prefixes([*os.environ, *noted["set"]], prefixes)
    for name in (*PRECISION_VARIABLES, *of_libraries, *noted["variable"]):
        variables[name] = [variable_hash(name, candidate_id), *noted["variable"].get(name, ())]
    for name in variables.keys() & noted["set"].keys():
        variables[name] += noted["set"][name]
    # A file that was written, and not certainly read, is a log or a library's cache.
    outputs = noted["written"].keys() - noted["certain"].keys()
    files = {name: found for name, found in noted["file"].items() if name not in outputs}
    for name in files.keys() & noted["written"].keys():
        files[name].append(file_hash(_path_of(name), candidate_id))
    return Reads(_distinct(variables), prefixes, _distinct(files))


def variable_hash(name: str, salt: str) -> str | None:
    value = os.environ.get(name)
    return None if value is None else _slow_hash(os.fsencode(value), f"{salt} {name}")


def file_hash(path: str, salt: str) -> str | None:
    """Hash a file's bytes, a folder's names if the path ends in `/`, or a link's target."""
    try:
        if path.endswith("/"):
            names = (entry.name for entry in Path(path).iterdir())
            return hashlib.sha256(json.dumps(sorted(names)).encode()).hexdigest()
        if path.endswith(LINK):
            return _slow_hash(os.fsencode(Path(path.removesuffix(LINK)).readlink()), salt)
        status = os.stat(path)  # noqa: PTH116  A Path costs more than the call.
        if status.st_size == 0 and path.endswith(WRITE_AHEAD_LOG):
            return None
        if not stat.S_ISREG(status.st_mode):
            return "not a regular file"
        stamp = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        is_settled = time.time_ns() - max(stamp[-2:]) > _SETTLED_NS
        digest = _remembered_sha256(path, stamp) if is_settled else _sha256(path)
    except (OSError, ValueError):
        return None
    return _slow_hash(digest, salt) if status.st_size < _SHORT_FILE_BYTES else digest.hex()


def hide_values(text: str, values: Mapping[str, str]) -> str:
    """Replace each value with `${NAME}`, unless it is short enough to occur by chance."""
    names = {value: name for name, value in values.items() if len(value) >= 4}
    if not names:
        return text
    longest_first = sorted(names, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda m: f"${{{names[m[0]]}}}", text)


def _path_of(name: str) -> str:
    return Template(name).safe_substitute(os.environ) if "$" in name else name


def _with_prefixes(names: Iterable[str], prefixes: list[str]) -> list[str]:
    ignored = (VOLATILE_VARIABLES, SESSION_VARIABLES, CACHE_AND_LOG_VARIABLES)
    prefixed = (name for name in names if name.startswith(tuple(prefixes)))
    return [name for name in prefixed if not any(kind.fullmatch(name) for kind in ignored)]


def _distinct(hashes: Hashes) -> Hashes:
    return {name: list(dict.fromkeys(each)) for name, each in hashes.items()}


def _change(then: str | None, now: str | None, state: str) -> str:
    if now is None:
        return f"is no longer {state}"
    return f"is {state} now, and was not" if then is None else "has changed"


@functools.lru_cache(maxsize=4096)
def _slow_hash(content: bytes, salt: str) -> str:
    return hashlib.scrypt(content, salt=os.fsencode(salt), **_SCRYPT).hex()


def _sha256(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@functools.lru_cache(maxsize=4096)
def _remembered_sha256(path: str, stamp: object) -> bytes:
    return _sha256(path)
