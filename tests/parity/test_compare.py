import re
from xml.etree import ElementTree

import pytest

np = pytest.importorskip("numpy")

from gen_tests.parity.compare import assert_close  # noqa: E402


@pytest.fixture
def mismatch(tmp_path):
    def message(candidate, reference, stride=1, atol=0.0, rtol=0.0):
        try:
            assert_close(np.array(candidate, float), np.array(reference, float), stride, atol, rtol, tmp_path / "p.svg")
        except AssertionError as error:
            return str(error)

    return message


def curves(path):
    lines = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}polyline")
    return [np.array(re.split("[ ,]", line.get("points")), float).reshape(-1, 2) for line in lines]


def test_the_tolerance_is_inclusive_and_relative_to_the_reference(mismatch):
    assert mismatch([1.5], [1], atol=0.5) is None
    assert mismatch([1], [2], rtol=0.5) is None
    assert mismatch([2], [1], rtol=0.5)
    assert mismatch([2], [1], atol=0.5, rtol=0.5) is None


def test_a_mismatch_gives_the_first_and_the_worst(mismatch):
    assert mismatch([0, 9, 1.25, 9, 5, 9], [0, 1, 2], stride=2, atol=0.1).splitlines()[:3] == [
        "2 of 3 values differ by more than atol=0.1, rtol=0",
        "  first at index 1 (the candidate's value 2): candidate 1.25, reference 1.0, difference 0.25",
        "  worst at index 2 (the candidate's value 4): candidate 5.0, reference 2.0, difference 3",
    ]


def test_the_worst_is_the_furthest_outside_its_tolerance(mismatch):
    assert "worst at index 1:" in mismatch([1009, 2], [1000, 1], rtol=0.01)


def test_lengths_are_never_broadcast(mismatch):
    assert mismatch([1, 1, 1], [1]) == "the candidate wrote 3 values, the reference 1"
    assert mismatch([1] * 32, [1] * 3, stride=16) == "the candidate wrote 32 values (2 at stride 16), the reference 3"


@pytest.mark.parametrize(
    ("candidate", "reference"), [([1], [2]), ([5, 5], [5, 5 + 1e-15]), ([1.7e308, 0], [-1.7e308, 0]), ([5e-324], [0])]
)
def test_any_numbers_stay_inside_the_plot(mismatch, tmp_path, candidate, reference):
    assert mismatch(candidate, reference)
    points = np.concatenate(curves(tmp_path / "p.svg"))
    assert len(points) == 4 * len(reference)
    assert ((points > 0) & (points < [860, 560])).all()


def test_a_long_plot_is_small_and_keeps_a_spike(mismatch, tmp_path):
    spiked = np.zeros(1_000_000)
    spiked[654_321] = 1
    assert mismatch(spiked, np.zeros(spiked.size))
    candidate, reference, *_ = curves(tmp_path / "p.svg")
    assert (candidate[:, 1] < reference[:, 1].min()).sum() == 1
    assert (tmp_path / "p.svg").stat().st_size < 100_000
