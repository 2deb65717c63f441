import pytest

np = pytest.importorskip("numpy")
paddle = pytest.importorskip("paddle")

from gen_tests.checks.allreduce.summation import SCRATCH_FACTOR, plan_sum  # noqa: E402


def widen(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_every_bfloat16_is_added_and_rounded_as_paddle_does(seed):
    every = np.arange(2**16, dtype=np.uint16)
    near = every + np.random.default_rng(seed).integers(0, 1200, every.size, np.uint16)  # Near enough to give ties.
    rows = np.stack([every, near ^ np.uint16(seed % 2 * 0x8000)])
    total = np.empty_like(every)
    scratch = np.empty(SCRATCH_FACTOR * rows.nbytes, np.uint8)
    with np.errstate(all="ignore"):
        for step in plan_sum("bfloat16", rows.view(np.uint8), total.view(np.uint8), scratch):
            step()
        wanted = paddle.to_tensor(widen(rows[0]) + widen(rows[1])).astype("bfloat16").numpy()
    np.testing.assert_array_equal(widen(total), widen(wanted))
