"""Strict mode, inside a rank: the worst timing that the framework allows. See docs/strict.md.

recorder.py    the recorder of calls, with the rest attached
flights.py     late results
delays.py      slow ranks
replicas.py    the weights of data-parallel models
non_finite.py  the first NaN
buffers.py     what these need of a framework's tensors

They only tell the supervisor what they find, and supervisor/strict.py judges it.
"""
