import pytest

from ulpmap import InputError
from ulpmap.corpus import read_toml
from ulpmap.ml.candidates.description import read_candidate
from ulpmap.ml.ops.tolerances import load_tolerances

TEXT = 'name = "caf\u00e9"\n[ops]\nadd = { ulp = 1 }\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_toml_is_read_however_it_was_saved(corpus, encoding, ending):
    path = corpus(TEXT.replace("\n", ending).encode(encoding))
    assert read_toml(path) == {"name": "caf\u00e9", "ops": {"add": {"ulp": 1}}}


@pytest.mark.parametrize("reader", [read_toml, read_candidate, load_tolerances])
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
