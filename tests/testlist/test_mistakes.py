import re
from pathlib import Path

import pytest

from gen_tests.testlist import read_list
from support import write


def messages(tmp_path, text):
    write(tmp_path, {"testslist.csv": text, "test_a.py": "", "test_own.sh": ""})
    return "\n".join(
        f"{each.line}: {each.severity}: {each.text}" for each in read_list(tmp_path / "testslist.csv").diagnostics
    )


def test_the_known_mistakes_come_in_one_run():
    testlist = read_list(Path(__file__).parent / "inputs/mistakes/testslist.csv", require_files=False)
    errors = {each.line: each.text for each in testlist.diagnostics if each.is_error}
    causes = ["write 120", "did you mean DIST?", "did you mean linux?", "did you mean test_runner.py?", "negative"]
    causes += ["not yes or no", 'has no "="', "as line 2", "unbalanced parentheses", "11 cells"]
    assert list(errors) == list(range(3, 13))
    for error, cause in zip(errors.values(), causes, strict=True):
        assert cause in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,timout\ntest_a,5", '1: error: unknown column "timout"; did you mean timeout?'),
        ("name,os,os\ntest_a,,", "1: error: the column .* twice"),
        ("timeout,os\n5,", '1: error: the header has no "name"'),
        ("", "1: error: no header"),
        ("name,os\n,linux", "2: error: the row has no name"),
        ("name,arch\ntest_a,ascend", "2: warning: .* WITH_ASCEND"),
        ("name\ntest_a.py", "2: warning: .* ends in .py"),
        ("name\ntest_b", "2: error: test file test_b.py does not exist; did you mean test_a.py?"),
        ("name\ntest_own", "2: error: .* make it the launcher"),
        ("name,launcher\ntest_a,../gone.sh", '2: error: launcher "../gone.sh" does not exist'),
        ("name,arch\ntest_a,gpu;rocm\ntest_a,ROCM;GPU", "3: error: test_a has the same name and guards as line 2"),
        ("name,timeout\ntest_a,1.000", "2: error: timeout"),
        ("name,timeout\ntest_a,5;6", "2: error: .* two values"),
        ('name,envs\ntest_a,"A=1\ntest_b,B=2', "2: error: a quote is not closed"),
        ("name,envs,conditions\ntest_a,A=0,1", "2: error: .* needs quotes"),
        ("name;os;envs\ntest_a;linux;win32;A=1", "2: error: 4 cells"),
        ("name,gpus\ntest_a,1.5", "2: error: gpus"),
        ("name,ranks,nodes\ntest_a,3,2", "2: error: 3 ranks do not spread evenly"),
        ("name,matrix\ntest_a," + ";".join(f"k{i}=a|b|c|d" for i in range(30)), "2: error: matrix makes \\d+ tests"),
        ("name,ranks,nodes\ntest_a,2|3|4,2", "2: error: 3 ranks do not spread evenly"),
        ("name,ranks\ntest_a,2|2", "2: error: .* one size twice"),
        ("name,ranks\ntest_a,2|", "2: error: ranks .* whole number"),
        ("name,ranks\ntest_a,2;3", r"2: error: .* write 2\|3"),
        ('name,ranks\ntest_a,"2,3,4"', r"2: error: .* write 2\|3\|4"),
        ("name,ranks,gpus\ntest_a,2|4,2", "2: warning: ranks will share a device.* leave gpus blank"),
        ("name,ranks,matrix\ntest_a,2,ranks=2|3", r"2: error: .* write 2\|3 in the ranks cell"),
        ("name,matrix\ntest_a,RANKS=2|3", r"2: warning: .* write 2\|3 in the ranks cell"),
        ("name,parts\ntest_a,0", "2: error: parts .* from 1 to 100"),
        ("name,parts,command\ntest_a,2,true", "2: error: parts divides the cases of a module"),
        ("name,parts,launcher\ntest_a,2,test_own.sh", "2: error: parts .* has a launcher"),
        ("name,parts,matrix\ntest_a,100,a=1|2|3|4;b=1|2|3", "2: error: .* make 1200 tests"),
        ("name,working_directory\ntest_a,gone", '2: error: working_directory "gone" is not a folder'),
        ("name,working_directory\ntest_a,$ENV{HOME}", "2: error: working_directory .* only"),
        ("name,working_directory\ntest_a,a;b", "2: error: working_directory .* cannot pass on"),
        ("name,matrix\ntest_a,k=a b|a/b", "2: error: .* the same name"),
        ("name\n# gen_tests: unlsted x", "2: warning: .* did you mean unlisted?"),
        ("name,ticket\ntest_a,5", "1: error: .* to keep a column of your own, name it x_ticket"),
        ("name,timeout\ntest_a,1.25E+01", "2: error: timeout"),
        ("name,timeout\ntest_a,10\u00b2", "2: error: timeout"),
        ("name,timeout,os\ntest_a,5\uff0clinux", "2: error: timeout .* full-width comma"),
        ("name,remarks\ntest_a,x", "1: error: .* did you mean notes?"),
        ('name,timeout\ntest_a,"1,500"', "2: error: .* separates thousands, write 1500"),
        ("name,command\nb,tool \u2013v", "2: warning: .*U\\+2013"),
        ("name,framework\ntest_a,PyTorch", "2: error: .* did you mean torch?"),
        ("name,command\nb,tool 'a b", "2: error: .* not closed; close it$"),
        ("name,command\nb,tool;-v", "2: error: .* separate arguments with spaces"),
        ("name,command\nb,tool 2>log", "2: error: .* no shell"),
        ("name,command\nb,a && b", "2: error: .* no shell"),
        ("name,command\nb,A=1 tool", "2: error: .* move A=1 to the envs column"),
        ("name,command\nb,$<TARGET_FILE:tool>", "2: error: .* write the target's name"),
        ("name,command,launcher\nb,tool,test_own.sh", "2: error: .* both a launcher and a command"),
        (b"PK\x03\x04", "None: error: this is a spreadsheet"),
    ],
)
def test_message(tmp_path, text, message):
    assert re.match(message, messages(tmp_path, text))


@pytest.mark.parametrize(
    "condition",
    [
        "A) message(x) if(B",
        "A)\nmessage(x)\nif(B",
        "A # B",
        "[[A",
        'A STREQUAL "',
        "A\\",
        "A AND",
        "A B",
        "${A",
        "A && B",
    ],
)
def test_a_condition_cannot_leave_its_if(tmp_path, condition):
    cell = '"' + condition.replace('"', '""') + '"'
    assert messages(tmp_path, f"name,conditions\ntest_a,{cell}").startswith("2: error: condition")


@pytest.mark.parametrize(
    ("column", "cell", "limit"),
    [
        ("conditions", "A;" * 20_000, "more than 10,000"),
        ("conditions", "A;" * 101, "101 items, more than 100"),
        ("conditions", "(" * 101 + "A" + ")" * 101, "more than 100 deep"),
        ("timeout", "1" + " " * 100_000 + "2", "more than 10,000"),
    ],
    ids=["long", "many", "deep", "spaces"],
)
def test_limits(tmp_path, column, cell, limit):
    assert limit in messages(tmp_path, f"name,{column}\ntest_a,{cell}")


def test_a_disabled_row_needs_no_files(tmp_path):
    assert messages(tmp_path, "name,launcher,disabled\ntest_gone,gone.sh,moved away") == ""


def test_a_huge_list_is_refused(tmp_path):
    with open(tmp_path / "testslist.csv", "wb") as file:
        file.truncate(2**40)
    (message,) = read_list(tmp_path / "testslist.csv").diagnostics
    assert "larger than 64 MiB" in message.text


@pytest.mark.parametrize(
    ("text", "encoding"), [("\u8868\u793a", "shift_jis"), ("caf\u00e9", "cp1252"), ("\u4e2d\u6587", "gbk")]
)
@pytest.mark.parametrize(
    ("line", "severity"),
    [
        ("test_a,A={},,", "error"),
        ('test_a,"A=1;\nB={}",,', "error"),
        ("test_a,,{},", "warning"),
        ("test_a,,,{}", "warning"),
        ("# {}", "warning"),
    ],
)
def test_a_byte_that_is_not_understood(tmp_path, text, encoding, line, severity):
    path = tmp_path / "testslist.csv"
    path.write_bytes(f"name,envs,notes,x_ours\n{line.format(text)}\n".encode(encoding))
    (tmp_path / "test_a.py").touch()
    (message,) = read_list(path).diagnostics
    assert (message.severity, message.line) == (severity, 2 + line.count("\n")) and "as UTF-8" in message.text


@pytest.mark.parametrize("filling", [",", "\n", ",,,,,,,,,\n"])
def test_a_list_of_nothing_but_separators_is_refused(tmp_path, filling):
    path = tmp_path / "testslist.csv"
    path.write_text("name,timeout\n" + filling * (32 * 2**20 // len(filling)))
    (message,) = read_list(path).diagnostics
    assert message.is_error and "delete the empty ones" in message.text
