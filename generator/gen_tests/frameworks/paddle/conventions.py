"""What a Paddle tree's tools/test_runner.py gives the modules that it runs, which its tests rely on."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

from gen_tests.protocol import variables


def module_variables(names: list[str]) -> dict[str, str]:
    is_of_the_old_ir = any(name.removesuffix(".py").endswith("_deprecated") for name in names)
    return {"FLAGS_enable_pir_api": "0"} if is_of_the_old_ir else {}


def shared_helpers(source: str) -> list[str]:
    """For PYTHONPATH, since the scripts that a module starts import from these folders too."""
    return [os.path.join(source, "test"), os.path.join(source, "test", "legacy_test")] if source else []


@contextlib.contextmanager
def as_under_its_runner(module: str) -> Iterator[None]:
    """Does nothing outside a Paddle tree."""
    source = os.environ.get(variables.FRAMEWORK_SOURCE)
    if source and (tools := os.path.join(source, "tools")) not in sys.path:
        sys.path.append(tools)
    with _static_mode() if source and module in _static_modules(source) else contextlib.nullcontext():
        yield


def _static_modules(source: str) -> list[str]:
    import runpy

    path = os.path.join(source, "tools", "static_mode_white_list.py")
    return list(runpy.run_path(path).get("STATIC_MODE_TESTING_LIST", [])) if os.path.isfile(path) else []


@contextlib.contextmanager
def _static_mode() -> Iterator[None]:
    """With programs, variables and names of the module's own."""
    import paddle

    static = paddle.static
    paddle.enable_static()
    try:
        with (
            paddle.base.program_guard(paddle.base.Program(), paddle.base.Program()),
            static.scope_guard(static.Scope()),
            paddle.utils.unique_name.guard(),
        ):
            yield
    finally:
        paddle.disable_static()
