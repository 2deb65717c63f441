"""What the hybrid-parallel checks catch, how often they cry wolf, and what they cost.

python benchmarks/checks.py bugs
python benchmarks/checks.py small [SEEDS]
python benchmarks/checks.py sound [RUNS [FIRST_SEED]]
python benchmarks/checks.py speed [ROUNDS]
"""

import json
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
from planted.bugs import KINDS

PLANTED = Path(__file__).parent / "planted"
FRAMEWORKS = {"paddle": "Paddle", "torch": "PyTorch"}


def on_ranks(script: str, framework: str, ranks: int, *arguments: object):
    with TemporaryDirectory() as folder:
        launch = sys.executable, "-m", "gen_tests", "launch", "-n", ranks, "--framework", framework
        measure.run(*launch, PLANTED / script, folder, *arguments, cwd=folder)
        return json.loads(Path(folder, "0.json").read_text())


def is_named(place: str, message: str) -> bool:
    return bool(place and re.match(rf"[^:]*: ({place}) is the first wrong (layer|parameter)", message))


def bugs() -> None:
    cells = {kind: [] for kind in KINDS}
    for framework in FRAMEWORKS:
        for each in (*on_ranks(f"in_{framework}.py", framework, 2), *on_ranks(f"in_{framework}.py", framework, 4)):
            if each["sound"]:
                sys.exit(f"{framework}, bug {each['kind']}: the model fails without its bug too:\n{each['sound']}")
            outcome = "named" if is_named(each["place"], each["buggy"]) else "caught" if each["buggy"] else "missed"
            cells[each["kind"]].append(f"{outcome}: {each['buggy'].partition(' is the first')[0]}")
    measure.print_table(["bug", *FRAMEWORKS.values()], ([KINDS[kind], *cells[kind]] for kind in KINDS))


def small(seeds: str = "6") -> None:
    rows = []
    for framework, title in FRAMEWORKS.items():
        results = on_ranks("sweeps.py", framework, 2, framework, "small", seeds, 0)
        for is_parameter, where in ((False, "a layer's output"), (True, "one parameter")):
            runs = [each for each in results if each["is_parameter"] == is_parameter]
            caught = sum(bool(each["message"]) for each in runs)
            named = sum(is_named(re.escape(each["place"]), each["message"]) for each in runs)
            rows.append([title, where, len(runs), caught, named])
            print(title, "missed:", *(each["place"] for each in runs if not each["message"]))
    measure.print_table(["framework", "3% in the gradient of", "runs", "caught", "named"], rows)


def sound(runs: str = "55", first_seed: str = "0") -> None:
    rows = []
    for framework, title in FRAMEWORKS.items():
        for ranks in (2, 4):
            results = on_ranks("sweeps.py", framework, ranks, framework, "sound", runs, first_seed)
            failed = [each for each in results if each["message"]]
            print(*(f"{title}, {each['title']}\n{each['message']}" for each in failed), sep="\n")
            rows.append([title, ranks, len(results), len(failed)])
    measure.print_table(["framework", "ranks", "runs", "failed"], rows)


def speed(rounds: str = "7") -> None:
    rows = [
        [title, width, f"{checked:.3f}", f"{plain:.3f}", f"{checked / plain:.1f}"]
        for title, width, checked, plain in on_ranks("passing.py", "paddle", 2, rounds)
    ]
    measure.print_table(["check", "width", "s", "the same steps unchecked, s", "ratio"], rows)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (bugs, small, sound, speed)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
