import test_popen


def test_something_else():
    assert 1 + 1 == 2


def test_a_fault_after_a_fallback():
    if test_popen.statuses("by_rank.py", "lack", "lack") != [0, 0]:
        assert test_popen.statuses("by_rank.py", "wait", "wait") == [0, 0]
    assert 1 + 1 == 3
