"""One backward pass that gives ‖Jᵀv‖² sample by sample."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import add, mul

import torch
from torch import Tensor

from slopecheck.numerics.general.entk.blocks import Block, results_of
from slopecheck.numerics.general.entk.digits import Digits, count
from slopecheck.numerics.general.entk.gradients import lengths
from slopecheck.numerics.general.entk.graph import Edge, Hooks
from slopecheck.numerics.general.entk.linearisation import Linearisation
from slopecheck.numerics.general.entk.precision import LARGE, SMALL, stacked, widened, widened_like

FLOAT16_SCALES = (2.0**6, 1.0, 2.0**-6, 2.0**-12)  # the largest that does not overflow underflows least


class NormPass:
    """Takes each block's norms as its gradients go by, so that they need not all be held.

    Layers that see one row a sample are the exception. Their gradients are small, and a sample's norm is just ‖x‖‖g‖,
    so they are done together after the pass.
    """

    def __init__(self, at: Linearisation, blocks: Sequence[Block], samples: Digits) -> None:
        self._at, self._samples = at, samples
        self._blocks: list[Block] = []
        self._readers: dict[Edge, list[int]] = {}
        self._by_rows: dict[Edge, list[Tensor | None]] = {}  # for a layer's result, each weight's x, or None for a bias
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
        """For each sample, summed over the blocks. They are NaN if no scale or precision keeps them finite."""
        if torch.float16 in self._at.dtypes:
            for scale in FLOAT16_SCALES:
                if math.isfinite(sum(norms := self._squared_norms(vector * scale, widened))):
                    return [each / scale**2 for each in norms]
        elif SMALL < sum(norms := self._squared_norms(vector, widened)) < LARGE:
            return norms
        else:
            norms = self._squared_norms(vector, lambda gradient: widened(gradient).double())
        return norms if math.isfinite(sum(norms)) else [math.nan] * len(norms)

    def _squared_norms(self, vector: Tensor, widen: Callable[[Tensor], Tensor]) -> list[float]:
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
                arrive(edge, widen(gradient))

        with Hooks() as hooks:
            for edge in self._passed:
                hooks.before(edge[0], partial(catch, edge))
            at_ends = self._at.pull_back(vector, self._ends, widen)
        for edge, gradient in at_ends.items():
            arrive(edge, gradient)
        for index in list(arrived):
            settle(index)
        of_rows = self._of_rows(at_ends)
        if not norms:
            return of_rows
        of_blocks = stacked(norms).cpu().sum(0, dtype=torch.float64)
        return list(map(add, of_blocks.tolist(), of_rows))

    def _of_rows(self, gradients: dict[Edge, Tensor]) -> list[float]:
        norms = []
        for edge, inputs in self._by_rows.items():
            if edge in gradients:
                own = lengths(gradients[edge])
                norms += [own if x is None else own * lengths(widened_like(x, own)) for x in inputs]
        if not norms:
            return [0.0] * count(self._samples)
        totals = torch.linalg.vector_norm(stacked(norms), dim=0).tolist()
        return list(map(mul, totals, totals))
