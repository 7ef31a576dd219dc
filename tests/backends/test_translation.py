import pytest

pytest.importorskip("wgpu", reason="wgpu is not installed")

from ulpmap.backends.webgpu.translation import to_wgsl


@pytest.mark.parametrize(
    ("c", "wgsl"),
    [
        ("#define HALF (GAP / 2u)", "const HALF = (GAP / 2u);"),
        ("uintN a = as_uintN(b); // uint c;", "var a: u32 = as_uint(b);"),
        ("Lane lane = ZERO(Lane);", "var lane: Lane = Lane();"),
        ("ROLLED for (int n = 0; n < 2; n++) {", "for (var n: i32 = 0; n < 2; n++) {"),
        ("item->ref = f(buffers, item->ref);", "(*item).ref_ = f((*item).ref_);"),
        ("return found;", "return found;"),
        (
            "INLINE void f(BUFFERS, Item *item, maskN is)",
            "fn f(item: ptr<function, Item>, is: bool)",
        ),
        ("INLINE Wide g(BUFFERS)", "fn g() -> Wide"),
        (
            "typedef struct { uint a, b; intN c[N]; } Pair;",
            "struct Pair { a: u32, b: u32, c: array<i32, N>, }",
        ),
    ],
)
def test_each_construct_of_the_shared_subset(c, wgsl):
    assert to_wgsl(c).split() == wgsl.split()
