"""What a message may name."""

import sys

import pytest

from gen_tests.protocol import wire
from gen_tests.protocol.events import Crashed


def test_no_module_is_imported_for_a_message():
    with pytest.raises(ValueError, match="not a message of this release"):
        wire.decode('{"$": "generate.__main__:Anything"}', object)
    assert "gen_tests.generate.__main__" not in sys.modules


def test_an_event_that_an_earlier_release_stored_is_read():
    line = '{"$": "run.protocol.events:Crashed", "during": "", "text": "why", "inner_rank": null}'
    assert wire.decode(line, Crashed) == Crashed("", "why")
