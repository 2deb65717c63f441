"""What `parallel()` may return, and the names that its parts would have without their wrappers."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

# The attributes in which activation checkpointing and torch.compile keep the module that they wrap.
_CHECKPOINTED, _COMPILED = "_checkpoint_wrapped_module", "_orig_mod"


def is_stage(network: object) -> bool:
    return not isinstance(network, torch.nn.Module) and hasattr(network, "submod")


def stages_of(network: Any) -> list[Any]:
    """This rank's, of a PipelineStage or a schedule. A plain module has none."""
    if isinstance(network, torch.nn.Module):
        return []
    stages = [network] if is_stage(network) else getattr(network, "_stages", [getattr(network, "_stage", None)])
    return list(filter(is_stage, stages))


def modules_of(network: Any) -> list[torch.nn.Module]:
    return [network] if isinstance(network, torch.nn.Module) else [stage.submod for stage in stages_of(network)]


def named_modules(network: Any, into_compiled: bool = True) -> Iterator[tuple[str, torch.nn.Module]]:
    def walk(name: str, module: torch.nn.Module) -> Iterator[tuple[str, torch.nn.Module]]:
        is_compiled = isinstance(module, torch.jit.ScriptModule) or getattr(module, "_compiled_call_impl", None)
        if is_compiled and not into_compiled:
            return
        yield name, module
        for attribute, child in module._modules.items():
            if child is None or (attribute == _COMPILED and not into_compiled):
                continue
            is_wrapped = isinstance(module, DistributedDataParallel) or attribute in (_CHECKPOINTED, _COMPILED)
            yield from walk(name if is_wrapped else _joined(name, attribute), child)

    for module in modules_of(network):
        yield from walk("", module)


def named_parameters(network: Any) -> dict[str, torch.Tensor]:
    return {
        _joined(name, attribute): parameter
        for name, module in named_modules(network)
        for attribute, parameter in module._parameters.items()
        if parameter is not None
    }


def named_buffers(network: Any) -> dict[str, torch.Tensor]:
    return {
        _joined(name, attribute): buffer
        for name, module in named_modules(network)
        for attribute, buffer in module._buffers.items()
        if buffer is not None and attribute not in getattr(module, "_non_persistent_buffers_set", ())
    }


def has_half_weights(network: Any) -> bool:
    """Stored so, or cast by FSDP's MixedPrecisionPolicy."""
    sharded = [module for _, module in named_modules(network) if hasattr(module, "_get_fsdp_state")]
    policies = [getattr(each._get_fsdp_state(), "_mp_policy", None) for each in sharded]
    dtypes = {getattr(each, "param_dtype", None) for each in policies}
    dtypes |= {each.dtype for each in named_parameters(network).values()}
    return not dtypes.isdisjoint((torch.float16, torch.bfloat16))


def _joined(parent: str, attribute: str) -> str:
    return f"{parent}.{attribute}" if parent else attribute
