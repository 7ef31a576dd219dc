import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import NAN, ONE, ROOT, bits, column
from ulpmap import InputError
from ulpmap.analysis.check import SHIPPED, default_name, fitting_names, judge, load_profile
from ulpmap.analysis.check.profiles.formulas import Formula
from ulpmap.catalogue import CATALOGUE
from ulpmap.cli import options
from ulpmap.lanes import Provenance
from ulpmap.oracle import Sample

HEAD = 'format = 1\nname = "own"\nversion = 2\nsource = "our budget"\n'


def own(text, head=HEAD, encoding="utf-8"):
    Path("own.toml").write_text(head + text, encoding=encoding)
    return load_profile("own.toml", Provenance())


@pytest.mark.parametrize(
    ("stated", "name"),
    [
        (Provenance("opencl", options=""), "opencl-full"),
        (Provenance("opencl", options="-w -cl-fast-relaxed-math"), "opencl-relaxed"),
        (Provenance("webgpu", api="vulkan", language="wgsl", options=""), "wgsl"),
        (Provenance("vulkan", language="glsl", options=""), "vulkan"),
        (Provenance("cuda", options="--use_fast_math"), "cuda"),
        (Provenance("metal", options="-fno-fast-math"), "metal-precise"),
        (Provenance("metal", options="-fno-fast-math -ffast-math"), "metal"),
        (Provenance("metal", options="-fmetal-math-fp32-functions=precise"), "metal-precise"),
        (Provenance("metal", options="-fmetal-math-mode=safe"), "metal"),
        (Provenance("opencl", options="-DNO-cl-fast-relaxed-math"), "opencl-full"),
        (Provenance("opencl", options="", device_profile="full"), "opencl-full"),
        (Provenance("opencl", options="", device_profile="embedded"), "opencl-embedded"),
        (
            Provenance("opencl", options="-cl-fast-relaxed-math", device_profile="embedded"),
            "opencl-embedded-relaxed",
        ),
        (Provenance("opencl"), None),
        (Provenance("vulkan", options=""), None),
        (Provenance("numpy", options=""), None),
    ],
)
def test_the_default_follows_the_language_and_options(stated, name):
    assert default_name(stated) == name
    assert name is None or name in fitting_names(stated)


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_profile_has_its_name_and_is_offered(name):
    assert load_profile(name, Provenance()).name == name
    assert f"{name}," in options.Profile.__metadata__[0].help


def test_a_users_profile_extends_a_shipped_one_and_is_named_by_its_tolerances():
    first = own('extends = "vulkan"\n[kernels]\nlog = { ulp = 1 }', encoding="utf-16")
    assert first.clauses["ln"][0].limits["ulp"].constant == 1
    assert first.clauses["sin"][0].limits["abs"].constant == 2**-11
    same = own('extends = "vulkan" # A remark.\n[kernels]\nlog = {ulp=1}')
    looser = own('extends = "vulkan"\n[kernels]\nlog = { ulp = 2 }')
    assert same.rules_id("ln") == first.rules_id("ln") != looser.rules_id("ln")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[kernels]\nsin = { ulp = nan }", "found 'nan'"),
        ("[kernels]\nsin = { ulp = inf }", "finite"),
        ("[kernels]\nsin = { ulp = -1 }", "finite"),
        ("[kernels]\nsin = { ulps = 1 }", "found 'ulps'"),
        ("[kernels]\nsine = { ulp = 1 }", "unknown kernel"),
        ("[kernels]\nsin = 4", "such as"),
        ('[kernels]\nsin = { ulp = "2*y" }', "found 'y'"),
        ("[kernels]\nsin = { ulp = \"open('x')\" }", "expected numbers"),
        ('[kernels]\nsin = { inherited = "cos(x)" }\ncos = { inherited = "sin(x)" }', "itself"),
        ("[kernels]\nbitcount = { ulp = 1 }", "found ulp"),
        ('[rules]\nflushing = "yes"', "'forbidden' or 'allowed'"),
        ('[[when]]\noptions = "-never"\nkernels = { sin = { ulps = 1 } }', "found 'ulps'"),
        ('[[when]]\nform = "natve"', r"when\[1\].form, expected 'standard' or 'native' or 'user'"),
        ("[[when]]\nonly = true", "or a form"),
        ('[when]\nform = "native"', "in when, expected a list"),
        ("kernels = 3", "in kernels, expected a table"),
        (f'[kernels]\nsin = {{ ulp = "{"1+" * 900}1" }}', "at most 200"),
        ('[[when]]\nflags = "-O3"', "flags, expected a list"),
        ("[[when]]\nflags = []", "expected flags such as"),
        ('[kernels]\npackunorm = { ties = "odd" }', "'even' or 'either' or 'up'"),
        ('[kernels]\nsin = { ties = "even" }', "found ties"),
        ("[kernels]\ncvti = { result = 2147483648 }", "fit an int32"),
        ("[kernels]\nsin = { inherited = 3 }", "for sin: in inherited, expected text or a list"),
        ("[kernels", "cannot be used"),
        ("[rules]\nulp = 1", "in rules, expected only the keys rounding"),
        ("[kernels]\nsin = { ulp = true }", "in ulp, expected a whole number or a number or text"),
        ('[kernels]\nsin = { where = "" }', "expected an expression"),
        ('extends = "vulcan"', "expected extends to be one of c, cuda"),
        ('[[when]]\noptions = "("', "a regular expression"),
    ],
)
def test_a_mistake_in_a_profile_is_refused(text, complaint):
    with pytest.raises(InputError, match=complaint):
        own(text)


def test_the_id_follows_what_is_declared_only_where_that_changes_a_verdict():
    def ids(name):
        declarations = (None, "unsupported", "supported")
        return [load_profile(name, Provenance(subnormals=d)).rules_id("add") for d in declarations]

    unknown, unsupported, supported = ids("opencl-full")
    assert unknown == unsupported != supported
    assert len(set(ids("vulkan"))) == 1


def violates(profile, kernel, operands, output):
    lane = Sample.of(CATALOGUE[kernel], column(*operands)[:, None], column(output))
    found = judge(profile, lane)
    assert not found.unjudged[0]
    return bool(found.violates[0])


def test_a_profile_written_for_the_first_release_means_the_same():
    own("""
        [rules]
        flushing = "allowed"
        rounding = "either neighbour"
        [kernels]
        "ceil fmin packsnorm" = "rounded"
        exp10 = { ulp = 3 }
        half = { any_direction = true }
        [[when]]
        options = "fast|loose"
        kernels = { exp10 = { ulp = 8 } }
    """)
    profile = load_profile("own.toml", Provenance(options="-DMODE=looser", subnormals="supported"))
    assert not violates(profile, "ceil", [0x80000001], 0)
    assert not violates(profile, "half", [1.0007], 1.0)
    assert not violates(profile, "exp10", [1.0], bits(10.0) + 8)
    assert violates(profile, "exp10", [0.0], ONE - 1)
    assert violates(profile, "fmin", [0x7F800001, 1.0], NAN)
    assert violates(profile, "packsnorm", [-0.5, 0.0], 0xC001)


@pytest.mark.parametrize(
    ("flushing", "options"), [("allowed", ""), ("forbidden", "-cl-denorms-are-zero")]
)
def test_a_users_rule_for_flushing_overrides_what_the_device_declares(flushing, options):
    own(f'extends = "opencl-full"\n[rules]\nflushing = "{flushing}"')
    profile = load_profile("own.toml", Provenance(options=options, subnormals="supported"))
    assert violates(profile, "add", [1, 1], 0) == (flushing == "forbidden")


def test_the_manuals_profile_does_what_it_says():
    text, by_format = re.findall(
        r"(?s)```toml\n(.*?)```", (ROOT / "docs/reference/profiles.md").read_text()
    )
    plain, fast = own(text, head=""), load_profile("own.toml", Provenance(options="-ffast-math"))
    assert [violates(p, "sqrt", [4.0], bits(2.0) + 1) for p in (plain, fast)] == [True, False]
    own(by_format, head="")
    runs = (Provenance(dtype=dtype, definitions=(("mish", "x"),)) for dtype in (None, "bf16"))
    assert [load_profile("own.toml", run).clauses["mish"][0].rules.ulp for run in runs] == [4, 1]


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match="expected format = 1; found 2"):
        own("", HEAD.replace("format = 1", "format = 2"))


@given(
    st.sampled_from(
        [
            "3 + floor(abs(2*x))", "0.5 <= x <= 2", "abs(x) <= pi or not x > -9", "1 / x - x * x",
            "abs(x) % 1 == 0.5", "x == 0", "isnan(log2(x))", "x**2", "x != 3 and trunc(x) >= -x",
        ]
    ),
    st.lists(st.floats(width=32, allow_nan=False), min_size=3, max_size=3).map(sorted),
)  # fmt: skip
def test_a_formulas_span_holds_all_its_values(text, points):
    formula = Formula.parse(text, 1)
    low, high = formula.span([(points[0], points[2])])
    with np.errstate(all="ignore"):
        values = formula(np.array([points]))
    assert np.isnan(low) or ((low <= values) & (values <= high)).all()


def test_either_may_be_one_expression_or_a_list():
    one, listed = (own(f"[kernels]\nsin = {{ either = {value} }}") for value in ('"x"', '["x"]'))
    assert one.rules_id("sin") == listed.rules_id("sin")
    assert not violates(one, "sin", [0x3F800000], 0x3F800000)
