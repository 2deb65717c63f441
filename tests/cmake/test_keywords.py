"""What CMake knows of the macros' keywords is what the table says."""

import re

import pytest

from gen_tests import keywords, model
from gen_tests.keywords import Takes
from support import ROOT, run


def test_cmake_parses_the_tables_keywords(tmp_path):
    names = [f"{macro}_{takes.value}" for macro in keywords.MACROS for takes in Takes if takes is not Takes.THE_REST]
    script = [f'include("{ROOT}/cmake/internal/keywords.cmake")']
    script += [f'message("{name}=${{_gen_tests_{name}}}")' for name in names]
    (tmp_path / "show.cmake").write_text("\n".join(script))
    in_cmake = dict(line.split("=") for line in run("cmake", "-P", tmp_path / "show.cmake").splitlines())
    for name, words in in_cmake.items():
        macro, _, takes = name.rpartition("_")
        assert words.split(";") == [
            word for word, each in keywords.of_macro(macro).items() if each.takes.value == takes
        ]


@pytest.mark.parametrize("macro", keywords.MACROS)
def test_a_macros_reference_comment_has_its_keywords(macro):
    usage = re.search(rf"(?s){macro}\(<name>(.*?)\)\n\n", (ROOT / "cmake" / f"{macro}.cmake").read_text())[1]
    assert set(re.findall(r"(?<![<\w])[A-Z_]{3,}", usage)) == set(keywords.of_macro(macro))


def test_the_manual_has_every_keyword():
    page = (ROOT / "docs/cmake.md").read_text()
    assert [word for word in keywords.KEYWORDS if not re.search(rf"[\[` ]{word}\b", page)] == []


def test_needs_and_text_properties_are_columns():
    assert {*keywords.NEEDS, *keywords.TEXT_PROPERTIES} <= model.COLUMNS.keys()
