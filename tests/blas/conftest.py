import os
import shutil
import subprocess
from pathlib import Path

import pytest

_DEBIAN = {
    "libblas3": "blas/libblas.so.3",
    "libblas64-3": "blas64/libblas64.so.3",
    "libblis64-4-serial": "blis64-serial/libblis64.so.4",
    "libopenblas0-pthread": "openblas-pthread/libopenblas.so.0",
}


def _lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture
def debian():
    """The path of a package's BLAS. In CI, its absence is a failure."""

    def path(package):
        found = sorted(Path("/usr/lib").glob(f"*/{_DEBIAN[package]}"))
        return str(found[0]) if found else _lacking(f"Debian's {package}")

    return path


@pytest.fixture
def compile_c():
    """Builds a shared library from its source and macros."""
    if not shutil.which("cc"):
        _lacking("a C compiler")

    def build(source, macros, name="faulty"):
        Path(f"{name}.c").write_text(source)
        defines = (f"-D{macro}={value}" for macro, value in macros.items())
        options = ["-shared", "-fPIC", "-O1", "-ffp-contract=off", *defines]
        subprocess.check_call(["cc", *options, f"{name}.c", "-lm", "-o", f"{name}.so"])
        return f"{name}.so"

    return build
