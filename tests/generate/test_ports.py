import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gen_tests.base.errors import InputError
from gen_tests.generate.plan import plan_tree
from gen_tests.generate.ports import held_ports
from support import write

FOLDERS = ("a", "b")


def generate(root, tests, folders=FOLDERS):
    """`tests` has a folder and a width for each name. Returns every test's ports."""
    write(root, {".git/HEAD": "", "run.sh": ""})
    for folder in folders:
        rows = {name: f"{name},../run.sh,{width}\n" for name, (place, width) in tests.items() if place == folder}
        write(
            root / folder,
            {"testslist.csv": "name,launcher,num_port\n" + "".join(rows.values())}
            | {f"{name}.py": "" for name in rows},
        )
    plan_tree([root / folder / "testslist.csv" for folder in folders]).write()
    held = held_ports("".join(path.read_text() for path in root.glob("*/CMakeLists.txt")))
    return {name: range(first, first + width) for name, (first, width) in held.items()}


@settings(max_examples=30)
@given(
    st.lists(
        st.dictionaries(
            st.sampled_from([f"test_{n}" for n in range(6)]), st.tuples(st.sampled_from(FOLDERS), st.integers(1, 3))
        ),
        max_size=4,
    )
)
def test_ports_are_disjoint_and_stay(versions):
    with tempfile.TemporaryDirectory() as root:
        earlier = {}
        for tests in versions:
            ports = generate(Path(root), tests)
            assert {name: len(span) for name, span in ports.items()} == {
                name: width for name, (_, width) in tests.items()
            }
            every = [port for span in ports.values() for port in span]
            assert len(every) == len(set(every)) and set(every) <= set(range(21200, 23000))
            for name in ports.keys() & earlier.keys():
                assert ports[name].start == earlier[name].start or len(ports[name]) > len(earlier[name])
            earlier = ports


def test_one_list_keeps_clear_of_the_rest_of_its_tree(tmp_path):
    generate(tmp_path, {"test_a": ("a", 4)}, ["a"])
    assert generate(tmp_path, {"test_b": ("b", 2)}, ["b"]) == {
        "test_a": range(21200, 21204),
        "test_b": range(21204, 21206),
    }


def test_running_out(tmp_path):
    with pytest.raises(InputError, match=r"testslist\.csv:2: error: the fixed ports 21200-22999 have run out"):
        generate(tmp_path, {"test_a": ("a", 1000), "test_b": ("b", 1000)})
