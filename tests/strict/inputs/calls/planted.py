"""What a program can do with an asynchronous call. Outside strict mode, the pauses make the wrong ones work."""

import time

import kinds

PAUSE = 0.05
_kept = []  # gloo cancels a message whose handle is freed


def _started(kind):
    kinds.meet()
    started = getattr(kinds, kind)()
    time.sleep(PAUSE)
    return started


def correct(kind):
    started = _started(kind)
    started.wait()
    assert started.target is None or started.target.tolist() == started.expected


def never_waited_for(kind):
    _kept.append(_started(kind))


def read_early(kind):
    started = _started(kind)
    seen = None if started.target is None else started.target.tolist()
    started.wait()
    assert seen == started.expected


def input_written(kind):
    started = _started(kind)
    if started.source is not None:
        kinds.write(started.source)
    started.wait()


def output_written(kind):
    started = _started(kind)
    if started.target is not None:
        kinds.write(started.target)
    started.wait()
