"""Rows to the text of a CMake fragment. The decisions are made here; the template lays them out."""

from __future__ import annotations

import functools
import operator
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gen_tests.base.installation import data_folder
from gen_tests.generate import seal
from gen_tests.generate.cmake_text import quote, text_property, word
from gen_tests.generate.tree import HANDWRITTEN_NAME
from gen_tests.keywords import BASH_MACRO, COMMAND_MACRO, NEEDS, PYTHON_MACRO, TEXT_PROPERTIES
from gen_tests.model import ARCHS, CONFIGURATIONS, LIST_NAME, Row, TestList, Variant
from gen_tests.testlist import conditions

if TYPE_CHECKING:
    import jinja2

ASSUME_GPU = "GEN_TESTS_ASSUME_GPU"
PADDLE_PYTHON = "${gen_tests_paddle_python}"
_LINE_WIDTH = 76
_PROJECTS_VARIABLE = re.compile(r"\$\{(?!CMAKE_)(\w+)\}")
_needs_of = operator.attrgetter(*NEEDS)
# These are no typing mistakes, however close WITH_RCCL is to WITH_NCCL.
_USUAL_VARIABLES = {
    *re.findall(r"\w+", " ".join(CONFIGURATIONS.values())),
    *(f"WITH_{arch}" for arch in ARCHS),
    *(ASSUME_GPU, "WITH_COVERAGE", "WITH_TESTING", "UNIX"),
}


class MacroCall(NamedTuple):
    """A macro call and the properties set after it, for one branch of the timeout."""

    branch: str  # the if(), elseif() or else() before it, if the timeout has a condition
    macro: str
    arguments: list[str]  # one line each
    properties: str


class Test(NamedTuple):
    name: str
    guards: tuple[str, ...]
    calls: list[MacroCall]
    beyond_host: str  # what a host project's macros would lose, as a quoted argument
    variables: list[str]  # those of the project's own that its working directory is made of


class DisabledTest(NamedTuple):
    name: str
    guards: tuple[str, ...]
    message: str
    properties: str


def render(
    testlist: TestList,
    ports: Mapping[str, int],
    subdirectories: Sequence[str] = (),
    *,
    includes: bool = False,
    in_build_tree: bool = False,
) -> str:
    """The fragment, sealed if people may edit it. `ports` has the fixed port of each test that gets one."""
    enabled = [row for row in testlist.rows if not row.disabled]
    tests = [_test(row, variant, ports.get(variant.name)) for row in enabled for variant in row.variants()]
    disabled = [_disabled(row, variant) for row in testlist.rows if row.disabled for variant in row.variants()]
    names = {test.name for test in tests}
    chains = {test.guards for test in tests} | {test.guards for test in disabled}
    every_guard = {guard for chain in chains for guard in chain}
    every_guard |= {condition for timeout in {row.timeout for row in enabled} for _, condition in timeout}
    variables = sorted({name for guard in every_guard for name in conditions.variables(guard)})
    text = _template().render(
        list_path="${_gen_tests_list}" if in_build_tree else f"${{CMAKE_CURRENT_LIST_DIR}}/{LIST_NAME}",
        list_folder="${_gen_tests_list_dir}" if in_build_tree else "${CMAKE_CURRENT_LIST_DIR}",
        in_build_tree=in_build_tree,
        handwritten=includes and HANDWRITTEN_NAME,
        enabled_count=len(names),
        disabled_count=len({test.name for test in disabled} - names),
        variables=textwrap.wrap(" ".join(variables), _LINE_WIDTH),
        unusual_variables=[name for name in variables if name.isidentifier() and name not in _USUAL_VARIABLES],
        seal=seal.PLACEHOLDER,
        list_name=re.sub(r"[^\w.-]", "_", testlist.path.name),
        tests=tests,
        disabled=disabled,
        nestings={chain: _nesting(chain) for chain in chains},
        subdirectories=[word(name) if "$" not in name else quote(name, expand=False) for name in subdirectories],
        uses_gpu_arch=any("GPU" in row.arch for row in testlist.rows),
        uses_python_path=any(name == "PYTHONPATH" for row in enabled for name, _ in row.envs),
        uses_commands=any(row.command for row in enabled),
        uses_own_macros=any(test.beyond_host for test in tests),
        needs_variables=any(test.variables for test in tests),
    )
    return text if in_build_tree else seal.sealed(text)


@functools.lru_cache(maxsize=1024)
def guards(systems: tuple[str, ...], archs: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    """The nested if() expressions, outermost first. Nesting is the only short circuit that CMake has."""
    arch_variables = [f"WITH_{arch}" for arch in archs] + [ASSUME_GPU] * ("GPU" in archs)
    groups = [group for group in (systems, arch_variables) if group]
    choices = [f"({' OR '.join(group)})" if len(group) > 1 < len(groups) else " OR ".join(group) for group in groups]
    return (" AND ".join(choices), *others) if choices else others


def _nesting(chain: tuple[str, ...]) -> tuple[str, str, str]:
    """The if() lines, the indent inside them, and the endif() lines. Laid out once, as many rows share them."""
    opening = "".join(f"{'  ' * depth}if({guard})\n" for depth, guard in enumerate(chain))
    closing = "".join(f"{'  ' * depth}endif()\n" for depth in reversed(range(len(chain))))
    return opening, "  " * len(chain), closing


@functools.cache
def _template() -> jinja2.Template:
    import jinja2  # `why` needs only the guards

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(data_folder("templates")),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("fragment.cmake.j2")


def _test(row: Row, variant: Variant, port: int | None) -> Test:
    envs = row.envs + variant.envs
    if row.launcher and variant.name != row.name:
        envs += (("TEST_TARGET_NAME", row.name),)
    if port is not None:
        envs = (("PADDLE_DIST_UT_PORT", str(port)), *envs)
    env_lines, odd_values = _env_arguments(envs)
    first_lines, columns = _needs(_needs_of(row), variant.ranks, variant.part, row.needs_gpu_arch)
    calls = [_call(row, branch, seconds, first_lines, env_lines) for branch, seconds in _timeout_branches(row)]
    # A command never goes through a host's macros.
    beyond_host = "" if row.command else ", ".join(columns + odd_values)
    variables = _PROJECTS_VARIABLE.findall(row.working_directory) if row.working_directory else []
    chain = guards(row.os, row.arch, row.conditions)
    return Test(variant.name, chain, calls, beyond_host and f'"{beyond_host}"', variables)


@functools.lru_cache(maxsize=1024)
def _needs(values: tuple[object, ...], ranks: int | None, part: int, needs_gpu: bool) -> tuple[list[str], list[str]]:
    """The line of needs, and the columns among them that a host's macros would lose."""
    needs = {
        column: value for column, value, blank in zip(NEEDS, values, _needs_of(Row()), strict=True) if value != blank
    }
    of_this_test = {"ranks": ranks, "parts": f"{part}/{needs.get('parts')}"}
    words = [f"{NEEDS[column].word} {word(str(of_this_test.get(column, value)))}" for column, value in needs.items()]
    if needs_gpu:
        words.append("NEEDS_GPU")
    if needs.get("framework") == "paddle":
        del needs["framework"]  # it is what a host's macros run
    return [" ".join(words)] if words else [], [f"the {each} column" for each in needs if NEEDS[each].supervised_only]


def _timeout_branches(row: Row) -> Iterator[tuple[str, int | None]]:
    keyword = "if"
    for seconds, condition in row.timeout:
        if not condition:
            yield "" if keyword == "if" else "else()", seconds
            return
        yield f"{keyword}({condition})", seconds
        keyword = "elseif"
    yield "" if keyword == "if" else "else()", None


def _call(row: Row, branch: str, seconds: int | None, first_lines: list[str], env_lines: list[str]) -> MacroCall:
    properties = [f"TIMEOUT {seconds}"] if seconds else []
    if row.launcher:
        macro, arguments = BASH_MACRO, [f"START_BASH {word(row.launcher)}", *properties]
        # Paddle's macro takes only one label, so any others are set afterwards.
        arguments += [f'LABELS "RUN_TYPE={row.run_type}"'] if row.run_type else []
        arguments += env_lines
    elif row.command:
        words = [word(each) if ";" not in each else quote(each, as_item=False) for each in row.command]
        macro, arguments = COMMAND_MACRO, [*env_lines, f"COMMAND {' '.join(words)}"]
    else:
        macro, arguments = PYTHON_MACRO, [f"MODULES {row.name}", *env_lines]
    if row.run_serial:
        properties.append("RUN_SERIAL 1")
    if row.labels or (row.run_type and not row.launcher):
        properties.append(f"LABELS {_labels(row.run_type, row.labels)}")
    return MacroCall(branch, macro, first_lines + arguments, " ".join(properties + _text_properties(row)))


def _text_properties(row: Row) -> list[str]:
    return [
        f"{name} {text_property(text)}" for column, name in TEXT_PROPERTIES.items() if (text := getattr(row, column))
    ]


@functools.lru_cache(maxsize=1024)
def _labels(run_type: str, labels: tuple[str, ...]) -> str:
    every = [f"RUN_TYPE={run_type}", *labels] if run_type else labels
    return '"' + ";".join(quote(label, expand=False)[1:-1] for label in every) + '"'


@functools.lru_cache(maxsize=1024)
def _env_arguments(envs: tuple[tuple[str, str], ...]) -> tuple[list[str], list[str]]:
    """The lines of ENVS, and the values that Paddle's macros would split, join or evaluate."""
    lines: list[str] = []
    odd_values = []
    for name, value in envs:
        argument = quote(f"{name}={value}")
        if name == "PYTHONPATH":
            argument = f'{argument[:-1]}{PADDLE_PYTHON}"'
        if lines and len(lines[-1]) + len(argument) < _LINE_WIDTH:
            lines[-1] += f" {argument}"
        else:
            lines.append(f"{'    ' if lines else 'ENVS'} {argument}")
        if ";" in value or "$<" in value or value.count("[") != value.count("]") or value.endswith("\\"):
            odd_values.append(f"the value of {name}")
    return lines, odd_values


def _disabled(row: Row, variant: Variant) -> DisabledTest:
    # The reason becomes a label, which cannot hold what CMake's lists and generator expressions act on.
    reason = row.disabled.translate(str.maketrans("[];\\", "(),/")).replace("$<", "$ <")
    labels = _labels(row.run_type, (*row.labels, f"DISABLED={reason}"))
    return DisabledTest(
        variant.name,
        (*guards(row.os, row.arch, row.conditions), f"NOT TEST {variant.name}"),
        quote(f"disabled: {reason}", expand=False),
        " ".join([f"LABELS {labels}", *_text_properties(row)]),
    )
