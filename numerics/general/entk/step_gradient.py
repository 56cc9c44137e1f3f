"""r and Jᵀr, taken from a training step's own backward pass, where they are what the pass computes."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.graph import Edge, Hooks, edge_of
from slopecheck.numerics.general.entk.isolation import isolated
from slopecheck.numerics.general.entk.linearisation import Linearisation, device_of
from slopecheck.numerics.general.entk.precision import LARGE, SMALL, added, dot, inner, widened, without_autocast
from slopecheck.numerics.general.entk.probe import Gradient
from slopecheck.numerics.general.entk.result import Piece
from slopecheck.numerics.general.entk.trace import Trace

LEAST_POSITION = 1e-12  # above this χ_pos, the bound δL ≤ χ_loss · χ_net tells whether δL can underflow


class StepGradient:
    """Waits for the backward pass through `loss`, adds its gradient to `total` if there is one, then calls `done`.

    Gradients are read on their way to `.grad`, so what is already there, and any later clipping, do not matter. A pass
    that starts from anything but `loss` itself may carry other terms, and then Jᵀr costs a pass of its own, unless it
    is known that the loss is `only_scaled`. `weigh` turns the factor that reaches the loss into its weight in the step.
    """

    def __init__(
        self,
        model: nn.Module,
        at: Linearisation,
        loss: Tensor,
        trace: Trace,
        targets: int,
        *,
        total: Gradient | None,
        only_scaled: bool,
        weigh: Callable[[float], float],
        done: Callable[["StepGradient"], None],
    ) -> None:
        self.weight, self._trace, self._targets = 1.0, trace, targets
        self._model, self._at, self._root = model, at, edge_of(loss)
        self._total, self._only_scaled, self._weigh, self._done = total, only_scaled, weigh, done
        self._chi_loss, self._multiplier, self._in_double = 0.0, 1.0, False
        self._squares: list[Tensor] = []
        self._missing = set(at.parameters)
        self._hooks = Hooks()
        self._hooks.before(self._root[0], self._start)

    @property
    def squared_norm(self) -> float:
        """Of the weighted loss's gradient."""
        return added(self._squares) * self._multiplier**2

    @property
    def piece(self) -> Piece:
        chi_loss = self._chi_loss * self._multiplier**2
        return Piece(chi_loss, self._trace, self._at.loss * self.weight, self._at.size, self._targets)

    def cancel(self) -> None:
        self._hooks.close()

    def _start(self, sent: Sequence[Tensor | None]) -> None:
        self.cancel()
        at, factor = self._at, 0.0 if (gradient := sent[self._root[1]]) is None else gradient.item()
        scaled = bool(factor) and math.isfinite(factor)
        self.weight = self._weigh(factor) if scaled else 1.0
        # In float16 the step's own pass may underflow, and with a scaler it overflows now and then by design.
        usable = scaled and at.only_through_outputs and torch.float16 not in at.dtypes
        shared = usable and (self._only_scaled or _is_whole_pass(at))
        self._multiplier = self.weight / factor if shared else self.weight
        if shared:
            if len(at.outputs) == 1:
                self._hooks.before(at.outputs[0][0], self._catch_residual)
            else:
                self._note_residual(at.residual, factor)
            for edge in self._missing:
                self._hooks.before(edge[0], partial(self._catch, edge))
            return
        with isolated(self._model, runs_forward=False), without_autocast(device_of(self._model)):
            self._note_residual(at.residual)
            gradients = at.gradient()
        for name, part in gradients.items():
            self._receive(name, part)
        self._done(self)

    def _catch_residual(self, sent: Sequence[Tensor | None]) -> None:
        if (residual := sent[self._at.outputs[0][1]]) is not None:
            self._note_residual(widened(residual))

    def _note_residual(self, residual: Tensor, factor: float = 1.0) -> None:
        self._chi_loss = factor * factor * dot(residual, residual)
        self._in_double = not SMALL / LEAST_POSITION < self._chi_loss * self._trace.value < LARGE

    def _catch(self, edge: Edge, sent: Sequence[Tensor | None]) -> None:
        if sent[0] is not None:
            self._receive(self._at.parameters[edge], widened(sent[0]))
        self._missing.discard(edge)
        if not self._missing:
            self.cancel()
            self._done(self)

    def _receive(self, name: str, gradient: Tensor) -> None:
        wide = gradient.double() if self._in_double else gradient
        self._squares.append(inner(wide, wide))
        if self._total is None:
            return
        if name in self._total:
            self._total[name].add_(gradient, alpha=self._multiplier)
        else:
            self._total[name] = gradient * self._multiplier


def _is_whole_pass(at: Linearisation) -> bool:
    """Whether the running backward pass is made of the nodes behind the loss, and reaches every parameter."""
    try:
        with torch.autograd.set_multithreading_enabled(False):
            running = set(torch._C._current_graph_task_execution_order())  # type: ignore[attr-defined]
        reaches_all = all(torch._C._will_engine_execute_node(node) for node, _ in at.parameters)
    except (AttributeError, RuntimeError):  # torch answers neither once other nodes have run, nor under autograd.grad
        return False
    return reaches_all and running == {*at.loss_graph.nodes, *at.graph.nodes}
