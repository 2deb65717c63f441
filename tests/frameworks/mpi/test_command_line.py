"""Where mpiexec's options end, and the command of its ranks begins."""

import pytest

from gen_tests.frameworks.mpi.command_line import CannotWatch, read


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("solver", "helper"):
        (tmp_path / name).touch(0o755)


@pytest.mark.parametrize(
    "options",
    [
        "-n 2",
        "--np=2 --host localhost:2",
        "-launcher helper -np 2",
        "--mca btl self -n 2 -genv A -1",
        "--new-flag -n 2",
        "-n 2 --new-flag",
        "-n 2 --new-option one two",
        "-n 2 --new-option=helper",
    ],
)
def test_options_are_kept_as_they_are(options):
    line = read([*options.split(), "./solver", "-n", "5"], {"PATH": ""})
    assert (line.ranks, line.options, line.words) == (2, options.split(), ["./solver", "-n", "5"])


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("./solver", "no single number"),
        ("-n many ./solver", "no single number"),
        ("-n", "no single number"),
        ("-n 2", "no program"),
        ("-n 2 ./absent", "no program"),
        ("-n 2 -wdir absent ./solver", "no folder"),
        ("-n 2 -H elsewhere ./solver", "other hosts"),
        ("-n 2 -genvnone ./solver", "holds variables back"),
        ("-n 2 --new-option helper ./solver", "helper may be the program, or a value of --new-option"),
    ],
)
def test_what_cannot_be_watched(line, why):
    with pytest.raises(CannotWatch, match=why):
        read(line.split(), {"PATH": ""})
