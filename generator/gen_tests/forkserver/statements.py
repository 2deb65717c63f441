"""Reading the statements of a prelude, and of the helpers that it imports, up to the framework's import.

A warm rank has the framework before its prelude, where a cold one has it after. So a statement is harmless only if it
can neither affect that import nor notice it.
"""

from __future__ import annotations

import ast
import os
import re
import sys
import warnings
from importlib.machinery import ModuleSpec, PathFinder

from gen_tests.forkserver import pytest_start
from gen_tests.forkserver.cold import ColdStart
from gen_tests.forkserver.values import UNKNOWN, Doubt, Evaluator, Helper, Library, Names
from gen_tests.frameworks.registry import BUILT_IN

# Besides the standard library. Whatever else is installed is harmless only if the framework imports it too.
_HARMLESS = r"(numpy|pytest|gen_tests\.(testing|checks))(\..*)?"
_INSTALLED = r".*/(site|dist)-packages/(?!gen_tests/).*"
# Python calls these when a later class is defined.
_CALLED_UNASKED = ("__init_subclass__", "__class_getitem__")


class Reached(Exception):
    """The framework's import comes next."""


class Inherited(str):
    """An entry of the import path that a warm parent has too."""


class Reader:
    def __init__(self, package: str, path: list[str]) -> None:
        self._package = package
        self._inherited_path: list[str] = [entry for entry in path if isinstance(entry, Inherited)]
        self.path = path  # stands for sys.path
        self.packages: dict[str, str] = {}  # the installed ones that were imported, each with the place
        self.uses_pytest = False
        self._modules: dict[str, Library | Helper] = {}
        self._place = ""

    def read_once(self, name: str, file: str | None, folders: list[str] | None) -> None:
        if name not in self._modules:
            self._modules[name] = module = Helper({} if folders is None else {"__path__": folders})
            if file:
                self.read(parsed(file), file, name, module.names)

    def read_installed(self, name: str) -> None:
        """Reads a module that would otherwise be taken for a library, with all that it imports of its own package."""
        top = name.partition(".")[0]
        try:
            self._import_helper(top, _find(top, self.path))
            self._import(name)
        except Doubt:
            raise ColdStart(f"{name} is not a Python file on the import path") from None

    def read(self, body: list[ast.stmt], file: str, name: str, names: Names) -> None:
        """Raises Reached or ColdStart, unless the whole module is harmless."""
        names |= {"__file__": file, "__name__": name}
        self._read_block(body, names, names)

    def _read_block(self, block: list[ast.stmt], names: Names, module: Names) -> None:
        for statement in block:
            self._place = place = f"{os.path.basename(module['__file__'])}:{statement.lineno}"
            try:
                self._read_statement(statement, names, module)
            except Doubt:
                raise ColdStart(f"{place} runs before the import of {self._package}") from None

    def _read_statement(self, statement: ast.stmt, names: Names, module: Names) -> None:
        evaluator = Evaluator(names, self.path)
        match statement:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Import(aliases):
                for alias in aliases:
                    found, top = self._import(alias.name), alias.name.partition(".")[0]
                    names[alias.asname or top] = found if alias.asname else self._modules[top]
            case ast.ImportFrom():
                self._import_from(statement, names, module)
            case ast.Expr(value) | ast.Assign(value=value) if self._imports_or_skips(value):
                self._import(self._package)
            case ast.Expr(ast.Call(ast.Attribute(owner, "insert" | "append" | "extend" as method), arguments, [])):
                self._edit_path(evaluator.value(owner), method, *map(evaluator.known, arguments))
            case ast.AugAssign(target, ast.Add(), value):
                self._edit_path(evaluator.value(target), "extend", evaluator.known(value))
            case ast.Assign([ast.Attribute() as target], value):
                self._edit_path(evaluator.value(target), "__setitem__", slice(None), evaluator.known(value))
            case ast.Assign([ast.Name() as variable], given) | ast.AnnAssign(variable, value=given):
                _check_annotations(statement)
                names[_new_name(variable)] = evaluator.value(given) if given else UNKNOWN
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(parts)) if len(targets) == len(parts):
                names |= dict(zip(map(_new_name, targets), map(evaluator.value, parts), strict=True))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                _check_function(statement, evaluator, is_at_the_top=names is module)
                names[statement.name] = UNKNOWN
            case ast.ClassDef():
                _check_class(statement, evaluator)
                self._read_block(statement.body, dict(names), module)
                names[statement.name] = UNKNOWN
            case ast.If(test, body, orelse):
                self._read_block(body if evaluator.known(test) else orelse, names, module)
            case ast.Try([first, *_]):
                self._read_block([first], names, module)
                raise Doubt  # since that was not the framework's import, a handler may run before it
            case _:
                raise Doubt

    def _imports_or_skips(self, node: ast.expr) -> bool:
        if not isinstance(node, ast.Call) or not ast.unparse(node).startswith(f"pytest.importorskip({self._package!r}"):
            return False
        return all(isinstance(each, ast.Constant) for each in (*node.args, *(each.value for each in node.keywords)))

    def _edit_path(self, target: object, method: str, *arguments: object) -> None:
        if target is not self.path:
            raise Doubt
        try:
            getattr(self.path, method)(*arguments)
        except TypeError:
            raise Doubt from None
        is_all_text = all(isinstance(entry, str) for entry in self.path)
        if not is_all_text or [entry for entry in self.path if isinstance(entry, Inherited)] != self._inherited_path:
            raise Doubt

    def _import_from(self, statement: ast.ImportFrom, names: Names, module: Names) -> None:
        own = module["__name__"].split(".") + [""] * ("__path__" in module)
        name = ".".join(filter(None, [*(own[: -statement.level] if statement.level else []), statement.module]))
        source = self._import(name)
        for alias in statement.names:
            _new_name(ast.Name(alias.asname or ""))
            if alias.name == "*":
                if isinstance(source, Library) or "__all__" in source.names:
                    raise Doubt  # any name may now mean something else
                names |= {each: value for each, value in source.names.items() if not each.startswith("_")}
            elif isinstance(source, Helper) and alias.name in source.names:
                names[alias.asname or alias.name] = source.names[alias.name]
            else:
                names[alias.asname or alias.name] = self._import(f"{name}.{alias.name}")

    def _import(self, name: str) -> Library | Helper:
        above, _, last = name.rpartition(".")
        parent = self._import(above) if above else None
        if name in self._modules:
            return self._modules[name]
        if isinstance(parent, Helper) and not re.fullmatch(_HARMLESS, name):
            self._import_helper(name, _find(last, parent.names.get("__path__", [])))
        elif parent or self._is_a_library(name):
            self._import_library(name)
        else:
            self._import_helper(name, _find(name, self.path))
        if isinstance(parent, Helper):
            parent.names[last] = self._modules[name]
        return self._modules[name]

    def _is_a_library(self, name: str) -> bool:
        spec, inherited = _find(name, self.path), _find(name, self._inherited_path)
        is_the_tests_own = bool(spec and spec.origin and spec.origin != (inherited and inherited.origin))
        if name == self._package:
            raise ColdStart(f"the test brings its own {name}") if is_the_tests_own else Reached
        if any(name == other.package for other in BUILT_IN):
            raise ColdStart(f"{self._place} imports {name}, and the row's framework is {self._package}")
        if not spec or is_the_tests_own:
            return not spec
        place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
        return name in sys.stdlib_module_names or bool(re.fullmatch(_HARMLESS, name) or re.fullmatch(_INSTALLED, place))

    def _import_library(self, name: str) -> None:
        self._modules[name], top = Library(name), name.partition(".")[0]
        self.uses_pytest |= top == "pytest"
        if top not in sys.stdlib_module_names and not re.fullmatch(_HARMLESS, name):
            self.packages[name] = self._place

    def _import_helper(self, name: str, spec: ModuleSpec | None) -> None:
        if not spec or (spec.origin and not spec.origin.endswith(".py")):
            raise Doubt
        below = spec.submodule_search_locations
        self.read_once(name, spec.origin, None if below is None else list(below))


def parsed(file: str) -> list[ast.stmt]:
    try:
        with open(file, "rb") as source, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the rank will give them
            return ast.parse(source.read()).body
    except (OSError, SyntaxError, ValueError, RecursionError):
        raise ColdStart(f"{os.path.basename(file)} cannot be read as Python") from None


def _find(name: str, folders: list[str]) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, list(map(os.path.abspath, folders)))
    if spec and not spec.origin:  # a namespace package, whose list would look at this process's own path again
        spec.submodule_search_locations = [
            folder for each in folders if os.path.isdir(folder := os.path.abspath(os.path.join(each, name)))
        ]
    return spec


def _new_name(target: ast.expr) -> str:
    """One that begins like pytest's may be a list of plugins, or a hook that was defined under another name."""
    if not isinstance(target, ast.Name) or target.id.startswith("pytest_"):
        raise Doubt
    return target.id


def _check_function(node: ast.FunctionDef | ast.AsyncFunctionDef, evaluator: Evaluator, is_at_the_top: bool) -> None:
    if node.name in _CALLED_UNASKED or (
        is_at_the_top and (node.name == "__getattr__" or pytest_start.acts_early(node))
    ):
        raise Doubt
    _check_annotations(node)
    for decorator in node.decorator_list:
        evaluator.check_decorator(decorator)
    for default in filter(None, [*node.args.defaults, *node.args.kw_defaults]):
        evaluator.value(default)


def _check_class(node: ast.ClassDef, evaluator: Evaluator) -> None:
    for decorator in node.decorator_list:
        evaluator.check_decorator(decorator)
    for base in node.bases:
        evaluator.value(base)
    has_own_metaclass = not all(isinstance(evaluator.reference(each.value), Library) for each in node.keywords)
    is_an_enum = any(re.search("Enum|Flag", ast.unparse(base)) for base in node.bases)
    if has_own_metaclass or (is_an_enum and any(getattr(each, "name", "").startswith("_") for each in node.body)):
        raise Doubt  # an enum calls those methods for its members


def _check_annotations(node: ast.stmt) -> None:
    annotations = [getattr(each, "annotation", None) for each in ast.walk(getattr(node, "args", node))]
    for annotation in filter(None, [*annotations, getattr(node, "returns", None)]):
        if any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(annotation)):
            raise Doubt
