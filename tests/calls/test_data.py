"""Type signatures, against a comparison of every element."""

from hypothesis import given
from hypothesis import strategies as st

from gen_tests.calls import data
from gen_tests.calls.entries import Data, Run

RUNS = st.lists(st.builds(Run, st.sampled_from(["int32", "float32"]), st.just(4), st.integers(1, 3)), max_size=3)


@given(RUNS, st.integers(0, 6), RUNS, st.integers(0, 6), st.booleans())
def test_types_agree_if_their_elements_do(sent, sent_count, received, received_count, may_be_shorter):
    message, room = (
        [run.kind for run in runs for _ in range(run.length)] * count
        for runs, count in ((sent, sent_count), (received, received_count))
    )
    expected = message == (room[: len(message)] if may_be_shorter else room)
    one, other = Data(tuple(sent), ()), Data(tuple(received), ())
    assert data.agree(one, sent_count, other, received_count, may_be_shorter=may_be_shorter) == expected


def test_bytes_stand_for_any_type_of_their_size():
    raw, numbers = Data((Run("byte", 1, 1),), ()), Data((Run("float64", 8, 1),), ())
    assert [data.agree(raw, count, numbers, 2, may_be_shorter=False) for count in (15, 16, 17)] == [False, True, False]


def test_a_byte_among_other_fields_excuses_none_of_them():
    one, other = (Data((Run("byte", 1, 8), Run(kind, 4, 2)), ()) for kind in ("int32", "float32"))
    assert not data.agree(one, 1, other, 1, may_be_shorter=True)


def test_huge_counts_are_not_walked_through():
    record, number = Data((Run("float64", 8, 10**12), Run("int32", 4, 1)), ()), Data((Run("float64", 8, 1),), ())
    assert data.agree(number, 10**12, record, 1, may_be_shorter=True)
    assert not data.agree(number, 10**12 + 1, record, 2, may_be_shorter=True)
