"""What pytest does before it imports a module: its options, its plugins and the hooks of conftest files."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from gen_tests.base.reading import text_or_blank
from gen_tests.forkserver.cold import ColdStart

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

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
# By their top-level module. They set no variable and patch nothing before a module is collected, unless an option
# or a setting asks them to, and none of those is among the harmless ones.
_HARMLESS_PLUGINS = (
    r"gen_tests|xdist|_hypothesis_pytestplugin|anyio|typeguard|jaxtyping|faker|flaky|xdoctest|pytest_(asyncio|benchmark"
    r"|cov|flakefinder|forked|html|instafail|metadata|mock|order|repeat|rerunfailures|shard|subtests|sugar|timeout)"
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


def import_with_plugins() -> list[str]:
    """In a parent. Returns the names of the installed plugins that were left out, since they may not be harmless."""
    import importlib.metadata

    importlib.import_module("pytest")
    if os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
        return []
    doubtful = []
    for plugin in importlib.metadata.entry_points(group="pytest11"):
        if re.fullmatch(_HARMLESS_PLUGINS, plugin.module.partition(".")[0]) or _only_defines(plugin):
            importlib.import_module(plugin.module)
        else:
            doubtful.append(plugin.name)
    return doubtful


def _only_defines(plugin: EntryPoint) -> bool:
    """Whether its module holds nothing but imports and functions, such as fixtures, none of which acts early."""
    file = plugin.dist.locate_file(f"{plugin.module.replace('.', '/')}.py") if plugin.dist else ""
    body = ast.parse(text_or_blank(str(file))).body
    for statement in body:
        if isinstance(statement, ast.FunctionDef):
            is_harmless = not acts_early(statement)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            is_harmless = not any(re.match(r"pytest_|\*", alias.asname or alias.name) for alias in statement.names)
        else:
            is_harmless = not any(isinstance(node, ast.Call) for node in ast.walk(statement))
            is_harmless = is_harmless and not re.search(r"pytest_|environ", ast.unparse(statement))
        if not is_harmless:
            return False
    return bool(body)
