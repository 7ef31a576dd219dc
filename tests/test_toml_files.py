from typing import Annotated, Any, Literal

import msgspec
import pytest

from ulpmap import InputError
from ulpmap.ml.candidates.description import read_candidate
from ulpmap.ml.ops.tolerances import load_tolerances
from ulpmap.toml_files import TomlTable, read_toml

TEXT = 'name = "caf\u00e9"\n[ops]\nadd = { ulp = 1 }\n'


class Limit(TomlTable):
    ulp: Annotated[int, msgspec.Meta(ge=0)]
    factor: float | None = None
    form: Literal["scalar", "vector"] | None = None

    def __post_init__(self):
        if self.factor and not self.ulp:
            raise ValueError("expected a factor only with a limit above 0")


class Matrix(TomlTable):
    ops: dict[Literal["add", "mul"], Limit] = msgspec.field(default_factory=dict)
    when: tuple[Limit, ...] = ()
    names: str | list[str] = ""


def read_any(path):
    return read_toml(path, dict[str, Any])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_toml_is_read_however_it_was_saved(corpus, encoding, ending):
    path = corpus(TEXT.replace("\n", ending).encode(encoding))
    assert read_any(path) == {"name": "caf\u00e9", "ops": {"add": {"ulp": 1}}}


@pytest.mark.parametrize("reader", [read_any, read_candidate, load_tolerances])
@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a = " + "[" * 5000 + "]" * 5000, "nested at most 32 deep"),
        ("a = " + "{b = " * 40 + "1" + "}" * 40, "nested at most 32 deep"),
        ("a." * 50_000 + "a = 1", "nested at most 32 deep"),
        ("a = 0x" + "f" * 5000, "64 bits"),
        ("a = " + "9" * 5000, "expected TOML"),
        ("a = 1\nname = \u201cx\u201d\n", "line 2.*curly quotes"),
        ('source = "C:\\kernels\\a.cl"', "single quotes"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_toml_gives_one_line_that_names_the_file(corpus, reader, text, fault):
    path = corpus(text)
    with pytest.raises(InputError, match=fault) as raised:
        reader(path)
    message = str(raised.value)
    assert message.startswith(str(path))
    assert "\n" not in message
    assert len(message) < len(str(path)) + 300


def test_a_file_is_read_into_its_schema(corpus):
    path = corpus("[ops]\nadd = { ulp = 1, factor = 2 }\n[[when]]\nulp = 0")
    assert read_toml(path, Matrix) == Matrix({"add": Limit(1, 2.0)}, (Limit(0),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("op = 1", "expected only the keys ops, when, names; found 'op'"),
        ("ops = 1", "in ops, expected a table; found 1"),
        ("ops.sub.ulp = 1", "in ops, expected 'add' or 'mul'; found 'sub'"),
        ("ops.add = {}", "in ops.add, expected a value for ulp; found none"),
        (
            "ops.add.ulp = 1\nops.mul.ulp = true",
            "in ops.mul.ulp, expected a whole number; found True",
        ),
        ("ops.add.ulp = -1", "in ops.add.ulp, expected a whole number >= 0; found -1"),
        (
            "when = [{ulp = 1}, {ulp = 1, factor = '2'}]",
            "in when[2].factor, expected a number; found '2'",
        ),
        (
            "when = [{ulp = 1, form = 'v'}]",
            "in when[1].form, expected 'scalar' or 'vector'; found 'v'",
        ),
        (
            "when = [{ulp = 0, factor = 2}]",
            "in when[1], expected a factor only with a limit above 0",
        ),
        ("names = 1", "in names, expected text or a list; found 1"),
        ("names = ['a', 1]", "in names[2], expected text; found 1"),
        (b"\r\nnames = 'caf\xe9'", "line 2 is not valid UTF-8. Save the file as UTF-8."),
    ],
)
def test_a_mistake_is_reported_with_its_place(corpus, text, message):
    path = corpus(text)
    with pytest.raises(InputError) as raised:
        read_toml(path, Matrix)
    assert str(raised.value) == f"{path}: {message}"
