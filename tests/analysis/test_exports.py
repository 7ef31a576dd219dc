from collections import Counter

import numpy as np

from support import ONE
from ulpmap.analysis.exports import with_reference_outputs
from ulpmap.catalogue import Catalogue
from ulpmap.lanes import Lanes


def test_a_stored_kernel_whose_name_now_has_another_arity_gets_no_reference():
    lanes, skipped = Lanes.of("add", np.uint32([[ONE]]), np.uint32([ONE])), Counter()
    assert not len(with_reference_outputs(lanes, Catalogue(), skipped))
    assert skipped == {"add": 1}
