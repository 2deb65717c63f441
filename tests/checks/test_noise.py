"""A tolerance follows the noise that was measured."""

import numpy as np
import pytest

from gen_tests.checks.numbers.errors import fraction_of, measure
from gen_tests.checks.numbers.noise import Noise, sample_of

TWINS = np.ones((4, 16), np.float32)
NOISES = {
    "all one way": np.full_like(TWINS, 0.01),
    "cancelling over the whole": np.outer([1, -1, 1, -1], np.full(16, 0.02, np.float32)),
}


@pytest.mark.parametrize("kind", NOISES)
def test_a_quarter_of_a_tensor_has_twice_its_slope_tolerance(kind):
    noise = Noise("bfloat16")
    noise.add("weight", sample_of(TWINS + NOISES[kind], TWINS, 1))
    whole, quarter = (noise.tolerance("weight", 1, fraction_of(part, TWINS)) for part in (TWINS, TWINS[0]))
    assert quarter == pytest.approx((whole.largest, 2 * whole.slope))
    assert measure(TWINS[0] + NOISES[kind][0], TWINS[0], 1).over(quarter) < 1
