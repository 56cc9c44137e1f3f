"""Running a user's model so that it leaves no trace."""

import dataclasses
import inspect
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from slopecheck.numerics.general.errors import ExperimentError

MAX_NESTING = 16


def require_module(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise ExperimentError(f"the model is a {type(model).__name__}, not a torch module: wrap it in an nn.Module")


@contextmanager
def isolated(model: nn.Module, *, runs_forward: bool = True) -> Iterator[None]:
    """Record gradients whatever the caller's mode, and put back the model's state and every random state after."""
    require_module(model)
    modules = list(model.modules())
    weights = {weight for module in modules for weight in module._parameters.values() if weight is not None}
    if runs_forward and any(nn.parameter.is_lazy(tensor) for tensor in [*weights, *model.buffers()]):
        raise ExperimentError("the model has lazy layers with no shape yet: run one forward pass before measuring")
    accelerators = {weight.device for weight in weights if not weight.is_cpu}
    device_type = next((device.type for device in accelerators), "cuda")
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.random.fork_rng(list(accelerators), device_type=device_type))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002  (the state that a model may use)
        # A cast that autocast cached under no_grad would hide its weight from the graph.
        stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        if runs_forward:
            stack.enter_context(uncompiled())
        _lend_state(modules, stack)
        for weight in weights if runs_forward else ():  # an embedding with max_norm rewrites its own
            stack.callback(_restore_weight, weight, weight.detach().clone())
        yield


def uncompiled() -> AbstractContextManager[object]:
    """A compiled graph is one opaque node, which torch may refuse to pass through twice."""
    return torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()


def _lend_state(modules: list[nn.Module], stack: ExitStack) -> None:
    """Swap the buffers for copies. Writing old values back instead would invalidate a graph that awaits backward()."""
    copy_of = cache(Tensor.clone)  # a shared buffer stays shared
    for module in modules:
        attributes = vars(module)
        stack.callback(_restore, attributes, dict(attributes))
        for name, value in attributes.items():
            if type(value) is torch.Generator:
                stack.callback(value.set_state, value.get_state())
            elif type(value) is Tensor and not value.requires_grad:
                attributes[name] = copy_of(value)
        buffers = dict(module._buffers.items())
        if isinstance(module._buffers, dict):
            stack.callback(_restore, module._buffers, buffers)
        else:  # TorchScript's buffers can be assigned, but not removed
            for name, buffer in buffers.items():
                stack.callback(setattr, module, name, buffer)
        for name, buffer in buffers.items():
            if buffer is not None:
                module._buffers[name] = copy_of(buffer)


def _restore_weight(weight: Tensor, saved: Tensor) -> None:
    if not torch.equal(weight, saved):
        weight.data.copy_(saved)


def _restore(state: dict[str, Any], saved: dict[str, Any]) -> None:
    state.clear()
    state.update(saved)


def copied(batch: Any) -> Any:
    """A batch that the model may overwrite, and that autograd may save even if it was made in inference mode."""
    return tree_map_only(Tensor, lambda tensor: tensor.detach().clone(), batch)


def call(model: nn.Module, inputs: Any) -> Any:
    """model(inputs), with a tuple or a dict unpacked where the signature of `forward` asks for that."""
    if not isinstance(inputs, Mapping | tuple | list):
        return model(inputs)
    try:
        parameters = inspect.signature(getattr(model, "_orig_mod", model).forward).parameters
    except ValueError:  # a traced module has no signature
        return model(*inputs) if isinstance(inputs, tuple) else model(inputs)
    kinds = [parameter.kind for parameter in parameters.values()]
    positional = [p for p in parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = [parameter.name for parameter in positional if parameter.default is parameter.empty]
    if isinstance(inputs, Mapping):
        accepted = inspect.Parameter.VAR_KEYWORD in kinds or all(key in parameters for key in inputs)
        unpack = len(required) > 1 or (accepted and all(name in inputs for name in required))
        return model(**inputs) if unpack else model(inputs)
    room = inspect.Parameter.VAR_POSITIONAL in kinds or len(positional) >= max(len(inputs), 2)
    return model(*inputs) if len(required) > 1 or (room and type(inputs) is tuple) else model(inputs)


def tensors_in(value: Any, depth: int = 0) -> Iterator[Tensor]:
    """The tensors in nested tuples, lists, mappings and dataclasses, in order."""
    if depth > MAX_NESTING:
        raise ExperimentError(f"the model's output is nested over {MAX_NESTING} deep: return a flatter one")
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item, depth + 1)
    elif dataclasses.is_dataclass(value):
        yield from tensors_in([getattr(value, field.name) for field in dataclasses.fields(value)], depth + 1)
