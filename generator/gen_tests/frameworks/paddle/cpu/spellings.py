"""Paddle offers most device calls under several names, and a patch must reach them all."""

from typing import Any

import paddle


class _OwnGlobals:
    """`paddle.device` is a copy of its module, so the module's functions do not see what is set on it."""

    def __init__(self) -> None:
        self.__dict__ = paddle.device.is_compiled_with_xpu.__globals__


def device_modules() -> list[Any]:
    newest = [paddle.cuda] if hasattr(paddle, "cuda") else []
    return [paddle.device, _OwnGlobals(), paddle.device.cuda, *newest]


def supply(**values: object) -> None:
    """In each of the device modules that has the name."""
    for module in device_modules():
        vars(module).update({name: value for name, value in values.items() if name in vars(module)})
