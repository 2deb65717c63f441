"""Compare the two sides' numbers, and say how they differ."""

from pathlib import Path

import numpy as np

from gen_tests.parity.plot import draw
from gen_tests.parity.results import Numbers


def assert_close(everything: Numbers, reference: Numbers, stride: int, atol: float, rtol: float, plot: Path) -> None:
    """Compare every `stride`th of the candidate's values with the reference. A mismatch is drawn in `plot`."""
    candidate = everything[::stride]
    if candidate.size != reference.size:
        kept = f" ({candidate.size} at stride {stride})" if stride > 1 else ""
        raise AssertionError(f"the candidate wrote {everything.size} values{kept}, the reference {reference.size}")
    with np.errstate(over="ignore"):
        difference = np.minimum(np.abs(candidate - reference), np.finfo(np.float64).max)
        allowed = np.minimum(atol + rtol * np.abs(reference), np.finfo(np.float64).max)
    wrong = np.flatnonzero(difference > allowed)
    if not wrong.size:
        return

    marks = {"first": int(wrong[0]), "worst": int(np.argmax(difference - allowed))}
    lines = [f"{wrong.size} of {reference.size} values differ by more than atol={atol:g}, rtol={rtol:g}"]
    for name, index in marks.items():
        origin = f" (the candidate's value {index * stride})" if stride > 1 else ""
        lines.append(
            f"  {name} at index {index}{origin}: candidate {float(candidate[index])!r}, "
            f"reference {float(reference[index])!r}, difference {difference[index]:.3g}"
        )
    plot.write_text(draw(lines[0], candidate, reference, difference, allowed, marks), encoding="utf-8")
    raise AssertionError("\n".join([*lines, f"  plot: {plot}"]))
