"""Device source that is generated from the kernels' declarations."""

import hashlib
from dataclasses import replace

import pytest

from released_kernels import RELEASED
from ulpmap.backends import Variant, sources
from ulpmap.catalogue import CATALOGUE, Code

CAPTURE_SOURCE = {
    "opencl": lambda source, kernel, variant: source.program(
        [kernel], variant, source.Harness("", source.read("capture.cl"))
    ),
    "cuda": lambda source, kernel, variant: source.capture(kernel, variant),
    "webgpu": lambda source, kernel, variant: source.captures(kernel, variant)[0],
}


@pytest.mark.parametrize(
    ("backend", "native", "digest"),
    [
        ("opencl", False, "b3812ef70dde244a"),
        ("opencl", True, "cb8af09a6e760618"),
        ("cuda", False, "3171d34887497594"),
        ("cuda", True, "4210bb53ca9f83e8"),
        ("webgpu", False, "8a5317320ff0d6b4"),
    ],
)
def test_a_captures_source_is_unchanged(backend, native, digest):
    """Otherwise `history` stops comparing new runs with stored ones as repeats."""
    source = pytest.importorskip(f"ulpmap.backends.{backend}.source")
    variant = Variant(native=native)
    kernels = [CATALOGUE[name] for name in sorted(RELEASED)]
    build = CAPTURE_SOURCE[backend]
    text = "".join(build(source, k, variant) for k in kernels if source.has_form(k, variant))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("language", "native", "expected"),
    [
        ("opencl", False, "// Like f(a).\nexp2(a) - floor(a)"),
        ("cuda", False, "exp2f(a) - floorf(a)"),
        ("wgsl", False, "exp2(a) - floor(a)"),
        ("float64", False, "exp2(a) - floor(a)"),
        ("opencl", True, None),
        ("wgsl", True, None),
    ],
)
def test_other_languages_default_to_opencls_expression(language, native, expected):
    kernel = replace(CATALOGUE["sin"], code=Code("// Like f(a).\nexp2(a) - floor(a)"))
    assert sources.expression(kernel, language, native) == expected


def test_comments_go_above_a_function_and_statements_inside():
    text = sources.function("int f(int a) {", "// Why.\nint b = a;\na + b")
    assert text == "// Why.\nint f(int a) {\n    int b = a;\n    return a + b;\n}\n"
