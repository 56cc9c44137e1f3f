"""Jᵀr taken from a training step's own backward pass, where that is what the pass computes."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.graph import Edge, Hooks, edge_of, widened
from slopecheck.numerics.general.entk.isolation import full_precision, isolated
from slopecheck.numerics.general.entk.linearisation import Linearisation, device_of


class StepGradient:
    """Waits for the backward pass through `loss`, gives `receive` each gradient, then calls `done`.

    Gradients are read on their way to `.grad`, so what is already there, and any later clipping, do not matter. A pass
    that starts from anything but `loss` itself may carry other terms, and then Jᵀr costs a pass of its own.
    """

    def __init__(
        self,
        model: nn.Module,
        at: Linearisation,
        loss: Tensor,
        receive: Callable[[str, Tensor], None],
        done: Callable[["StepGradient"], None],
    ) -> None:
        self._model, self._at, self._root = model, at, edge_of(loss)
        self._receive, self._done = receive, done
        self._missing = set(at.parameters)
        self._hooks = Hooks()
        self._hooks.before(self._root[0], self._start)

    def cancel(self) -> None:
        self._hooks.close()

    def _start(self, sent: Sequence[Tensor | None]) -> None:
        self.cancel()
        unscaled = (gradient := sent[self._root[1]]) is not None and gradient.item() == 1
        if unscaled and self._at.only_through_outputs and _is_whole_pass(self._at):
            for edge in self._missing:
                self._hooks.before(edge[0], partial(self._catch, edge))
            return
        with isolated(self._model, runs_forward=False), full_precision(device_of(self._model)):
            gradients = self._at.gradient()
        for name, gradient in gradients.items():
            self._receive(name, gradient)
        self._done(self)

    def _catch(self, edge: Edge, sent: Sequence[Tensor | None]) -> None:
        if sent[0] is not None:
            self._receive(self._at.parameters[edge], widened(sent[0]))
        self._missing.discard(edge)
        if not self._missing:
            self.cancel()
            self._done(self)


def _is_whole_pass(at: Linearisation) -> bool:
    """Whether the running backward pass is made of the nodes behind the loss, and reaches every parameter."""
    try:
        with torch.autograd.set_multithreading_enabled(False):
            running = set(torch._C._current_graph_task_execution_order())  # type: ignore[attr-defined]
        reaches_all = all(torch._C._will_engine_execute_node(node) for node, _ in at.parameters)
    except (AttributeError, RuntimeError):  # torch answers neither once other nodes have run, nor under autograd.grad
        return False
    return reaches_all and running == {*at.loss_graph.nodes, *at.graph.nodes}
