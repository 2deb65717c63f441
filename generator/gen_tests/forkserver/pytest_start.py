"""What pytest does before it imports a module: its options, and the hooks of conftest files."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from gen_tests.base.reading import text_or_blank
from gen_tests.forkserver.cold import ColdStart

_HARMLESS_SETTINGS = (
    r"addopts|markers|testpaths|pythonpath|norecursedirs|minversion|required_plugins|filterwarnings|cache_dir|usefixtures"
    r"|(python|log|junit|doctest|tmp_path|timeout|asyncio|strict|verbosity|faulthandler|truncation_limit)(_\w+)?"
    r"|xfail_strict|console_output_style|empty_parameter_set_mark"
)
_HARMLESS_OPTIONS = (
    r"-[vqsxl]+|-[rmknW].*|-p|-pno:.*|--import-mode(=prepend|=importlib)|--(strict|junit|log|doctest|durations|ignore"
    r"|deselect|tb|color|capture|maxfail|verbose|quiet|showlocals|show-capture|disable|dist|numprocesses|timeout|reruns"
    r"|exitfirst|no-header|no-summary|asyncio-mode)([-=].*|xml.*)?"
)
_LATE_HOOKS = (
    r"pytest_(runtest\w*|collection_(modifyitems|finish)|generate_tests|make_parametrize_id|itemcollected|deselected"
    r"|pyfunc_call|fixture_\w+|assertrepr_compare|report_teststatus|terminal_summary|sessionfinish|unconfigure)"
)
_DECLARING = ("addinivalue_line", "addoption", "addini")


class Options(NamedTuple):
    python_path: list[str]
    adds_roots: bool  # to the import path, for each file that it imports
    blocked_plugins: list[str]


def read_options(ini_file: str, env: Mapping[str, str]) -> Options:
    """Raises ColdStart, unless all of them are harmless."""
    name, settings = os.path.basename(ini_file), _settings_in(ini_file) if ini_file else {}
    if env.get("PYTEST_PLUGINS"):
        raise ColdStart("PYTEST_PLUGINS is set")
    if unknown := [key for key in settings if not re.fullmatch(_HARMLESS_SETTINGS, key)]:
        raise ColdStart(f"{name} sets {unknown[0]}")
    words = _words(settings.get("addopts", "")) + _words(env.get("PYTEST_ADDOPTS", ""))
    plugins = re.findall(r"(?<!\S)-p ?(\S+)", " ".join(words))
    doubtful = [word for word in words if word.startswith(("-", "@")) and not re.fullmatch(_HARMLESS_OPTIONS, word)]
    if doubtful := doubtful + [f"-p {plugin}" for plugin in plugins if not plugin.startswith("no:")]:
        raise ColdStart(f"pytest is given {doubtful[0]}")
    if any(re.match(r"(-W=?)?e[a-z]*(:|$)", word) for word in words + _words(settings.get("filterwarnings", ""))):
        raise ColdStart("pytest turns warnings into errors")  # and so those of the import
    python_path = [os.path.join(os.path.dirname(ini_file), each) for each in _words(settings.get("pythonpath", ""))]
    return Options(python_path, "--import-mode=importlib" not in words, [each.removeprefix("no:") for each in plugins])


def file_patterns(ini_file: str) -> list[str]:
    """Those that the project has set for its test files."""
    try:
        return _words(_settings_in(ini_file).get("python_files", "")) if ini_file else []
    except ColdStart:
        return []  # pytest will say what is wrong


def _words(setting: Any) -> list[str]:
    words = setting if isinstance(setting, list) else [setting]
    return [word.strip("\"'") for each in words for word in str(each).split()]


def _settings_in(ini_file: str) -> dict[str, Any]:
    text = text_or_blank(ini_file)
    try:
        return _from_toml(text) if ini_file.endswith(".toml") else _from_ini(text, ini_file)
    except Exception:  # pytest will say what is wrong
        raise ColdStart(f"{os.path.basename(ini_file)} cannot be read") from None


def _from_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib  # which pytest brings

    document = tomllib.loads(text)
    table = document.get("tool", document).get("pytest", {})
    return dict(table.get("ini_options", table))


def _from_ini(text: str, path: str) -> dict[str, Any]:
    import iniconfig  # pytest's own reader

    sections = iniconfig.IniConfig(path, text).sections
    return dict(sections.get("tool:pytest" if path.endswith(".cfg") else "pytest", {}))


def acts_early(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Whether it is a hook that runs before the module's import, and does more than declare options and markers."""
    if not function.name.startswith("pytest_") or re.fullmatch(_LATE_HOOKS, function.name):
        return False
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    has_other_statement = any(
        isinstance(node, ast.stmt) and not isinstance(node, ast.Expr | ast.Pass) for node in nodes
    )
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    is_declaring = all(getattr(call.func, "attr", "") in _DECLARING for call in calls)
    return has_other_statement or not is_declaring or "filterwarnings" in ast.unparse(function)


def is_needed_by(module: list[ast.stmt]) -> bool:
    """Whether pytest is sure to run the module. If we miss that, the rank imports it itself."""
    for statement in module:
        if isinstance(statement, ast.Import) and any(alias.name == "pytest" for alias in statement.names):
            return True
        if isinstance(statement, ast.FunctionDef) and statement.name.startswith("test") and not statement.args.args:
            return True
    return False
