"""One backward pass that gives ‖Jᵀv‖² sample by sample."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from operator import add, mul

import torch
from torch import Tensor

from slopecheck.numerics.general.entk.blocks import Block, results_of
from slopecheck.numerics.general.entk.digits import Digits, count
from slopecheck.numerics.general.entk.gradients import lengths
from slopecheck.numerics.general.entk.graph import Edge, Hooks, widened
from slopecheck.numerics.general.entk.linearisation import Linearisation


class NormPass:
    """Takes each block's norms as its gradients go by, so that they need not all be held.

    Layers that see one row a sample are the exception. Their gradients are small, and a sample's norm is just ‖x‖‖g‖,
    so they are done together after the pass.
    """

    def __init__(self, at: Linearisation, blocks: Sequence[Block], samples: Digits) -> None:
        self._at, self._samples = at, samples
        self._blocks: list[Block] = []
        self._readers: dict[Edge, list[int]] = {}
        self._by_rows: dict[Edge, list[Tensor | None]] = {}  # the x of each weight, and None for a bias
        for block in blocks:
            if block.has_one_row_for_each(samples):
                self._by_rows.setdefault(block.uses[0].result, []).append(block.uses[0].row_inputs)
            else:
                for edge in results_of([block]):
                    self._readers.setdefault(edge, []).append(len(self._blocks))
                self._blocks.append(block)
        self._ends = list(self._by_rows)
        self._passed: list[Edge] = []
        if self._readers:
            # The pass is aimed at the results with no other behind them, and runs through the rest on its way.
            on_the_way = at.graph.leading_to({node for node, _ in [*self._readers, *self._ends]})
            for edge in self._readers:
                if edge not in self._by_rows:
                    (self._passed if edge[0] in on_the_way else self._ends).append(edge)

    def squared_norms(self, vector: Tensor) -> list[float]:
        """For each sample, summed over the blocks."""
        arrived: dict[int, dict[Edge, Tensor]] = defaultdict(dict)
        norms: list[Tensor] = []

        def settle(index: int) -> None:
            norms.append(self._blocks[index].squared_norms(arrived.pop(index), self._samples))

        def arrive(edge: Edge, gradient: Tensor) -> None:
            for index in self._readers.get(edge, ()):
                arrived[index][edge] = gradient
                if all(use.result in arrived[index] for use in self._blocks[index].uses):
                    settle(index)

        def catch(edge: Edge, sent: Sequence[Tensor | None]) -> None:
            if (gradient := sent[edge[1]]) is not None:
                arrive(edge, widened(gradient))

        with Hooks() as hooks:
            for edge in self._passed:
                hooks.before(edge[0], partial(catch, edge))
            at_ends = self._at.pull_back(vector, self._ends)
        for edge, gradient in at_ends.items():
            arrive(edge, gradient)
        for index in list(arrived):
            settle(index)
        of_rows = self._of_rows(at_ends, vector.device)
        if not norms:
            return of_rows
        of_blocks = _stacked(norms, vector.device).cpu().sum(0, dtype=torch.float64)
        return list(map(add, of_blocks.tolist(), of_rows))

    def _of_rows(self, gradients: dict[Edge, Tensor], device: torch.device) -> list[float]:
        norms = []
        for edge, inputs in self._by_rows.items():
            if edge in gradients:
                own = lengths(gradients[edge])
                norms += [own if x is None else own * lengths(widened(x)) for x in inputs]
        if not norms:
            return [0.0] * count(self._samples)
        totals = torch.linalg.vector_norm(_stacked(norms, device), dim=0).tolist()
        return list(map(mul, totals, totals))


def _stacked(norms: Sequence[Tensor], device: torch.device) -> Tensor:
    return torch.stack([each if each.device == device else each.to(device) for each in norms])
