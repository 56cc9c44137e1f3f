"""Finding the outputs f where a trainer is given the network and its criterion as one module."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.forward_pass import ForwardPass, OutputMarker, output_edges
from slopecheck.numerics.general.entk.graph import Edge, Graph, shape_of, walk
from slopecheck.numerics.general.entk.isolation import uncompiled
from slopecheck.numerics.general.entk.padding import LOSSES

NAME_OF_A_LOSS = re.compile(r"((?<![a-z])loss|Loss|[Cc]riteri(on|a))(es)?(_?[Ff][a-z]*)?(\.|$)")


class _Call(NamedTuple):
    name: str
    module: nn.Module
    outputs: list[Edge]


class NetworkOutputs(OutputMarker):
    """Marks what the outermost calls of modules with parameters return, frozen or not, and at any depth in `root`.

    A criterion is passed over, so f is what it is given. A module that returns only its loss is looked into.
    """

    def __init__(self, root: nn.Module) -> None:
        super().__init__(f"slopecheck network in {id(root)}")
        self.names: tuple[str, ...] = ()  # of the modules whose outputs were last taken for f
        self._root = root
        self._open: list[list[_Call]] = []  # for each call under way, the finished ones inside it
        self._of_criteria: set[nn.Parameter] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """For one training step. Other steps run with no hooks, and compiled if they were."""
        with uncompiled(), ExitStack() as hooks:
            for name, module in self._root.named_modules():
                if next(module.parameters(), None) is not None and not isinstance(module, torch.jit.ScriptModule):
                    leave = partial(self._leave, name)
                    hooks.enter_context(module.register_forward_pre_hook(self._enter, prepend=True))
                    hooks.enter_context(module.register_forward_hook(leave, with_kwargs=True, always_call=True))
            yield

    def _enter(self, module: nn.Module, args: Any) -> None:
        self._open.append([])

    def _leave(self, name: str, module: nn.Module, args: Any, kwargs: Any, output: Any = None) -> None:
        inside = self._open.pop()
        outputs = output_edges(output) if torch.is_grad_enabled() else []
        calls = self._predictions(_Call(name, module, outputs), (args, kwargs), inside) if outputs else inside
        if self._open:
            self._open[-1] += calls
        else:
            for call in calls:
                self.mark(call.outputs, call.name or type(call.module).__name__)

    def _predictions(self, call: _Call, arguments: Any, inside: list[_Call]) -> list[_Call]:
        name, module, outputs = call
        named = NAME_OF_A_LOSS.search(name) or NAME_OF_A_LOSS.search(type(module).__name__)
        scalar = not any(map(shape_of, outputs))
        given = output_edges(arguments) if named or scalar or not self._open else []
        if not given:  # it is the start of the network, whatever else it does
            return inside if scalar else [call]
        if named or isinstance(module, nn.modules.loss._Loss):
            self._of_criteria.update(module.parameters())
            return []
        if scalar or walk(outputs, stop=set(given)).of_kind(*LOSSES):
            self._of_criteria.update(module.parameters(recurse=False))
            return [each for each in inside if any(weight.requires_grad for weight in each.module.parameters())]
        return [call]

    def behind(self, loss: Tensor) -> ForwardPass:
        found = super().behind(loss)
        names = tuple(dict.fromkeys(node.metadata[self.key, index] for node, index in found.outputs))
        if names != self.names:
            self.names = names
            logging.getLogger("slopecheck").info("f is the output of %s", ", ".join(names))
        if left_out := _weights(found.loss_graph) - _weights(found.graph) - self._of_criteria:
            for name in [name for name, weight in self._root.named_parameters() if weight in left_out][:1]:
                warnings.warn(
                    f"f is taken to be the output of {', '.join(names)}, so the parameter {name} counts as the loss's "
                    "and is left out: if it is the network's, use it inside a module that returns the predictions",
                    stacklevel=1,
                )
        return found


def _weights(graph: Graph) -> set[Tensor]:
    return {node.variable for node in graph.of_kind("AccumulateGrad")}
