"""Reading users' definitions, and choosing kernels from a catalogue that has them."""

import pickle
from pathlib import Path

import pytest

from ulpmap.catalogue import CATALOGUE, Catalogue
from ulpmap.exceptions import InputError
from ulpmap.floats import BF16


def names(catalogue, *chosen):
    return [kernel.name for kernel in catalogue.select(chosen)]


def test_spacing_and_brackets_do_not_change_a_definition():
    spellings = ["Mish=x*tanh(log1p(exp(x)))", " mish = (x) * tanh( log1p(exp(x)) )\n"]
    assert {Catalogue.of(define=text).definitions for text in spellings} == {
        (("mish", "x * tanh(log1p(exp(x)))"),)
    }


@pytest.mark.parametrize(("text", "arity"), [("x", 1), ("y", 2), ("x * y + z", 3), ("z", 3)])
def test_the_last_operand_that_is_used_gives_the_arity(text, arity):
    assert Catalogue.of(define=f"mine={text}").named("mine").arity == arity


def test_a_file_has_several_definitions_which_may_call_each_other_and_state_special_results():
    Path("mine.toml").write_text(
        'squared = "sinc(x + y) ** 2"\n'
        '[sinc]\nexpr = "sin(x) / x"\nspecial = { "x == 0" = 1, "isinf(x)" = -0.0 }\n'
    )
    found = dict(Catalogue.of(define="mine.toml").definitions)
    assert found["sinc"] == "1 if x == 0 else -0.0 if isinf(x) else sin(x) / x"
    assert found["squared"] == (
        "(1 if x + y == 0 else -0.0 if isinf(x + y) else sin(x + y) / (x + y)) ** 2"
    )


def test_a_definition_may_replace_an_activation_and_is_then_another_kernel():
    kernel = Catalogue.of(define="gelu=2 * gelu(x)").named("gelu")
    assert kernel.meaning == ("f32", "2 * gelu(x)")
    assert CATALOGUE["gelu"].meaning == ()


def test_definitions_are_chosen_unless_some_of_them_are_named():
    catalogue = Catalogue.of(define=["one=x", "two=x + x"])
    assert names(catalogue) == ["one", "two"]
    assert names(catalogue, "sin") == ["sin", "one", "two"]
    assert names(catalogue, "TWO") == ["two"]


def test_the_default_kernels_of_float32_are_those_of_the_first_release():
    assert {"sigmoid", "ldexp", "tgamma"}.isdisjoint(names(Catalogue()))
    assert {"sigmoid", "ldexp", "tgamma"} < set(names(Catalogue(BF16)))
    assert {"cast", "bitcount", "half"}.isdisjoint(names(Catalogue(BF16)))


@pytest.mark.parametrize("name", ["mine", "sin", "gelu", "cast_sat"])
def test_a_kernel_is_the_same_in_another_process(name):
    kernel = Catalogue.of("bf16", "mine=x / 3").named(name)
    assert pickle.loads(pickle.dumps(kernel)) is kernel


@pytest.mark.parametrize(
    ("define", "complaint"),
    [
        ("x * 2", "expected --define NAME=EXPR"),
        ("mine=", "expected an expression"),
        ("mine=2x", "expected an expression"),
        ("mine=x ^ 2", r"expected \*\* for a power"),
        ("mine=np.exp(x)", "a plain name, such as exp"),
        ("mine=tan_h(x)", "did you mean tanh"),
        ("mine=a + 1", "expected x, y, z"),
        ("mine=pi", "use the operand x"),
        ("mine=atan2(x)", "takes 2 operand"),
        ("mine=x if x else 1", "expected a condition"),
        ("mine=x % 2", "found 'x % 2'"),
        ("mine=\u2212x", "in ASCII"),
        ("mine=x # + 1", "found '#'"),
        ("mine=x * 1j", "a decimal or a hex float"),
        ("mine=x * 1e99999", "a decimal or a hex float"),
        ("mine=__import__('os').getcwd()", "a decimal or a hex float"),
        ("mine=(lambda: x)()", "expected numbers, operands"),
        ("mine=" + "-" * 1900 + "x", "nested too deeply|expected an expression"),
        ("mine=" + "+".join(f"{n}*x" for n in range(150)), "at most 200 steps"),
        ("mine=x" + " " * 3000, "at most 2000 characters"),
        ("sin=x", "name of a built-in function"),
        ("expf=x", "name of a built-in function"),
        ("my kernel=x", "a letter and then"),
        ("'; drop=x", "a letter and then"),
        (["mine=x", "mine=2 * x"], "two that differ"),
        (["one=two(x)", "two=one(x)"], "calls itself"),
        (["f0=x * x", *(f"f{n + 1}=f{n}(f{n}(x))" for n in range(30))], "more than 2000"),
        ("absent.toml", "absent.toml"),
    ],
)
def test_a_mistake_is_named(define, complaint):
    with pytest.raises(InputError, match=complaint):
        Catalogue.of(define=define)


@pytest.mark.parametrize(
    ("dtype", "name", "complaint"),
    [
        ("f32", "cast", "give --dtype"),
        ("bf16", "bitcount", "f32 only"),
        ("f16", "mish", "--define"),
    ],
)
def test_a_kernel_that_a_format_lacks_is_refused(dtype, name, complaint):
    with pytest.raises(InputError, match=complaint):
        Catalogue.of(dtype).named(name)


@pytest.mark.parametrize("number", ["-0", "1.00048828125000000000001"])
def test_a_special_result_that_toml_would_change_must_be_in_quotes(number):
    text = '[mine]\nexpr = "x"\nspecial = {{ "x == -0" = {} }}\n'
    Path("mine.toml").write_text(text.format(number))
    with pytest.raises(InputError, match="put it in quotes"):
        Catalogue.of(define="mine.toml")
    Path("mine.toml").write_text(text.format(f'"{number}"'))
    assert Catalogue.of(define="mine.toml").named("mine").definition.startswith(number)
