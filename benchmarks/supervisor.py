"""What one empty test costs under the supervisor, in bare Python starts."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project

TESTS = 50


def main() -> None:
    with TemporaryDirectory() as folder:
        testlist = f"name,matrix\ntest_empty,copy={'|'.join(map(str, range(TESTS)))}\n"
        build = project.configured(Path(folder), testlist, {"test_empty.py": project.EMPTY_TEST})
        # The peers run under ctest too, so that its own cost is in every figure.
        builds = {"supervised": build}
        peers = {"python -m unittest": "-m unittest test_empty", "bare Python start": "-c pass"}
        for name, words in peers.items():
            builds[name] = peer = Path(folder, f"peer{len(builds)}")
            peer.mkdir()
            (peer / "test_empty.py").write_text(project.EMPTY_TEST)
            lines = [f'add_test(test{index} "{sys.executable}" {words})' for index in range(TESTS)]
            (peer / "CTestTestfile.cmake").write_text("\n".join(lines))
        runs = {name: partial(measure.run, "ctest", "--no-tests=error", cwd=path) for name, path in builds.items()}
        seconds = measure.median_seconds(runs, 7)
    starts = {name: each / seconds["bare Python start"] for name, each in seconds.items()}
    targets = {"supervised": f"8 {measure.verdict(starts['supervised'] <= 8)}"}
    measure.print_table(
        ("an empty test", "ms", "bare starts", "target"),
        [(name, f"{seconds[name] / TESTS * 1000:.1f}", f"{starts[name]:.1f}", targets.get(name, "")) for name in runs],
    )


if __name__ == "__main__":
    main()
