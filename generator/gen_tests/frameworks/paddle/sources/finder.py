"""Importing Paddle from a checkout, and from the wheel only what a build makes."""

from __future__ import annotations

import ast
import json
import marshal
import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import source_hash
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from gen_tests.base.files import is_within

# The modules that a build writes. Any other that the checkout lacks has been deleted, and stays missing.
GENERATED = re.compile(
    r"paddle\.(version|cuda_env|(\w+\.)*(proto|\w+_pb2)|base\.dygraph\.generated_tensor_methods_patch"
    r"|incubate\.autograd\.phi_ops_map|incubate\.distributed\.fleet\.parameter_server\.version)"
)
# These find libraries, headers or generated files by __file__.
_LOOK_BESIDE_THEMSELVES = (
    *("paddle", "paddle.sysconfig", "paddle.base.core", "paddle.base.trainer_desc"),
    *("paddle.utils.cpp_extension.extension_utils", "paddle.incubate.cc.compiler"),
)


class Folders(NamedTuple):
    checkout: str  # its python/, which holds paddle/
    wheel: str  # the folder that holds the installed paddle/
    cache: str

    def in_the_wheel(self, path: str) -> str:
        return self.wheel + path.removeprefix(self.checkout) if is_within(path, self.checkout) else path

    def as_text(self) -> str:
        return json.dumps(self)


def install(folders_as_text: str) -> None:
    # Behind the finders that only watch an import, and ask the later ones.
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(Folders(*json.loads(folders_as_text))))


class _Finder:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "paddle":
            return None
        path = [self._folders.checkout] if path is None else path
        spec = PathFinder.find_spec(name, [self._folders.in_the_wheel(folder) for folder in path])
        if not spec or not (isinstance(spec.loader, ExtensionFileLoader) or GENERATED.fullmatch(name)):
            spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self._folders)
        return spec


class _Loader(SourceFileLoader):
    """Keeps bytecode in the build tree. It goes by a file's text, since a quick edit may leave its time and size."""

    def __init__(self, name: str, path: str, folders: Folders) -> None:
        super().__init__(name, path)
        self._folders = folders

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        key = source_hash(os.fsencode(f"{self.path}\0{self._folders.wheel}\0") + source)
        cached = os.path.join(self._folders.cache, f"{self.name}.{sys.implementation.cache_tag}.{sys.flags.optimize}")
        try:
            kept = self.get_data(cached)
            if kept.startswith(key):
                code: CodeType = marshal.loads(kept[len(key) :])
                return code
        except (OSError, EOFError, ValueError):
            pass  # not there yet, or cut short
        code = self._compiled(source)
        self.set_data(cached, key + marshal.dumps(code))
        return code

    def _compiled(self, source: bytes) -> CodeType:
        if self.name not in _LOOK_BESIDE_THEMSELVES:
            return compile(source, self.path, "exec", dont_inherit=True)
        places = {
            "__file__": self._folders.in_the_wheel(self.path),
            "paddle.__file__": os.path.join(self._folders.wheel, "paddle", "__init__.py"),
        }
        tree: ast.Module = _Relocator(places).visit(ast.parse(source, self.path))
        return compile(tree, self.path, "exec", dont_inherit=True)


class _Relocator(ast.NodeTransformer):
    """Changes only what one module reads. Paddle's tracer tells Paddle's code from the user's by the true __file__."""

    def __init__(self, places: dict[str, str]) -> None:
        self._places = places

    def visit(self, node: ast.AST) -> Any:
        is_read = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        if is_read and (place := self._places.get(ast.unparse(node))):
            return ast.copy_location(ast.Constant(place), node)
        return self.generic_visit(node)
