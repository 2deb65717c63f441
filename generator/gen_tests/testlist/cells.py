"""One parser per column. Each takes a filled cell and says what is wrong with it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal

from gen_tests.base.errors import InputError, cause_of, nearest, suggest
from gen_tests.keywords import RESERVED_NAMES
from gen_tests.model import ARCHS, COLUMNS, PYTHON_LAUNCHER, RUN_TYPES, SYSTEMS, Axis, Holds, Timeout, name_part
from gen_tests.testlist import command, conditions, width
from gen_tests.testlist.records import strip

MAX_COMBINATIONS = 1000
MAX_PARTS = 100
MAX_CONDITIONS = 100
MAX_CELL_LENGTH = 10_000
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_+-]*")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Three zeros after the mark are thousands in half the world, so 1.000 is no whole number here.
_WHOLE = re.compile(r"\+?([0-9]{1,18})(?:[.,](?:0{0,2}|0{4,}))?")
_SCIENTIFIC = re.compile(r"\+?[0-9](?:[.,][0-9]{1,18})?[eE][+-]?[0-9]{1,2}")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f]")
_SYSTEM_NICKNAMES = {"WINDOWS": "win32", "MAC": "apple", "MACOS": "apple", "OSX": "apple", "DARWIN": "apple"}
_YES = {"1", "1.0", "yes", "y", "true", "on"}
_NO = {"0", "0.0", "no", "n", "false", "off"}


class Remarks:
    """What the parsers have to say about one cell."""

    def __init__(self) -> None:
        self.errors: list[str] = []
        self.warnings: list[str] = []


def items(cell: str) -> list[str]:
    """The `;`-separated items, with `\\;` as a semicolon."""
    stripped = (strip(item).replace("\\;", ";") for item in re.split(r"(?<!\\);", cell))
    return [item for item in stripped if item]


def _plain_number(text: str) -> str:
    """A spreadsheet's 1.20E+02 as 120, and any other text as it is."""
    if not _SCIENTIFIC.fullmatch(text):
        return text
    return f"{Decimal(text.replace(',', '.')).normalize():f}"


def _whole(text: str) -> int | None:
    match = _WHOLE.fullmatch(_plain_number(text))
    return int(match[1]) if match else None


def _has_too_many_conditions(column: str, cell: str, remarks: Remarks) -> bool:
    count = len(items(cell))
    if count > MAX_CONDITIONS:
        remarks.errors.append(f"{column} has {count} items, more than {MAX_CONDITIONS}; put them in a CMake variable")
    return count > MAX_CONDITIONS


def _name(cell: str, remarks: Remarks) -> str:
    if cell.endswith((".py", ".sh")):
        remarks.warnings.append(f'name "{cell}" ends in {cell[-3:]}, which was dropped; write {cell[:-3]}')
        cell = cell[:-3]
    if not _NAME.fullmatch(cell):
        remarks.errors.append(f'name "{cell}" is not a file name of letters, digits, _ and -; rename the test')
    elif cell in RESERVED_NAMES:
        remarks.errors.append(f'name "{cell}" is a keyword of the CMake macros; rename the test')
    return cell


def _os(cell: str, remarks: Remarks) -> tuple[str, ...]:
    for item in items(cell):
        if item.upper() not in SYSTEMS:
            known = [system if item.isupper() else system.lower() for system in SYSTEMS]
            remarks.errors.append(f'unknown os "{item}"; {suggest(_SYSTEM_NICKNAMES.get(item.upper(), item), known)}')
    return tuple(dict.fromkeys(items(cell.upper())))


def _arch(cell: str, remarks: Remarks) -> tuple[str, ...]:
    archs = tuple(dict.fromkeys(items(cell.upper())))
    for arch in archs:
        if not _IDENTIFIER.fullmatch(arch):
            remarks.errors.append(f'arch "{arch}" is not a name; write names such as GPU;ROCM')
        elif arch not in ARCHS:
            match = nearest(arch, ARCHS)
            hint = f"did you mean {match}?" if match else "the test exists only where that is on"
            remarks.warnings.append(f'unknown arch "{arch}" is taken as the CMake variable WITH_{arch}; {hint}')
    return archs


def _seconds(text: str, remarks: Remarks) -> int:
    seconds = _whole(text)
    if seconds and seconds <= 10**7:
        return seconds
    fix = "write a whole number from 1 to 10000000, such as 120"
    if with_unit := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,2})?) *([smh])(?:ec|in|our|r)?(?:ond|ute)?s?", text.lower()):
        fix = f"write {math.ceil(float(with_unit[1]) * {'s': 1, 'm': 60, 'h': 3600}[with_unit[2]])}"
    elif re.fullmatch(r"[0-9]{1,3}(?:[.,'\s][0-9]{3})+", text):
        fix = f"if the mark separates thousands, write {re.sub('[^0-9]', '', text)}"
    remarks.errors.append(f'timeout "{text}" is not a number of seconds; {fix}')
    return 0


def _timeout(cell: str, remarks: Remarks) -> tuple[Timeout, ...]:
    if _has_too_many_conditions("timeout", cell, remarks):
        return ()
    timeouts = []
    for item in items(cell):
        seconds, *condition = re.split(r"(?<!\s)\s+if\b\s*", item, maxsplit=1, flags=re.IGNORECASE)
        timeouts.append(Timeout(_seconds(seconds, remarks), _condition(condition[0], remarks) if condition else ""))
    if len({timeout.condition for timeout in timeouts}) < len(timeouts):
        remarks.errors.append(f'timeout "{cell}" gives two values for one case; write it like 300 if WITH_COVERAGE;120')
    return tuple(sorted(timeouts, key=lambda timeout: not timeout.condition))


def _run_type(cell: str, remarks: Remarks) -> str:
    run_type = ":".join(part.strip() for part in cell.upper().split(":"))
    if run_type not in RUN_TYPES:
        remarks.errors.append(f'unknown run type "{cell}"; {suggest(cell, RUN_TYPES)}')
    return run_type


def _launcher(cell: str, remarks: Remarks) -> str:
    # A folder's name may really have full-width characters, but not the script's ending.
    path = (cell if cell.endswith(".sh") else width.narrow(cell)).replace("\\", "/")
    if path.lower().rpartition("/")[2] == PYTHON_LAUNCHER:
        return ""
    if not path.lower().endswith(".sh"):
        match = nearest(cell, [PYTHON_LAUNCHER])
        fix = f"did you mean {match}?" if match else f"write {PYTHON_LAUNCHER} or the path of a .sh file"
        remarks.errors.append(f'unknown launcher "{cell}"; {fix}')
    elif re.search(r"[;\[\]]|\$<", path) or _CONTROL.search(path):
        remarks.errors.append(f'launcher "{cell}" has a character that CMake cannot pass on; rename it')
    return path


def _count(column: str, least: int, most: int) -> Callable[[str, Remarks], int]:
    def parse(cell: str, remarks: Remarks) -> int:
        count = _whole(cell)
        if count is not None and least <= count <= most:
            return max(count, 1)
        fault = "negative" if re.fullmatch(r"-[0-9.]+", cell) else "not a usable count"
        remarks.errors.append(f'{column} "{cell}" is {fault}; write a whole number from 1 to {most}')
        return 1

    return parse


def _ranks(cell: str, remarks: Remarks) -> tuple[int, ...]:
    if several := re.fullmatch(r"[0-9]{1,4}(?:(?: *[;/] *| +|, +)[0-9]{1,4})+|[0-9]{1,4}(?:,[1-9][0-9]{0,1})+", cell):
        fix = "|".join(re.findall("[0-9]+", several[0]))
        remarks.errors.append(f'ranks "{cell}" is not a usable count; for a test of each size, write {fix}')
        return ()
    sizes = tuple(_count("ranks", 1, 1024)(strip(each), remarks) for each in cell.split("|"))
    if not remarks.errors and len(set(sizes)) < len(sizes):
        remarks.errors.append(f'ranks "{cell}" has one size twice; remove one')
    return sizes


def _working_directory(cell: str, remarks: Remarks) -> str:
    if re.search(r"[;\[\]]|\$<", cell) or _CONTROL.search(cell):
        remarks.errors.append(f'working_directory "{cell}" has a character that CMake cannot pass on; rename it')
    elif re.search(r"\$(?!\{[A-Za-z_]\w*\})(ENV|CACHE)?\{", cell):
        remarks.errors.append(f'working_directory "{cell}" can expand only ${{NAME}}; put the rest in a CMake variable')
    path = cell.replace("\\", "/")
    return f"./{path}" if path in RESERVED_NAMES else path  # the macros would take it for a keyword


def _run_serial(cell: str, remarks: Remarks) -> bool:
    if _whole(cell) in (0, 1):
        return _whole(cell) == 1
    if cell.lower() not in _YES | _NO:
        remarks.errors.append(f'run_serial "{cell}" is not yes or no; write 1 or 0')
    return cell.lower() in _YES


def _pairs(column: str, form: str, cell: str, remarks: Remarks) -> Iterator[tuple[str, str]]:
    for item in items(cell):
        if width.EQUALS in item.partition("=")[0]:
            item = item.replace(width.EQUALS, "=", 1)
        key, equals, value = item.partition("=")
        key = width.narrow(key)
        if not equals:
            remarks.errors.append(
                f'{column} item "{item}" has no "="; write {form}, and \\; for a semicolon in a value'
            )
        elif not _IDENTIFIER.fullmatch(strip(key)):
            remarks.errors.append(f'{column} item "{item}" does not begin with a name of letters, digits and _; fix it')
        elif _CONTROL.search(value):
            remarks.errors.append(f"{column} item {key} has a line break or control character; separate items with ;")
        else:
            yield strip(key), value if key == strip(key) else strip(value)


def _envs(cell: str, remarks: Remarks) -> tuple[tuple[str, str], ...]:
    envs = tuple(_pairs("envs", "NAME=value", cell, remarks))
    last = dict(envs)
    for name in dict.fromkeys(name for name, value in envs if last[name] != value):
        remarks.warnings.append(f"envs sets {name} twice and the last value wins; remove one")
    for name in (name for name, value in last.items() if width.SEMICOLON in value):
        remarks.warnings.append(
            f'the value of {name} has a full-width semicolon "{width.SEMICOLON}" (U+FF1B), which stays in the value; '
            "to separate two items, type ;"
        )
    if "PADDLE_DIST_UT_PORT" in last:
        remarks.warnings.append("envs sets PADDLE_DIST_UT_PORT, which may clash and gives way to a lease; use num_port")
    return envs


def _condition(text: str, remarks: Remarks) -> str:
    try:
        return conditions.normalize(text)
    except ValueError as error:
        remarks.errors.append(f'condition "{text}" {error}')
        return text


def _conditions(cell: str, remarks: Remarks) -> tuple[str, ...]:
    if _has_too_many_conditions("conditions", cell, remarks):
        return ()
    for item in items(cell):
        if item.isdigit():
            # It is what `A=0,1` leaves in this column when the cell before it lacks its quotes.
            remarks.errors.append(f'condition "{item}" is a number; a value with a comma needs quotes around its cell')
    return tuple(_condition(item, remarks) for item in items(cell))


def _gpus(cell: str, remarks: Remarks) -> str:
    if cell.lower() == "all":
        return "all"
    cell = _plain_number(cell)
    if (count := _whole(cell)) is not None and count <= 1024:
        return str(count)
    share = 0.0
    if ratio := re.fullmatch(r"([0-9]{1,3}) */ *([1-9][0-9]{0,2})", cell):
        share = int(ratio[1]) / int(ratio[2])
    elif re.fullmatch(r"0?[.,][0-9]+", cell):
        share = float(cell.replace(",", "."))
    if not 0.01 <= share < 1:
        remarks.errors.append(f'gpus "{cell}" is not a need; write a count, a fraction from 0.01 to 0.99, all or 0')
    return f"{share:.4g}"


def _matrix(cell: str, remarks: Remarks) -> tuple[Axis, ...]:
    pairs = _pairs("matrix", "key=a|b", cell, remarks)
    axes = tuple(Axis(key, tuple(map(strip, values.split("|")))) for key, values in pairs)
    for key, values in axes:
        if "" in values:
            remarks.errors.append(f"matrix key {key} has an empty value; write {key}=a|b")
        elif len(set(map(name_part, values))) < len(values):
            remarks.errors.append(f"matrix key {key} has two values that give a test the same name; change one")
    if len({axis.key.upper() for axis in axes}) < len(axes):
        remarks.errors.append("matrix has one key twice; join its values with |")
    if (combinations := math.prod(len(axis.values) for axis in axes)) > MAX_COMBINATIONS:
        remarks.errors.append(f"matrix makes {combinations} tests, more than {MAX_COMBINATIONS}; drop keys or values")
    return axes


def _labels(cell: str, remarks: Remarks) -> tuple[str, ...]:
    cell = cell.replace(width.SEMICOLON, ";")
    for label in items(cell):
        if re.search(r"[;\[\]\\]|\$[<{]", label) or _CONTROL.search(label):
            remarks.errors.append(f'label "{label}" has a character that CTest cannot keep in a label; remove it')
    return tuple(dict.fromkeys(items(cell)))


def _disabled(cell: str, remarks: Remarks) -> str:
    return "" if width.narrow(cell).lower() in _NO or _whole(cell) == 0 else " ".join(cell.split())


def _framework(cell: str, remarks: Remarks) -> str:
    from gen_tests.frameworks.registry import adapter_for

    try:
        adapter_for(cell.lower())
    except InputError as error:
        remarks.errors.append(cause_of(error))
    return cell.lower()


def _command(cell: str, remarks: Remarks) -> tuple[str, ...]:
    if _CONTROL.search(cell):
        remarks.errors.append("command has a line break or control character; write it on one line")
        return ()
    if mistaken := re.search(f"[{width.CURLY_QUOTES}{width.DASHES}{width.SEMICOLON}]", cell):
        remarks.warnings.append(
            f'command has "{mistaken[0]}" (U+{ord(mistaken[0]):04X}), which stays as text; type an ASCII one'
        )
    try:
        return command.split(cell)
    except ValueError as error:
        remarks.errors.append(f'command "{cell}" {error}')
        return ()


def _free_text(cell: str, remarks: Remarks) -> str:
    return " ".join(_CONTROL.sub(" ", _COLOUR.sub("", cell)).split())


_PARSERS: dict[str, Callable[[str, Remarks], object]] = {
    "name": _name,
    "os": _os,
    "arch": _arch,
    "timeout": _timeout,
    "run_type": _run_type,
    "launcher": _launcher,
    "num_port": _count("num_port", 0, 10000),
    "run_serial": _run_serial,
    "envs": _envs,
    "conditions": _conditions,
    "ranks": _ranks,
    "gpus": _gpus,
    "nodes": _count("nodes", 1, 1024),
    "matrix": _matrix,
    "labels": _labels,
    "disabled": _disabled,
    "framework": _framework,
    "command": _command,
    "owner": _free_text,
    "notes": _free_text,
    "parts": _count("parts", 1, MAX_PARTS),
    "working_directory": _working_directory,
}


def parse(column: str, cell: str, remarks: Remarks) -> object:
    """The value of a filled cell, which means nothing if `remarks` gets an error."""
    if len(cell) > MAX_CELL_LENGTH and not COLUMNS[column].may_be_long:
        remarks.errors.append(
            f"the {column} cell has {len(cell):,} characters, more than {MAX_CELL_LENGTH:,}; shorten it"
        )
        return ()
    text = cell
    if COLUMNS[column].holds is Holds.WORDS:
        text = width.narrow(cell)
    elif COLUMNS[column].holds is Holds.CONDITIONS:
        text = width.narrow_outside_quotes(cell)
    value = _PARSERS[column](text, remarks)
    if remarks.errors and width.COMMA in cell:
        remarks.errors[-1] += f'. The cell has a full-width comma "{width.COMMA}" (U+FF0C), which separates nothing'
    elif width.COMMA in cell and column in ("envs", "labels"):
        remarks.warnings.append(f'{column} has a full-width comma "{width.COMMA}" (U+FF0C), which separates nothing')
    return value
