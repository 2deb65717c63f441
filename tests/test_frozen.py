import dataclasses

import pytest

from gen_tests.base import frozen


@pytest.mark.parametrize("decorator", [dataclasses.dataclass, frozen.dataclass])
def test_it_acts_as_the_standard_decorator_does(decorator):
    @decorator(frozen=True, kw_only=True)
    class Point:
        x: int
        y: tuple = dataclasses.field(default_factory=tuple)

    point = Point(x=1)
    assert point == Point(x=1, y=()) != dataclasses.replace(point, x=2) and point != (1, ())
    assert len({point, Point(x=1)}) == 1 and dataclasses.asdict(point) == {"x": 1, "y": ()}
    assert repr(point).endswith("Point(x=1, y=())")
    for change in (lambda: setattr(point, "x", 2), lambda: setattr(point, "z", 2), lambda: delattr(point, "x")):
        with pytest.raises(dataclasses.FrozenInstanceError):
            change()
    with pytest.raises(TypeError):
        Point(1)
