import numpy as np
import pytest

from support import SIGN
from ulpmap.catalogue.inputs import blocks
from ulpmap.floats.text import Range


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("1:1", [(0x3F800000, 0x3F800000)]),
        ("0:0x1p-149", [(0, 1), (SIGN, SIGN)]),
        ("-0x1p-148:-0x1p-149", [(SIGN + 1, SIGN + 2)]),
        ("0x3f8ffffe:0x3f900001", [(0x3F8FFFFE, 0x3F8FFFFF), (0x3F900000, 0x3F900001)]),
    ],
)
def test_a_range_is_covered_from_end_to_end(text, ends):
    found = blocks.every_pattern(Range.parse(text))
    assert (
        list(zip(found["base"] + found["first"], found["base"] + found["last"], strict=True))
        == ends
    )


def test_no_range_is_every_pattern_and_an_open_one_is_all_but_the_nans():
    assert blocks.sizes(blocks.every_pattern()).sum() == 2**32
    assert blocks.sizes(blocks.every_pattern(Range.parse(":"))).sum() == 2**32 - 2 * (2**23 - 1)


@pytest.mark.parametrize("lanes", [1, 1000, 5000, 2**30 + 1, 2**36])
def test_a_search_has_the_size_asked_for(lanes):
    sizes = blocks.sizes(blocks.search(lanes, seed=0))
    assert (sizes.sum(), sizes.max() <= blocks.BLOCK_LANES) == (lanes, True)


def test_a_search_reaches_every_binade():
    assert len(np.unique(blocks.search(1024, seed=0)["base"])) == 512


@pytest.mark.parametrize("size", [1, 3, 16])
def test_block_sets_hold_every_block_and_the_permutation_is_pinned(size):
    block_sets = blocks.block_sets(4096, size, seed=0)
    assert sorted(block_sets.ravel()[:4096]) == list(range(4096))
    assert block_sets.ravel()[:4].tolist() == [1837, 2059, 1214, 283]
