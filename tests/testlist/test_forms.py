"""However a list was saved, it gives the rows of the clean file."""

import csv
import dataclasses
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gen_tests.model import Row, TestList, Timeout
from gen_tests.testlist import command
from gen_tests.testlist.decode import decode
from gen_tests.testlist.reader import parse_list
from support import ROOT

TABLE = [
    ["name", "os", "arch", "timeout", "run_type", "launcher", "run_serial", "envs", "conditions"],
    ["test_a", "linux;win32", "gpu", "120", "DIST", "test_runner.py", "1", "A=1,2;B=café", "WITH_NCCL"],
    ["test_b", "", "", "", "", "run.sh", "", "", ""],
]
ROWS = [
    Row(
        "test_a",
        ("LINUX", "WIN32"),
        ("GPU",),
        (Timeout(120),),
        "DIST",
        "",
        1,
        True,
        (("A", "1,2"), ("B", "café")),
        ("WITH_NCCL",),
    ),
    Row("test_b", launcher="run.sh"),
]


def saved(table=TABLE, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(table)
    return text.getvalue()


def parse(data):
    testlist = TestList(ROOT / "nowhere" / "testslist.csv")
    parse_list(testlist, decode(testlist, data if isinstance(data, bytes) else data.encode()), require_files=False)
    return testlist


def rows_of(data):
    testlist = parse(data)
    assert not testlist.has_errors, list(map(str, testlist.diagnostics))
    return [dataclasses.replace(row, line=0) for row in testlist.rows]


def wide(text):
    return "".join(chr(ord(each) + 0xFEE0) if "!" <= each <= "~" else each for each in text)


CLEAN = saved()
FORMS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "CRLF": saved(lineterminator="\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "tabs": saved(delimiter="\t"),
    "semicolons": saved(delimiter=";"),
    "Excel's sep line": "sep=;\n" + saved(delimiter=";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,,,\n"),
    "comments": CLEAN.replace("\n", '\n# a "comment, with a quote\n'),
    "a title": "Nightly tests, by name\n\n" + CLEAN,
    "spaces": saved([[f" {cell}\u00a0" for cell in row] for row in TABLE]),
    "letter case": CLEAN.replace("run_type", "Run Type")
    .replace("envs", "ENVS")
    .replace("DIST", "dist")
    .replace("gpu", "Gpu"),
    "columns reversed": saved([row[::-1] for row in TABLE]),
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "short rows": CLEAN.replace("run.sh,,,", "run.sh"),
    "numbers as floats": CLEAN.replace("120", "120.0").replace(",1,", ",1.0,"),
    "scientific numbers": CLEAN.replace("120", "1.20E+02").replace(",1,", ",1.00E+00,"),
    "full-width cells": saved([[cell if "caf" in cell else wide(cell) for cell in row] for row in TABLE]),
    "full-width names in envs": CLEAN.replace("B=", wide("B=")),
    "full-width commas between cells": saved(delimiter=wide(",")),
    "a full-width comment": CLEAN + wide("# test_c"),
    "a column of the team's own": saved(
        [[*row, cell] for row, cell in zip(TABLE, ["X-Ticket", "2m", ""], strict=True)]
    ),
    "a repeated header": CLEAN.replace("\ntest_b", "\n" + CLEAN.splitlines()[0] + "\ntest_b"),
}


@pytest.mark.parametrize("form", FORMS)
def test_same_rows(form):
    assert rows_of(FORMS[form]) == ROWS


def test_columns_may_be_left_out():
    assert rows_of("name\ntest_a\n") == [Row("test_a")]


def test_paddles_ten_columns_need_no_header():
    assert rows_of("test_a,,,5,,,,,,\n") == [Row("test_a", timeout=(Timeout(5),))]


def test_quotes_inside_a_condition_stay():
    assert rows_of('name,conditions\ntest_a,"${MODE}" strequal "fast"\n')[0].conditions == (
        '"${MODE}" STREQUAL "fast"',
    )


def test_full_width_text_stays_where_it_may_be_meant():
    semicolon, text = wide(";"), wide("(1)")
    cells = [f"x{semicolon}y{text}", f"A{semicolon}B STREQUAL \u201c{text}\u201d", f"A=1{semicolon}B=2", "5.00E-01"]
    testlist = parse(saved([["name", "labels", "conditions", "envs", "gpus"], ["test_a", *cells]]))
    (row,) = testlist.rows
    assert (row.labels, row.conditions) == (("x", f"y{text}"), ("A", f'B STREQUAL "{text}"'))
    assert (row.envs, row.gpus) == ((("A", f"1{semicolon}B=2"),), "0.5")
    assert f'warning: the value of A has a full-width semicolon "{semicolon}" (U+FF1B)' in str(testlist.diagnostics[0])


@given(st.lists(st.text(st.sampled_from("a '\"\\;|>$({}`=é")), max_size=4))
def test_a_commands_words_are_read_back(arguments):
    words = ("program", *arguments)
    assert command.split(command.join(words)) == words


def test_a_conditional_timeout():
    (row,) = rows_of("name,timeout\ntest_a,120;300 if WITH_COVERAGE\n")
    assert row.timeout == (Timeout(300, "WITH_COVERAGE"), Timeout(120))


def test_directives_survive_a_spreadsheet():
    testlist = parse('name,timeout\n"# gen_tests: unlisted test_x.py, test_y*",\n# gen_tests: no-subdirectory old,\n')
    assert (testlist.unlisted, testlist.no_subdirectory, testlist.rows) == (["test_x.py", "test_y*"], ["old"], [])


@given(
    st.text(st.characters(min_codepoint=33, max_codepoint=0x24F, exclude_characters="\x85\xa0") | st.just(" ")),
    st.sampled_from(",;\t"),
)
def test_any_env_value_is_read_back(middle, separator):
    value = f"<{middle}>"
    table = [["name", "envs"], ["test_a", "V=" + value.replace(";", "\\;") + ";W=1"]]
    assert rows_of(saved(table, delimiter=separator))[0].envs == (("V", value), ("W", "1"))


@given(
    st.lists(st.sampled_from([*'",;\t\n#=|()\\ $é', "test_a", "name", "if", "120", "${", "NOT", "AND"]), max_size=40)
)
def test_noise_gives_rows_or_messages_with_a_line(pieces):
    text = "name,timeout,conditions,matrix,gpus\n" + "".join(pieces)
    testlist = parse(text)
    assert all(1 <= each.line <= text.count("\n") + 1 for each in [*testlist.diagnostics, *testlist.rows])
