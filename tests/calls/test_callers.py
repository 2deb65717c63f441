import sys

from gen_tests.calls.callers import Callers

FRAMEWORK = """
def all_reduce(): return find(_getframe())
def barrier(): return find(_getframe())
"""


def test_two_calls_on_one_line_keep_their_own_names():
    find = Callers("/framework/__init__.py", {}).find
    framework = {"__file__": "/framework/calls.py", "find": find, "_getframe": sys._getframe}
    exec(FRAMEWORK, framework)
    places = [framework["all_reduce"](), framework["barrier"]()]
    assert [place.function for place in places] == ["all_reduce", "barrier"]
